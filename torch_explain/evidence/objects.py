"""Looks at a program's tensors and modules without running any of its code."""

from __future__ import annotations

import math
from collections.abc import Iterator
from types import GetSetDescriptorType, ModuleType
from typing import Any, NamedTuple

from torch_explain.model import Tensor

MISSING = object()
_MOST_MODULES = 20_000
_MRO, _MEMBERS = (vars(type)[name].__get__ for name in ("__mro__", "__dict__"))


class Weight(NamedTuple):
    name: str
    tensor: Tensor
    gradient: Tensor | None
    is_saved: bool  # false for a non-persistent buffer, which no checkpoint holds


def is_a(value: object, kind: type) -> bool:
    """`isinstance` would run a `__class__` property."""
    return type.__subclasscheck__(kind, type(value))


def name_of_class(kind: object) -> str:
    return str(type.__dict__["__name__"].__get__(kind))


def class_name(value: object) -> str:
    return name_of_class(type(value))


def class_module(value: object) -> str:
    return str(type.__dict__["__module__"].__get__(type(value)))


def vars_of(value: object) -> dict[str, object]:
    descriptor = _in_class(type(value), "__dict__")
    own = descriptor.__get__(value) if type(descriptor) is GetSetDescriptorType else None
    return own if type(own) is dict else {}


def lookup(value: object, name: str, default: object = None) -> object:
    """An attribute as it is stored. Even `inspect.getattr_static` can run a metaclass's code."""
    found = _in_class(value if is_a(value, type) else type(value), name)
    if found is MISSING or _in_class(type(found), "__set__") is MISSING:
        found = vars_of(value).get(name, found)
    return default if found is MISSING else found


def _in_class(kind: object, name: str) -> object:
    for base in _MRO(kind):
        if name in (members := _MEMBERS(base)):
            return members[name]
    return MISSING


class Inspector:
    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._base = getattr(torch._C, "TensorBase", None) or torch._C._TensorBase

    def is_tensor(self, value: object) -> bool:
        return is_a(value, self._base)

    def is_module(self, value: object) -> bool:
        return is_a(value, self._torch.nn.Module)

    def attribute(self, owner: object, name: str) -> object:
        """MISSING where only running code could tell."""
        if type(owner) is ModuleType:
            return vars(owner).get(name, MISSING)
        if self.is_tensor(owner):
            return self._gradient(owner) if name == "grad" else owner if name == "data" else MISSING
        value = lookup(owner, name, MISSING)
        if value is MISSING and self.is_module(owner):
            tables = (_table(owner, table) for table in ("_parameters", "_buffers", "_modules"))
            return next((table[name] for table in tables if name in table), MISSING)
        is_computed = not self.is_tensor(value) and lookup(type(value), "__get__") is not None
        return MISSING if is_computed else value

    def tensor(self, value: Any) -> Tensor:
        c = self._torch._C
        with c.DisableTorchFunction(), c._DisableTorchDispatch():
            present = str(c._dispatch_keys(value)).partition("(")[2].rstrip(")").split(", ")
            dtype = self._base.dtype.__get__(value)
            dtype_name = str(dtype).removeprefix("torch.")
            is_parameter = is_a(value, self._torch.nn.Parameter)
            nested = any(key.startswith("NestedTensor") for key in present)
            if "Python" in present:
                # Even the shape and device of such a subclass may be served by its __torch_dispatch__.
                device = present[0].removeprefix("NestedTensor").lower()
                subclass = None if nested else class_name(value)
                return Tensor("jagged" if nested else "strided", dtype_name, device, subclass=subclass)
            device = self._base.device.__get__(value).type
            if nested:
                return Tensor("nested", dtype_name, device)
            layout = str(self._base.layout.__get__(value)).removeprefix("torch.").lstrip("_")
            if any(key.startswith("Quantized") for key in present):
                layout = "quantized"
            shape = tuple(self._base.size(value))
            if not all(type(size) is int for size in shape):
                return Tensor(layout, dtype_name, device, is_parameter=is_parameter)
            wrapped = any(key.startswith(("Func", "Batched")) for key in present)
            countable = layout.startswith("sparse") and device != "meta" and not wrapped
            stored = self._base._nnz(value) if countable else None
            dense_bytes = math.prod(shape) * getattr(dtype, "itemsize", 4)
        return Tensor(layout, dtype_name, device, shape, stored, dense_bytes, None, is_parameter)

    def modules(self, root: object) -> Iterator[tuple[str, object]]:
        pending, seen = [("", root)], {id(root)}
        while pending and len(seen) < _MOST_MODULES:
            path, module = pending.pop()
            yield path, module
            for name, child in reversed(_table(module, "_modules").items()):
                if child is not None and id(child) not in seen:
                    seen.add(id(child))
                    pending.append((f"{path}.{name}" if path else name, child))

    def path_to(self, parent: object, wanted: object) -> str | None:
        direct = (name for name, child in _table(parent, "_modules").items() if child is wanted)
        deeper = (path for path, module in self.modules(parent) if module is wanted)
        return next(direct, None) or next(deeper, None)

    def weights(self, root: object) -> Iterator[Weight]:
        for path, module in self.modules(root):
            unsaved = lookup(module, "_non_persistent_buffers_set", ())
            for name, value in (_table(module, "_parameters") | _table(module, "_buffers")).items():
                if self.is_tensor(value):
                    gradient = self._gradient(value)
                    yield Weight(
                        f"{path}.{name}" if path else name,
                        self.tensor(value),
                        self.tensor(gradient) if self.is_tensor(gradient) else None,
                        not (type(unsaved) is set and name in unsaved),
                    )

    def _gradient(self, value: object) -> object:
        with self._torch._C.DisableTorchFunction():
            # Reading the gradient of any other tensor prints a warning.
            return self._base.grad.__get__(value) if self._base.is_leaf.__get__(value) else MISSING


def _table(module: object, name: str) -> dict[str, object]:
    table: Any = lookup(module, name, None)
    return dict(dict.items(table)) if is_a(table, dict) else {}
