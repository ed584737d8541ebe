"""IPython and Jupyter. The diagnosis joins the traceback, so it is part of the cell's error output."""

import sys

from torch_explain.hooks import patches, printing
from torch_explain.hooks.printing import state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any


def attach(module: "ModuleType") -> None:
    patches.wrap(module.InteractiveShell, "__init__", _new_shell)
    if module.InteractiveShell.initialized():
        _attach_to(module.InteractiveShell.instance())


def _new_shell(original: "Any", shell: "Any", *args: "Any", **kwargs: "Any") -> None:
    original(shell, *args, **kwargs)
    try:
        _attach_to(shell)
    except Exception:
        patches.report_own_error()


def _attach_to(shell: "Any") -> None:
    # On the instance, because rich keeps the method that it found there.
    patches.wrap(
        shell, "showtraceback", lambda original, *args, **kwargs: _show(shell, original, args, kwargs)
    )
    if _after_cell not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _after_cell)
        patches.on_undo(lambda: shell.events.unregister("post_run_cell", _after_cell))


def _show(shell: "Any", original: "Any", args: "tuple[Any, ...]", kwargs: "dict[str, Any]") -> "Any":
    given = args[0] if args else kwargs.get("exc_tuple")
    error = given[1] if given else sys.exc_info()[1]
    error = getattr(sys, "last_value", None) if error is None else error
    shown = state.shown
    # rich puts a printer of its own on the instance, which ignores the list that we would add to.
    printer = shell._showtraceback
    has_own_printer = getattr(printer, "__self__", None) is not shell

    def print_with_diagnosis(kind: "Any", value: "Any", lines: list[str]) -> "Any":
        if state.shown == shown and (text := printing.text_for(value)):
            lines = [*lines, text.rstrip("\n")]
            printing.record_shown(id(value))
        return printer(kind, value, lines)

    if not has_own_printer:
        shell._showtraceback = print_with_diagnosis
    try:
        result = original(*args, **kwargs)
    finally:
        if not has_own_printer:
            shell._showtraceback = printer
    if state.shown == shown:
        printing.print_for(error)
    return result


def _after_cell(result: "Any") -> None:
    """Someone's set_custom_exc handler may have printed the error without showtraceback()."""
    error = getattr(result, "error_in_exec", None)
    if error is not None and not (
        error is getattr(sys, "last_value", None) and printing.last_error_was_shown()
    ):
        printing.print_for(error)
