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
        patches.wrap(traceback.TracebackException, "format", _format)


def _take_snapshot(original: "Any", snapshot: "Any", *args: "Any", **kwargs: "Any") -> None:
    original(snapshot, *args, **kwargs)
    # Python passes `_seen` for each link of a chain. The outermost snapshot speaks for them all.
    if kwargs.get("_seen") is None and not state.formatter_is_muted:
        error = args[1] if len(args) > 1 else kwargs.get("exc_value")
        # format_exception_only() takes a snapshot too, and never shows a diagnosis.
        if sys._getframe(2).f_code.co_name != "format_exception_only" and (whole := printing.text_for(error)):
            is_alone = snapshot.__cause__ is None and snapshot.__context__ is None
            own = whole if is_alone else printing.text_for(error, chain=False)
            setattr(
                snapshot,
                _ATTRIBUTE,
                (whole, own, id(error) if error is getattr(sys, "last_value", None) else 0),
            )


def _format(original: "Any", snapshot: "Any", *args: "Any", **kwargs: "Any") -> "Iterator[str]":
    lines: Iterator[str] = original(snapshot, *args, **kwargs)
    stored = vars(snapshot).get(_ATTRIBUTE)
    return (
        lines
        if stored is None
        else _with_diagnosis(lines, stored[0 if kwargs.get("chain", True) else 1], stored[2])
    )


def _with_diagnosis(lines: "Iterator[str]", text: str, error_id: int) -> "Iterator[str]":
    """It joins the last item, which callers take to be the one that names the error."""
    *earlier, last = lines
    if text:
        printing.record_shown(error_id)
    yield from earlier
    yield last + text
