"""The `traceback` module, through which logging, asyncio, unittest and worker processes print errors.

The diagnosis rides on the formatter's snapshot of the error, so the error itself is never changed.
"""

import sys

from torch_explain import settings
from torch_explain.hooks import patches, printing
from torch_explain.hooks.printing import state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import ModuleType
    from typing import Any

_ATTRIBUTE = "_torch_explain"


def attach(traceback: "ModuleType") -> None:
    if not settings.formatter_forbidden():
        patches.wrap(traceback.TracebackException, "__init__", _take_snapshot)


def _take_snapshot(original: "Any", *args: "Any", **kwargs: "Any") -> None:
    original(*args, **kwargs)
    # Python passes `_seen` for each link of a chain. The outermost snapshot speaks for them all.
    if kwargs.get("_seen") is not None or state.formatter_is_muted:
        return
    # format_exception_only() takes a snapshot too, with no traceback, and never shows a diagnosis.
    if args[-1] is None and sys._getframe(2).f_code.co_name == "format_exception_only":
        return
    error = args[2] if len(args) > 2 else kwargs.get("exc_value")
    if whole_chain := printing.text_for(error):
        try:
            _store(args[0], error, whole_chain)
        except Exception:
            patches.report_own_error()


def _store(snapshot: "Any", error: object, whole_chain: str) -> None:
    is_alone = snapshot.__cause__ is None and snapshot.__context__ is None
    own = whole_chain if is_alone else printing.text_for(error, chain=False)
    last_error_id = id(error) if error is getattr(sys, "last_value", None) else 0
    setattr(snapshot, _ATTRIBUTE, (whole_chain, own, last_error_id))
    # Only now, so that a program with no such error never pays for it.
    patches.wrap(sys.modules["traceback"].TracebackException, "format", _format)


def _format(original: "Any", snapshot: "Any", *args: "Any", **kwargs: "Any") -> "Iterator[str]":
    lines: Iterator[str] = original(snapshot, *args, **kwargs)
    if not hasattr(snapshot, _ATTRIBUTE):
        return lines
    whole_chain, own, last_error_id = getattr(snapshot, _ATTRIBUTE)
    return _with_diagnosis(lines, whole_chain if kwargs.get("chain", True) else own, last_error_id)


def _with_diagnosis(lines: "Iterator[str]", text: str, error_id: int) -> "Iterator[str]":
    """It joins the last item, which callers take to be the one that names the error."""
    *earlier, last = lines
    if text:
        printing.record_shown(error_id)
    yield from earlier
    yield last + text
