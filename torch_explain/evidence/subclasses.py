"""A tensor subclass's `__torch_dispatch__`: where it is, and whether it is calling itself."""

from __future__ import annotations

from typing import Any, NamedTuple

from torch_explain.evidence import dispatcher
from torch_explain.evidence.frames import Frame, shown_file
from torch_explain.evidence.objects import Inspector, class_module, is_a, lookup, name_of_class, vars_of

_FEWEST_REPEATS = 20


class DispatchLoop(NamedTuple):
    subclass: str
    operator: str | None
    place: str
    parameters: tuple[str, ...]  # the handler's own names for cls, func, types, args and kwargs
    wrapped: tuple[str, ...]  # the attributes in which an instance keeps other tensors


def handler_of(torch: Any, class_name: str) -> dispatcher.PythonFunction | None:
    pending = [torch.Tensor]
    while pending:
        # The newest class comes first: a notebook cell that was run again leaves older ones behind.
        kind = pending.pop()
        if name_of_class(kind) == class_name:
            handler: Any = lookup(kind, "__torch_dispatch__")
            return dispatcher.describe_function(
                handler.__func__ if type(handler) in (classmethod, staticmethod) else handler
            )
        pending += type.__subclasses__(kind)
    return None


def dispatch_loop(torch: Any, frames: list[Frame]) -> DispatchLoop | None:
    handlers = [frame for frame in frames if frame.function == "__torch_dispatch__"]
    repeated = [frame for frame in handlers if frame[1:] == handlers[len(handlers) // 2][1:]]
    if len(repeated) < _FEWEST_REPEATS:
        return None
    frame = repeated[-1]
    names = frame.frame.f_code.co_varnames[:5]
    owner, operator, _, arguments = [*map(frame.variables().get, names), None, None, None, None][:4]
    if not is_a(owner, type) or class_module(operator) != "torch._ops" or type(arguments) is not tuple:
        return None
    attributes = next((vars_of(argument) for argument in arguments if type(argument) is owner), {})
    inspector = Inspector(torch)
    wrapped = tuple(name for name, value in attributes.items() if inspector.is_tensor(value))
    place = f"{shown_file(frame.file)}:{frame.line}"
    return DispatchLoop(name_of_class(owner), vars(operator).get("_name"), place, names, wrapped)
