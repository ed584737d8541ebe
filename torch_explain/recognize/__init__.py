"""Message text to Failure. Pure: nothing here looks at the process or the disk."""

from __future__ import annotations

from bisect import bisect_right
from itertools import compress

from torch_explain.model import Failure
from torch_explain.recognize import autograd, extensions, installs, kernels, tensors

WORDINGS = (
    *kernels.WORDINGS,
    *tensors.WORDINGS,
    *autograd.WORDINGS,
    *installs.WORDINGS,
    *extensions.WORDINGS,
)
_SHORTEST_FIRST = sorted(WORDINGS, key=lambda wording: len(wording.anchor))
_ANCHORS = [wording.anchor for wording in _SHORTEST_FIRST]
_LENGTHS = [len(anchor) for anchor in _ANCHORS]
_KEPT_TEXT = 1 << 16
_REACH = 1000  # no wording starts or ends further than this from its anchor


def recognize(message: str) -> list[Failure]:
    """The failures that an undamaged message describes, in order."""
    # Every error that a program formats passes through here.
    could_fit = _ANCHORS[: bisect_right(_LENGTHS, len(message))]
    found = []
    for wording in compress(_SHORTEST_FIRST, map(message.__contains__, could_fit)):
        at = message.index(wording.anchor)
        found += wording.search(message, max(0, at - _REACH), at + 4 * _REACH)
    if not found:
        return []
    return [
        failure._replace(
            before=message[max(0, start - _KEPT_TEXT) : start], text=message[start : start + _KEPT_TEXT]
        )
        for start, failure in sorted(
            ((match.start(), failure) for match, failure in found), key=lambda pair: pair[0]
        )
    ]
