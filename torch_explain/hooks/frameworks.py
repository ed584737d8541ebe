"""pytest and loguru, which draw tracebacks themselves."""

from torch_explain.hooks import patches, printing
from torch_explain.hooks.printing import state

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import ModuleType
    from typing import Any


def attach(module: "ModuleType") -> None:
    if module.__name__.startswith("loguru"):
        patches.wrap(module.ExceptionFormatter, "format_exception", _loguru_lines)
    else:
        patches.wrap(module.ExceptionInfo, "getrepr", _pytest_report)


def _loguru_lines(
    original: "Any", formatter: "Any", kind: "Any", error: "Any", *args: "Any", **kwargs: "Any"
) -> "Iterator[str]":
    yield from original(formatter, kind, error, *args, **kwargs)
    if text := printing.text_for(error):
        printing.record_shown(id(error))
        yield text


def _pytest_report(original: "Any", info: "Any", *args: "Any", **kwargs: "Any") -> "Any":
    shown = state.shown
    report = original(info, *args, **kwargs)
    try:
        if state.shown == shown and (text := printing.text_for(info.value)):
            report.addsection("torch-explain", text.strip("\n"))
    except Exception:
        patches.report_own_error()
    return report
