"""What torch's functions did when really called. scripts/probe_behaviour.py records it."""

from __future__ import annotations

import json
import os
from functools import cache
from typing import Any

PATH = os.path.join(os.path.dirname(os.path.dirname(__file__)), "data", "behaviour.json")


@cache
def _recorded() -> Any:
    try:
        with open(PATH, encoding="utf-8") as file:
            return json.load(file)
    except (OSError, ValueError):
        return {}


def _of(function: str | None) -> Any:
    return _recorded().get("functions", {}).get((function or "").removesuffix("_"), {})


def probed_release() -> tuple[int, ...]:
    return tuple(_recorded().get("release", ()))


def keeps_zero(function: str | None) -> bool:
    """It is elementwise, and maps 0 to 0 whatever its other arguments."""
    return function in _recorded().get("keeps_zero", ())


def runs_on(function: str | None) -> list[str]:
    """The dtypes and sparse layouts with which it ran on the CPU."""
    return str(_of(function).get("runs_on", "")).split()


def fixed_slots(function: str | None) -> list[int | str]:
    """The arguments that are indices or masks, whose dtype must not follow the input's."""
    return list(_of(function).get("fixed", ()))


def operator_with_label(label: str, function: str | None) -> str | None:
    """The operator whose dtype error bears this label."""
    by_function = _recorded().get("labels", {}).get(label, {})
    operators = set(by_function.values())
    return by_function.get(function) or (operators.pop() if len(operators) == 1 else None)
