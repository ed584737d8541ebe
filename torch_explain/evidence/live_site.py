"""The call site of a live exception: the user's line, its tensors and its place in the model."""

from __future__ import annotations

import ast
import linecache
import re
from functools import cached_property
from itertools import pairwise, takewhile
from types import BuiltinFunctionType, FunctionType, ModuleType, TracebackType
from typing import Any, NamedTuple

from torch_explain.evidence import frames, syntax
from torch_explain.evidence.frames import Frame
from torch_explain.evidence.objects import (
    MISSING,
    Inspector,
    Weight,
    class_module,
    class_name,
    lookup,
)
from torch_explain.model import Call, CallSite, Operand

_MOST_LISTED = 64
# Below these the operands of the user's call are no longer what torch is working on.
_DETOURS = ("_dynamo", "autograd", "_functorch", "optim", "export", "jit", "fx", "utils", "serialization.py")


class Model(NamedTuple):
    name: str | None  # the user's name for it
    is_involved: bool  # it was running, or the user's line names it
    from_transformers: bool
    is_offloaded: bool
    weights: tuple[Weight, ...]


class LiveSite:
    """Holds frames, so it must not outlive the diagnosis."""

    def __init__(self, later: TracebackType | None, own: TracebackType | None, torch: Any) -> None:
        # A traceback starts where its error was caught. The error raised there knows the callers.
        callers, self.frames = frames.walk(later), frames.walk(own)
        catcher = next((n for n, frame in enumerate(callers) if frame.frame is self.frames[0].frame), 0)
        self.frames[:0] = callers[:catcher]
        self._inspector = Inspector(torch) if torch else None
        self._variables: dict[int, dict[str, object]] = {}
        outside_torch = [n for n, frame in enumerate(self.frames) if not frame.in_torch]
        users = [n for n in outside_torch if not frames.is_library(self.frames[n].file)]
        self._position = (users or outside_torch or [-1])[-1]

    @cached_property
    def call_site(self) -> CallSite | None:
        if self._position < 0:
            return None
        user, below = self.frames[self._position], self.frames[self._position + 1 :]
        call, values = self._call(user)
        # torch's own checks and wrappers stand below the line that made the failing call.
        inner = next((f for f in reversed(below) if not f.raises and not _is_plumbing(f)), None)
        inner_call, inner_values = self._call(inner) if inner else (None, [])
        calls_module = any(f.function.endswith("_call_impl") and f.in_torch for f in below[:1])
        if call and calls_module:
            # A layer's input is to blame only if it reaches the failing call unchanged.
            reaches = any(value is other for value in values for other in inner_values)
            is_leaf = sum(f.function == "forward" for f in below) == 1 and all(f.in_torch for f in below)
            functional = (f.function for f in below if f.file.endswith("functional.py"))
            function = next(functional, None) or (inner_call and inner_call.function)
            in_place = bool(inner_call and inner_call.in_place)
            call = call._replace(function=function, in_place=in_place, direct=reaches and is_leaf)
        elif call:
            above_dispatch = takewhile(lambda frame: not _is_dispatching(frame), below)
            call = call._replace(direct=call.direct and all(map(_is_on_the_way, above_dispatch)))
        path, innermost = self._module_path()
        return CallSite(
            frames.shown_file(user.file),
            user.line,
            user.statement(),
            call,
            inner_call,
            tuple((frame.file, frame.function) for frame in below),
            path,
            None if innermost is None else class_name(innermost),
            in_forward=self._module_of(user) is not None,
            calls_module=calls_module,
        )

    def models(self) -> list[Model]:
        """The model that was running, else those named in the user's line or held by its frame."""
        inspector = self._inspector
        if inspector is None or self._position < 0:
            return []
        running = self._running_modules[:1]
        named = {}
        for frame in self.frames[: self._position + 1]:
            if not frame.in_torch and not frames.is_library(frame.file):
                found = {
                    n: v for n, v in self._scope(frame).items() if inspector.is_module(v) and n[0] != "_"
                }
                named.update({id(value): (name, value) for name, value in found.items() if name != "self"})
        chosen = [named.get(id(module), (None, module)) for module in running] or list(named.values())
        statement = self.frames[self._position].statement()
        words = re.findall(r"\w+", statement)
        chosen = [pair for pair in chosen if pair[0] in words] or chosen
        return [
            Model(
                name,
                bool(running) or name in words,
                class_module(module).startswith("transformers."),
                any(lookup(m, "_hf_hook", None) is not None for _, m in inspector.modules(module)),
                tuple(inspector.weights(module)),
            )
            for name, module in chosen[:4]
        ]

    def innermost_weights(self) -> tuple[Weight, ...]:
        running = self._running_modules
        return tuple(self._inspector.weights(running[-1])) if running and self._inspector else ()

    def source_lines(self) -> list[str]:
        return linecache.getlines(self.frames[self._position].file) if self._position >= 0 else []

    def _scope(self, frame: Frame) -> dict[str, object]:
        if id(frame.frame) not in self._variables:
            self._variables[id(frame.frame)] = frame.variables()
        return self._variables[id(frame.frame)]

    def _value(self, frame: Frame, node: ast.expr | None) -> object:
        if isinstance(node, ast.Name):
            scope = self._scope(frame)
            if node.id in scope or node.id in frame.frame.f_code.co_varnames:
                return scope.get(node.id, MISSING)
            return dict.get(frame.frame.f_globals, node.id, MISSING)
        if isinstance(node, ast.Attribute) and self._inspector:
            owner = self._value(frame, node.value)
            return MISSING if owner is MISSING else self._inspector.attribute(owner, node.attr)
        if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
            container: Any = self._value(frame, node.value)
            try:
                return container[node.slice.value] if type(container) in (list, tuple, dict) else MISSING
            except (LookupError, TypeError):
                return MISSING
        return MISSING

    def _call(self, frame: Frame) -> tuple[Call | None, list[object]]:
        expression = frame.expression()
        if expression is None or self._inspector is None:
            return (expression and expression.call), []
        values = [self._value(frame, node) for node in expression.nodes]
        operands = tuple(map(self._described, expression.call.operands, values))
        call = expression.call._replace(operands=operands, direct=True)
        callee = self._value(frame, expression.callee)
        if syntax.has_receiver(expression) and not operands[0].tensors:
            is_namespace = values[0] is not MISSING or operands[0].text.partition(".")[0] == "torch"
            call = syntax.without_receiver(call) if is_namespace else call
        if type(callee) in (FunctionType, BuiltinFunctionType) and not syntax.has_receiver(expression):
            call = call._replace(function=callee.__name__)  # type: ignore[attr-defined]
        elif class_module(callee) == "torch._ops" or re.match(r"torch\.ops\.\w+\.\w", call.callee or ""):
            name = vars(callee).get("__name__") if callee is not MISSING else None
            function = (name or (call.callee or "").split(".")[3]).partition(".")[0]
            call = call._replace(function=function, in_place=call.in_place or function.endswith("_"))
        elif class_module(callee) == "torch._library.custom_ops":
            call = call._replace(function=vars(callee).get("_name"))
        elif callee is not MISSING and type(values[0] if values else None) is not ModuleType:
            call = call._replace(direct=False)
        return call, [value for value in values if self._inspector.is_tensor(value)]

    def _described(self, operand: Operand, value: Any) -> Operand:
        inspector = self._inspector
        if value is MISSING or inspector is None:
            return operand
        if operand.text == "dim" and type(value) is int:
            return operand._replace(unknown=False, axis=value)
        is_list = type(value) in (list, tuple)
        members = value[:_MOST_LISTED] if is_list else [value]
        tensors = tuple(inspector.tensor(member) for member in members if inspector.is_tensor(member))
        return operand._replace(unknown=False, tensors=tensors, is_list=is_list and bool(tensors))

    def _module_of(self, frame: Frame) -> object:
        code = frame.frame.f_code
        if self._inspector is None or not code.co_argcount or code.co_varnames[0] != "self":
            return None
        owner = self._scope(frame).get("self")
        return owner if self._inspector.is_module(owner) else None

    @cached_property
    def _running_modules(self) -> list[object]:
        running = {id(module): module for module in map(self._module_of, self.frames[:400])}
        return [module for module in running.values() if module is not None]

    def _module_path(self) -> tuple[str | None, object]:
        running = self._running_modules
        if not running or self._inspector is None:
            return None, None
        steps = [self._inspector.path_to(parent, child) for parent, child in pairwise(running)]
        return (None if None in steps else ".".join(filter(None, steps))), running[-1]


def _is_plumbing(frame: Frame) -> bool:
    return frame.in_torch and frame.function in ("__call__", "wrapped", "fn", "_fn", "__torch_function__")


def _is_dispatching(frame: Frame) -> bool:
    """From here on, whatever runs is part of the call that reached it."""
    is_handler = "torch_function" in frame.function or "torch_dispatch" in frame.function
    return is_handler or (frame.in_torch and frame.file.endswith(("_ops.py", "_compile.py")))


def _is_on_the_way(frame: Frame) -> bool:
    parts = frame.file.replace("\\", "/").rpartition("/torch/")[2].split("/")
    return frame.in_torch and parts[0] not in _DETOURS and parts[:2] != ["nn", "utils"]
