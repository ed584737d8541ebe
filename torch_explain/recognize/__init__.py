"""Message text to Failure. Pure: nothing here looks at the process or the disk."""

from __future__ import annotations

from torch_explain.model import Failure
from torch_explain.recognize import autograd, extensions, installs, kernels, tensors
from torch_explain.recognize.wording import Wording

WORDINGS = (
    *kernels.WORDINGS,
    *tensors.WORDINGS,
    *autograd.WORDINGS,
    *installs.WORDINGS,
    *extensions.WORDINGS,
)
_LONGEST_MESSAGE = 1 << 20
_KEPT_TEXT = 1 << 16
_REACH = 1000  # no wording starts or ends further than this from its anchor

_KEYWORDS = frozenset(wording.keyword for wording in WORDINGS)
_BY_KEYWORD = {keyword: [w for w in WORDINGS if w.keyword == keyword] for keyword in _KEYWORDS}


def candidates(message: str) -> list[Wording]:
    """Every error that a program formats passes through here. Its words rule out most wordings at once."""
    found = []
    # The leading space gives an empty word, for the wordings with no keyword.
    for keyword in _KEYWORDS.intersection(f" {message[:_LONGEST_MESSAGE]}".split(" ")):
        for wording in _BY_KEYWORD[keyword]:
            if wording.anchor in message:
                found.append(wording)
    return found


def recognize(message: str) -> list[Failure]:
    """The failures that an undamaged message describes, in order."""
    found = []
    for wording in candidates(message):
        at = message.index(wording.anchor)
        for match, failure in wording.search(message, max(0, at - _REACH), at + 4 * _REACH):
            start = match.start()
            before, text = message[max(0, start - _KEPT_TEXT) : start], message[start : start + _KEPT_TEXT]
            found.append((start, failure._replace(before=before, text=text)))
    return [failure for _, failure in sorted(found, key=lambda pair: (pair[0], pair[1].kind))]
