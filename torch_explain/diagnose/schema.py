"""Reads an operator's schema, well enough to write a function for it."""

from __future__ import annotations

import re
from keyword import iskeyword
from typing import NamedTuple


class Argument(NamedTuple):
    type: str
    name: str
    default: str
    keyword_only: bool

    @property
    def is_tensor(self) -> bool:
        return self.type.startswith("Tensor") and "[" not in self.type


class Schema(NamedTuple):
    arguments: tuple[Argument, ...]
    results: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Schema:
        head, _, results = text.rpartition(") -> ")
        arguments = []
        keyword_only = False
        for part in _split(head.partition("(")[2]):
            if part == "*":
                keyword_only = True
            else:
                declared, _, default = part.partition("=")
                kind, _, name = declared.rpartition(" ")
                arguments.append(
                    Argument(kind, f"{name}_" if iskeyword(name) else name, default, keyword_only)
                )
        return cls(tuple(arguments), tuple(_split(results[1:-1] if results.startswith("(") else results)))

    @property
    def parameters(self) -> str:
        """As Python writes them. The dispatcher leaves out an argument that has its default value."""
        parts = []
        for argument in self.arguments:
            if argument.keyword_only and "*" not in parts:
                parts.append("*")
            parts.append(argument.name + (f"={argument.default}" if argument.default else ""))
        return ", ".join(parts)


def _split(text: str) -> list[str]:
    """At the commas outside brackets and quotes."""
    piece = r"""\([^()]{0,99}\)|\[[^][]{0,99}\]|"[^"]{0,99}"|'[^']{0,99}'|[^,]"""
    return [part.strip() for part in re.findall(f"(?:{piece})+", text)]
