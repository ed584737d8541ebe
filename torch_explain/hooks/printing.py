"""What every adapter shares: making a diagnosis safely, and knowing whether one was shown."""

import _thread
import os
import sys

from torch_explain import settings
from torch_explain.hooks.patches import report_own_error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    from torch_explain.recognize.exceptions import Occurrence
    from torch_explain.render.lines import Line

    Result = TypeVar("Result")

_LONGEST_WAIT_SECONDS = 5


class _ThreadState(_thread._local):
    diagnosing = False
    formatter_is_muted = False
    shown = 0  # how many diagnoses this thread has handed over for printing


state = _ThreadState()

# Diagnosing imports modules. A child forked meanwhile would inherit their locks, and hang on them.
_lock = _thread.RLock()
_forked_mid_diagnosis = False
_holders: list[int] = []
_occurrences: "Callable[..., list[Occurrence]] | None" = None
_untraced: "Callable[[object, bool], list[Line]] | None" = None
_shown_as_last_error = 0


def _before_fork() -> None:
    if _lock.acquire(timeout=_LONGEST_WAIT_SECONDS):
        _holders.append(_thread.get_ident())


def _after_fork_in_parent() -> None:
    if _thread.get_ident() in _holders:
        _holders.remove(_thread.get_ident())
        _lock.release()


def _after_fork_in_child() -> None:
    global _lock, _forked_mid_diagnosis
    _forked_mid_diagnosis = _forked_mid_diagnosis or _thread.get_ident() not in _holders
    _holders.clear()
    _lock = _thread.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
    )


def lines_for(error: object, *, chain: bool = True) -> "list[Line]":
    """The diagnoses of an exception, each after an empty line. Never raises an Exception."""
    # Any eval(), as in defining a named tuple, makes Python forget that Ctrl-C is ending the process.
    kind = type(error)
    if not issubclass(kind, BaseException) or issubclass(kind, (KeyboardInterrupt, SystemExit)):
        return []
    if state.diagnosing or _forked_mid_diagnosis:
        return []
    state.diagnosing = True
    try:
        return _outside_dynamo()(error, chain)
    except Exception:
        report_own_error()
        return []
    finally:
        state.diagnosing = False


def _locked(work: "Callable[[], Result]") -> "Result":
    lock = _lock
    is_held = lock.acquire(timeout=_LONGEST_WAIT_SECONDS)
    try:
        return work()
    finally:
        if is_held:
            lock.release()


def _lines_for(error: object, chain: bool) -> "list[Line]":
    found = (_occurrences or _locked(_load_recognizer))(error, chain=chain)
    return _locked(lambda: _diagnose(found)) if found else []


def _outside_dynamo() -> "Callable[[object, bool], list[Line]]":
    """Inside a compiled function, torch.compile would trace our code too."""
    global _untraced
    if _untraced is None and (
        disable := getattr(sys.modules.get("torch._dynamo.decorators"), "disable", None)
    ):
        _untraced = disable(_lines_for)
    return _untraced or _lines_for


def _load_recognizer() -> "Callable[..., list[Occurrence]]":
    global _occurrences
    from torch_explain.recognize.exceptions import occurrences

    _occurrences = occurrences
    return occurrences


def _diagnose(found: "list[Occurrence]") -> "list[Line]":
    from torch_explain.pipeline import lines_for_hook

    return lines_for_hook(found, online=settings.online())


def text_for(error: object, *, chain: bool = True) -> str:
    """The same as plain text, with its last newline."""
    lines = lines_for(error, chain=chain)
    if not lines:
        return ""
    from torch_explain.render.lines import plain

    return plain(lines) + "\n"


def print_for(error: object, *, chain: bool = True, prefix: str = "") -> None:
    record_shown(id(error))
    try:
        if (lines := lines_for(error, chain=chain)) and sys.stderr is not None:
            from torch_explain.render.terminal import write

            write(lines, sys.stderr, prefix)
    except Exception:
        report_own_error()


def record_shown(error_id: int) -> None:
    """Takes an id, since holding the error would keep its tensors alive."""
    global _shown_as_last_error
    state.shown += 1
    if error_id == id(getattr(sys, "last_value", None)):
        _shown_as_last_error = error_id


def last_error_was_shown() -> bool:
    return _shown_as_last_error == id(getattr(sys, "last_value", None))
