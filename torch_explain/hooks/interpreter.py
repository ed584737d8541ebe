"""Python's own hooks: for the main thread, for other threads, and for errors that cannot be raised."""

import atexit
import sys

from torch_explain.hooks import patches, printing
from torch_explain.hooks.printing import state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any


def install() -> None:
    patches.wrap(sys, "excepthook", _uncaught)
    patches.wrap(sys, "unraisablehook", _unraisable)
    atexit.unregister(_at_exit)
    atexit.register(_at_exit)
    patches.on_undo(lambda: atexit.unregister(_at_exit))


def attach(threading: "ModuleType") -> None:
    patches.wrap(threading, "excepthook", _in_thread)


def _uncaught(previous: "Any", *args: "Any", **kwargs: "Any") -> None:
    error = args[1] if len(args) > 1 else None
    _call_then_print(previous, lambda: previous(*args, **kwargs), error)


def _in_thread(previous: "Any", details: "Any") -> None:
    _call_then_print(previous, lambda: previous(details), getattr(details, "exc_value", None))


def _unraisable(previous: "Any", details: "Any") -> None:
    _call_then_print(previous, lambda: previous(details), getattr(details, "exc_value", None), chain=False)


def _call_then_print(
    previous: "Any", call: "Callable[[], object]", error: object, *, chain: bool = True
) -> None:
    # From 3.13 Python's hooks print through `traceback`. Printing it ourselves allows colour.
    # Anyone else's hook may be writing to a log, so there the formatter has the first turn.
    was_muted, shown = state.formatter_is_muted, state.shown
    state.formatter_is_muted = was_muted or type(patches.unwrapped(previous)) is type(len)
    try:
        call()
    finally:
        state.formatter_is_muted = was_muted
    if state.shown == shown:
        printing.print_for(error, chain=chain, prefix=_rank_prefix(previous))


def _rank_prefix(hook: "Any") -> str:
    """torch.distributed's hook adds the rank only to what is printed inside it."""
    try:
        hook = patches.unwrapped(hook)
        if getattr(hook, "__name__", None) == "_distributed_excepthook":
            cells = dict(zip(hook.__code__.co_freevars, hook.__closure__, strict=True))
            return f"{cells['excepthook_prefix'].cell_contents}: "
    except Exception:
        patches.report_own_error()
    return ""


def _at_exit() -> None:
    """rich and typer replace the hook and never call ours, but Python keeps the error that ended the run."""
    traceback = getattr(sys, "last_traceback", None)
    if traceback is None or hasattr(sys, "ps1") or printing.last_error_was_shown():
        return
    # Consoles and test runners store errors there too, from further down the stack.
    outermost = traceback.tb_frame
    if outermost.f_back is None and outermost.f_code.co_name in ("<module>", "_run_module_as_main"):
        printing.print_for(getattr(sys, "last_value", None), prefix=_rank_prefix(sys.excepthook))
