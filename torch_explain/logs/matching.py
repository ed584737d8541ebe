"""Matches the wordings against a few lines of a log."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from torch_explain.logs.clean import for_matching
from torch_explain.logs.probes import wordings_in
from torch_explain.model import MARKER, Failure

# A traceback quotes the line that raised, message and all, and a diagnosis may quote the user's.
_QUOTED_SOURCE = re.compile(rf"(?:-*> *\d* *|\d+ +)?raise \w|--> |{re.escape(MARKER)}")
_LONGEST_REMEMBERED = 20_000


class Found(NamedTuple):
    failure: Failure
    row: int  # where its wording starts
    column: int


class Matches(NamedTuple):
    found: tuple[Found, ...]
    is_final: bool  # the lines around these could not add to it


def search(lines: Iterable[str]) -> Matches:
    """The failures in a few cleaned lines, in order. A log that repeats an error is searched once."""
    rows = tuple(map(for_matching, lines))
    return _remembered_search(rows) if sum(map(len, rows)) < _LONGEST_REMEMBERED else _search(rows)


def _search(rows: tuple[str, ...]) -> Matches:
    text = "\n".join(rows)
    starts = list(accumulate((len(row) + 1 for row in rows), initial=0))
    wordings = wordings_in(rows)
    found = []
    touches_an_end = False
    for wording in wordings:
        for match, failure in wording.search(text, 0, len(text), damaged=True):
            row = bisect_right(starts, match.start()) - 1
            touches_an_end |= match.start() == 0 or (match.end() == len(text) and text[-1] not in "'\"")
            if not _QUOTED_SOURCE.match(rows[row]):
                found.append(Found(failure, row, match.start() - starts[row]))
    found.sort(key=lambda entry: entry[1:])
    return Matches(tuple(found), not wordings or (bool(found) and not touches_an_end))


_remembered_search = lru_cache(maxsize=256)(_search)
