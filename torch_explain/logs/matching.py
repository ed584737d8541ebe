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


class Found(NamedTuple):
    failure: Failure
    first: int  # the row in which its wording starts
    is_whole: bool  # no wrapped line could add to it


def search(lines: Iterable[str]) -> tuple[Found, ...]:
    """The failures in a few cleaned lines, in order. A log that repeats an error is searched once."""
    rows = tuple(map(for_matching, lines))
    return _remembered_search(rows) if sum(map(len, rows)) < 20_000 else _search(rows)


def _search(rows: tuple[str, ...]) -> tuple[Found, ...]:
    text = "\n".join(rows)
    ends = list(accumulate(len(row) + 1 for row in rows))
    found = []
    for wording in wordings_in(text):
        for match, failure in wording.search(text, 0, len(text), damaged=True):
            first = bisect_right(ends, match.start())
            is_whole = match.start() > 0 and (match.end() < len(text) or text[-1] in "'\"")
            if not _QUOTED_SOURCE.match(rows[first]):
                lead = text[ends[first] - len(rows[first]) - 1 : match.start()]
                found.append((match.start(), Found(failure._replace(before=lead, text=""), first, is_whole)))
    return tuple(entry for _, entry in sorted(found, key=lambda pair: pair[0]))


_remembered_search = lru_cache(maxsize=256)(_search)
