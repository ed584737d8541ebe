"""Wraps a function of the host, in a way that can be undone."""

import sys

from torch_explain import settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    # Takes the original function, then the arguments of the call.
    Around = Callable[..., Any]

_undoings: "list[Callable[[], None]]" = []


def wrap(owner: "Any", name: str, around: "Around") -> None:
    current = getattr(owner, name, None)
    if not callable(current) or getattr(vars(owner).get(name), "_torch_explain_is_active", bool)():
        return
    was_inherited = name not in vars(owner)
    active = True

    def wrapper(*args: "Any", **kwargs: "Any") -> "Any":
        return around(current, *args, **kwargs) if active else current(*args, **kwargs)

    def undo() -> None:
        nonlocal active
        active = False
        if vars(owner).get(name) is wrapper:
            if was_inherited:
                delattr(owner, name)
            else:
                setattr(owner, name, current)

    # functools.wraps would copy our mark onto another's wrapper, so the mark checks whose it is.
    vars(wrapper).update(
        __wrapped__=current, _torch_explain_is_active=lambda: active and vars(owner).get(name) is wrapper
    )
    wrapper.__doc__ = getattr(current, "__doc__", None)
    setattr(owner, name, wrapper)
    on_undo(undo)


def unwrapped(function: "Any") -> "Any":
    """What stands behind any of our own wrappers."""
    while getattr(getattr(function, "__code__", None), "co_filename", None) == wrap.__code__.co_filename:
        function = function.__wrapped__
    return function


def on_undo(undo: "Callable[[], None]") -> None:
    _undoings.append(undo)


def undo_all() -> None:
    while _undoings:
        _undoings.pop()()


def report_own_error() -> None:
    """Called while handling a fault of ours, which the program must not feel."""
    if settings.debug() and sys.stderr is not None:
        try:
            sys.stderr.write("torch_explain failed:\n")
            error = sys.exc_info()[1]
            if error is not None:
                error.__suppress_context__ = True  # the context is the user's error
                sys.__excepthook__(type(error), error, error.__traceback__)
        except Exception:
            pass
