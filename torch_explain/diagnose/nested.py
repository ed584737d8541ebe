"""Fixes for nested tensors. Padding is first only where a value is known that leaves the result alone."""

from __future__ import annotations

from torch_explain.diagnose.blame import PLACEHOLDER, Blame, atom, rewritten
from torch_explain.evidence import behaviour
from torch_explain.model import Fix

_NEUTRAL_PADDING = {
    "0.0": ("sum", "cumsum", "nansum", "count_nonzero"),
    "1.0": ("prod", "cumprod"),
    'float("-inf")': ("softmax", "log_softmax", "logsumexp", "logcumsumexp", "amax", "argmax", "cummax"),
    'float("inf")': ("amin", "argmin", "cummin"),
}
_SHAPE_CHANGES = (
    "view", "reshape", "expand", "broadcast_to", "narrow", "narrow_copy", "select", "unflatten", "unfold",
    "as_strided", "repeat", "permute", "transpose", "split", "split_with_sizes", "sum_to_size",
)  # fmt: skip


def advice(blame: Blame) -> list[Fix]:
    call = blame.call
    culprits = blame.operands if call and not call.in_place else []
    if call is None or not culprits or any(operand.is_list for operand in culprits):
        return [
            Fix(
                "pad it to a dense tensor",
                _padding(PLACEHOLDER, "0.0"),
                "use the mask to leave the padding out",
            )
        ]

    names = list(dict.fromkeys(map(atom, culprits)))
    parts = ["part"] if len(names) == 1 else [f"part{n + 1}" for n in range(len(names))]
    unbound = [f"{name}.unbind()" for name in names]
    loop = f"for {', '.join(parts)} in {unbound[0] if len(names) == 1 else 'zip(' + ', '.join(unbound) + ')'}"
    # A leading dimension of 1 keeps the call's `dim` arguments right.
    body = rewritten(call, {operand: f"{parts[names.index(atom(operand))]}[None]" for operand in culprits})
    each = Fix(
        "run it on each component",
        f"[{body} {loop}]",
        "one result each, so nothing is combined across the batch",
    )
    if len(names) > 1:
        return [each]

    neutral = next((value for value, known in _NEUTRAL_PADDING.items() if call.function in known), None)
    if neutral and "inf" in neutral and blame.tensor and "float" not in blame.tensor.dtype:
        neutral = None
    code = (
        _padding(names[0], neutral or "0.0") + "\nout = " + rewritten(call, dict.fromkeys(culprits, "padded"))
    )
    if blame.sole_input and (neutral or behaviour.keeps_zero(call.function)):
        return [Fix("pad it to a dense tensor", code, "only the entries under the mask are real"), each]
    padded = Fix("pad it to a dense tensor", code, "the padding joins in unless you mask it out")
    # The other tensors, and any sizes, are meant for the whole batch.
    others = [operand for operand in call.operands if operand not in culprits]
    on_batch = any(o.tensors or o.slot == "index" for o in others) or call.function in _SHAPE_CHANGES
    return [padded] if on_batch else [each, padded]


def _padding(name: str, value: str) -> str:
    return (
        f"padded = torch.nested.to_padded_tensor({name}, {value})\n"
        f"mask = torch.nested.to_padded_tensor(torch.ones_like({name}), 0.0).bool()"
    )
