"""Attaches an adapter to each host, now or when the program imports it."""

import sys

from torch_explain.hooks import patches

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class _Watcher:
    def __init__(self) -> None:
        self.adapters: dict[str, str] = {}
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in self.adapters or name in self._searching:
            return None
        # Another finder like this one may ask all the finders in turn, and so ask us again.
        self._searching.add(name)
        try:
            for finder in list(sys.meta_path):
                spec: Any = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                if spec is not None:
                    if hasattr(spec.loader, "exec_module"):
                        spec.loader = _AttachAfterLoading(spec.loader)
                    return spec  # type: ignore[no-any-return]
            return None
        finally:
            self._searching.discard(name)


class _AttachAfterLoading:
    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _attach(module.__spec__.name, module)


_watcher = _Watcher()


def watch(adapters: dict[str, str]) -> None:
    _watcher.adapters = adapters
    if _watcher not in sys.meta_path:
        # A new list, because this may run while Python is walking the old one.
        sys.meta_path = [_watcher, *sys.meta_path]
    for name in adapters:
        if (module := sys.modules.get(name)) is not None:
            _attach(name, module)


def stop() -> None:
    _watcher.adapters = {}
    sys.meta_path = [finder for finder in sys.meta_path if finder is not _watcher]


def _attach(name: str, module: "ModuleType") -> None:
    try:
        if adapter := _watcher.adapters.get(name):
            __import__(f"torch_explain.hooks.{adapter}", fromlist=["attach"]).attach(module)
    except Exception:
        patches.report_own_error()
