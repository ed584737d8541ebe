"""One fast pattern that finds every line where a wording may be, however it is wrapped."""

from __future__ import annotations

import re
from collections import defaultdict

from torch_explain.recognize import WORDINGS
from torch_explain.recognize.wording import Wording

# Lines of 40 columns or more break a span this short at most once, which leaves one half of it whole.
_SPAN = 34
_SHORTEST_PROBE = 7
_COMMONEST_FIRST = " etaoisnrlcdhpmu"


def _probes(wording: Wording) -> list[str]:
    # Terminals colour punctuation and digits, and loggers escape quotes: only plain words are safe.
    fixed = re.sub(r"\{\w+\}", "|", wording.template)
    words = max(re.findall(r"[A-Za-z_][A-Za-z_ ]*", fixed), key=len).strip()[:_SPAN]
    return [_from_rarest(half) for half in (words[: len(words) // 2], words[len(words) // 2 :])]


def _from_rarest(half: str) -> str:
    """The pattern skips quickly over any character that starts no probe."""
    starts = range(max(len(half) - _SHORTEST_PROBE, 0) + 1)
    return half[max(starts, key=lambda start: (_COMMONEST_FIRST + half[start]).index(half[start])) :]


def _pattern(probes: list[str]) -> re.Pattern[str]:
    by_first = defaultdict(list)
    for probe in probes:
        by_first[probe[0]].append(probe[1:])
    return re.compile("|".join(f"{first}(?:{'|'.join(rests)})" for first, rests in by_first.items()))


_BY_WORDING = [(wording, _probes(wording)) for wording in WORDINGS]
PROBES = _pattern(sorted({probe for _, probes in _BY_WORDING for probe in probes}))


def wordings_in(text: str) -> list[Wording]:
    return [wording for wording, (first, second) in _BY_WORDING if first in text or second in text]
