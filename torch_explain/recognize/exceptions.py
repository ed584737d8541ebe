"""Finds the failures in an exception and in those printed with it, without running its code."""

from __future__ import annotations

import builtins
from types import TracebackType
from typing import Any, NamedTuple

from torch_explain.model import MARKER, Failure
from torch_explain.recognize import candidates, recognize

_GROUP: Any = getattr(builtins, "BaseExceptionGroup", ())
_PRINTED_MEMBERS = 15
_MOST_EXCEPTIONS = 100_000
# The descriptors, because a subclass may cover any of these names with a property.
_ARGS, _CAUSE, _CONTEXT, _SUPPRESSED, _TRACEBACK = (
    vars(BaseException)[name].__get__
    for name in ("args", "__cause__", "__context__", "__suppress_context__", "__traceback__")
)
_NAME, _MODULE = (vars(type)[name].__get__ for name in ("__name__", "__module__"))


class Occurrence(NamedTuple):
    failure: Failure
    tracebacks: tuple[
        TracebackType | None, TracebackType | None
    ]  # of the exception that followed, and its own
    superseded: bool  # it was being handled when a later error occurred


def occurrences(error: BaseException, *, chain: bool = True, skip_explained: bool = True) -> list[Occurrence]:
    """In the order of printing. A worker's message may hold its diagnosis already."""
    # Nearly every error stands alone, and is none of ours.
    stands_alone = _CAUSE(error) is None and _CONTEXT(error) is None and not issubclass(type(error), _GROUP)
    if stands_alone and not candidates(message_of(error)):
        return []
    found = []
    explained = set()
    pending: list[tuple[BaseException, BaseException | None, bool]] = [(error, None, False)]
    seen: set[int] = set()
    while pending and len(seen) < _MOST_EXCEPTIONS:
        current, later, superseded = pending.pop()
        if id(current) in seen:
            continue
        seen.add(id(current))
        message = message_of(current)
        for failure in reversed(recognize(message)):
            tracebacks = (None if later is None else _TRACEBACK(later), _TRACEBACK(current))
            found.append(Occurrence(failure, tracebacks, superseded))
            if skip_explained and MARKER in message:
                explained.add(failure.identity)
        if not chain:
            break
        if (cause := _CAUSE(current)) is not None:
            pending.append((cause, current, superseded))
        elif (context := _CONTEXT(current)) is not None and not _SUPPRESSED(current):
            pending.append((context, current, True))
        if issubclass(type(current), _GROUP):
            members = vars(_GROUP)["exceptions"].__get__(current)[:_PRINTED_MEMBERS]
            pending += [(member, None, superseded) for member in members]
    if not found:
        return []
    still_standing = {occurrence.failure.identity for occurrence in found if not occurrence.superseded}
    first: dict[object, Occurrence] = {}
    for occurrence in reversed(found):
        if (identity := occurrence.failure.identity) not in explained:
            first.setdefault(identity, occurrence._replace(superseded=identity not in still_standing))
    return list(first.values())


def message_of(error: BaseException) -> str:
    """Only text that is there already: str() of a KeyError, say, would print a tensor again."""
    kind = type(error)
    module = _MODULE(kind)
    if module == "ray.exceptions":
        return str(error)  # it only returns the worker's traceback, which is not among its arguments
    parts = [f"{_NAME(kind)}:"]
    for argument in _ARGS(error):
        if type(argument) is str:
            parts.append(argument)
        elif _MODULE(type(argument)) == "torch._ops":
            parts.append(str(argument))
        elif issubclass(type(argument), BaseException):
            parts += [inner for inner in _ARGS(argument) if type(inner) is str]
    if module == "torch._subclasses.fake_tensor" and len(parts) == 1:
        parts.append(str(vars(error).get("func")))
    return " ".join(parts)
