"""What torch's functions did when really called. scripts/probe_behaviour.py records it."""

from __future__ import annotations

import json
import os
from functools import cache
from typing import Any

from torch_explain import keys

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
    if function in by_function:
        return str(by_function[function])
    # Many functions reach a kernel from within, so only one that the label is named after will do.
    letters = label.lower().replace("_", "")
    named = {name for name in by_function.values() if keys.base_name(name).replace("_", "") in letters}
    return named.pop() if len(named) == 1 else None
