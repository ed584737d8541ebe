"""Message text to Failure. Pure: nothing here looks at the process or the disk."""

from __future__ import annotations

from torch_explain.model import Failure
from torch_explain.recognize import autograd, extensions, installs, kernels, tensors

WORDINGS = (
    *kernels.WORDINGS,
    *tensors.WORDINGS,
    *autograd.WORDINGS,
    *installs.WORDINGS,
    *extensions.WORDINGS,
)
_ANCHORS = tuple((wording.anchor, wording) for wording in WORDINGS)
_REACH = 1000  # no wording starts or ends further than this from its anchor


def recognize(message: str) -> list[Failure]:
    """The failures that an undamaged message describes, in order."""
    found = []
    for anchor, wording in _ANCHORS:
        if anchor in message:
            at = message.index(anchor)
            found += wording.search(message, max(0, at - _REACH), at + 4 * _REACH)
    if not found:
        return []
    return [failure for _, failure in sorted(found, key=lambda pair: pair[0].start())]
