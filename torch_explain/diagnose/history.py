"""Would another release have the kernel?"""

from __future__ import annotations

from torch_explain import keys
from torch_explain.evidence import Evidence
from torch_explain.model import Fix

# Other devices register kernels outside the ledger, so its history says nothing sure about them.
_DEVICES_IN_THE_LEDGER = ("CPU", "CUDA", "MPS")


def advice(operator: str, key: str, evidence: Evidence) -> tuple[list[Fix], list[str]]:
    support = evidence.support(operator)
    layout, device = keys.split(key)
    if evidence.version is None or device not in _DEVICES_IN_THE_LEDGER or not any(support.values()):
        return [], []
    own = evidence.version.release[:2]
    declaring = [minor for minor, kernels in support.items() if key in kernels]
    later = [minor for minor in support if _number(minor) > own]
    added = next((minor for minor in declaring if minor in later), None)
    have = f"you have {evidence.version.minor}"
    if not evidence.subject.is_certain:
        # The error shows that its release lacks the kernel, whichever release that is.
        added = declaring[0] if declaring and declaring[0] != next(iter(support)) else None
        have = "the error probably comes from an older release"
    elif evidence.version.minor in declaring:
        return [], [f"torch {evidence.version.minor} declares a {key} kernel, so this build has left it out"]

    if added:
        return [Fix(f"upgrade: torch {added} added this {key} kernel; {have}", _upgrade(added, evidence))], []
    generic = (minor for minor in later if "composite" in support[minor].values())
    if layout == "strided" and (minor := next(generic, None)):
        text = f"try an upgrade: torch {minor} builds it from other operators, which may run on {key}; {have}"
        return [Fix(text, _upgrade(minor, evidence))], []
    if key == "CPU":
        return [], []  # an operator without one is made for some other kind of tensor
    if declaring:
        return [], [f"torch {declaring[-1]} was the last release to declare a {key} kernel"]
    return [], [f"no release up to {list(support)[-1]} declares a {key} kernel"]


def _number(minor: str) -> tuple[int, ...]:
    return tuple(map(int, minor.split(".")))


def _upgrade(minor: str, evidence: Evidence) -> str:
    from torch_explain.diagnose.commands import upgrade_torch

    return upgrade_torch(minor, evidence)
