"""A wording is a template of a message. One template gives both the exact and the tolerant pattern."""

from __future__ import annotations

import re
from functools import cache

from torch_explain.model import Failure

_SLOT = r"\{(\w+)\}"

# For each slot: the Failure field that it fills, and its pattern. "~" marks where a line may wrap.
_NAME = r"\w(?:~\w){0,99}"
_SLOTS = {
    "operator": ("operator", rf"{_NAME}~:~:~{_NAME}(?:~\.~{_NAME})?"),
    "dotted": ("operator", rf"{_NAME}(?:~\.~{_NAME}){{1,4}}"),
    "aten": ("operator", rf"{_NAME}(?:~:~:~{_NAME})?(?:~\.~{_NAME})?"),
    "key": ("key", _NAME),
    "dtype": ("dtype", _NAME),
    "layout": ("layout", _NAME),
    "device": ("device", _NAME),
    "namespace": ("operator", _NAME),
    "name": ("name", _NAME),
    "symbol": ("name", r"_Z\w{1,2000}"),
    "label": ("name", r"[\w/:.<>()-](?:~[\w/:.<>()-]){0,99}"),
    "gap": (None, r"[\s\S]{0,400}?"),
}
_LAYOUTS = {
    "sparse": "sparse_coo",
    "sparsetensorimpl": "sparse_coo",
    "sparsecsrtensorimpl": "sparse_compressed",
    "opaquetensorimpl": "mkldnn",
    "mkldnn": "mkldnn",
    "nestedtensorimpl": "nested",
    "jagged": "jagged",
    **{prefix + name: f"sparse_{name}" for name in ("csr", "csc", "bsr", "bsc") for prefix in ("", "sparse")},
}


class Wording:
    def __init__(self, kind: str, template: str, **implied: str) -> None:
        self.kind = kind
        self.template = template
        self.implied = implied
        pieces = template.replace("}", "{").split("{")
        # The longest run of fixed text. Looking for it first spares unrelated errors any pattern.
        self.anchor = max((run for text in pieces[::2] for run in text.split("'")), key=len).strip(' "')
        # The longest word that has a space on each side, if any has.
        inner_words = (word for text in pieces[::2] for word in text.split(" ")[1:-1] if word.isalpha())
        self.keyword = max(inner_words, key=len, default="")

    def search(
        self, text: str, start: int, end: int, *, damaged: bool = False
    ) -> list[tuple[re.Match[str], Failure]]:
        """With `damaged`, lines may wrap anywhere and quotes may be missing."""
        found = []
        for match in _pattern(self.template, damaged).finditer(text, start, end):
            if failure := self._failure(match):
                found.append((match, failure))
        return found

    def _failure(self, match: re.Match[str]) -> Failure | None:
        slots = {slot: value.replace("\n", "") for slot, value in match.groupdict().items()}
        fields = {str(_SLOTS[slot][0]): value for slot, value in slots.items()}
        if "namespace" in slots:
            fields = {"operator": f"{slots['namespace']}::{slots['name']}"}
        elif "dotted" in slots:
            dotted = re.sub(r"^torch\._?ops\.", "", slots["dotted"])
            fields["operator"] = dotted.replace(".", "::", 1)
        elif "aten" in slots and "::" not in slots["aten"]:
            fields["operator"] = f"aten::{slots['aten']}"
        if "operator" in fields:
            fields["operator"] = fields["operator"].removesuffix(".default")
        if "key" in fields:
            fields["key"] = fields["key"].removesuffix("TensorId")
        if "layout" in fields:
            if fields["layout"].lower() not in _LAYOUTS:
                return None
            fields["layout"] = _LAYOUTS[fields["layout"].lower()]
        return Failure(self.kind, **self.implied, **fields)


@cache
def _pattern(template: str, damaged: bool) -> re.Pattern[str]:
    pieces = re.split(_SLOT, template)
    parts = []
    for position, piece in enumerate(pieces):
        if position % 2 == 0:
            parts.append(_tolerant(piece) if damaged else re.escape(piece).replace('"', '"{1,2}'))
            continue
        field, pattern = _SLOTS[piece]
        plain = pattern.replace("~", "")
        wrapped = pattern.replace("~", r"\n?")
        leads = position == 1 and not pieces[0].strip("'\"")
        trails = position == len(pieces) - 2 and not pieces[-1].strip("'\"")
        if not damaged:
            pattern = plain
        elif leads:
            # With no text of the template on one side, only punctuation shows that a line break is a wrap.
            pattern = rf"(?:(?<=['\"])|(?<=['\"]\n)|(?<=:\s)){wrapped}|{plain}"
        elif trails:
            pattern = rf"{wrapped}(?=\n?['\"])|{plain}"
        else:
            pattern = wrapped
        boundary = r"(?<!\w)" if leads else ""
        parts.append(f"{boundary}(?P<{piece}>{pattern})" if field else pattern)
    return re.compile((r"\n?" if damaged else "").join(filter(None, parts)), re.ASCII)


def _tolerant(literal: str) -> str:
    quotes = r"(?:\n?['\"]){0,2}"
    special = {" ": r"\s{1,9}", "'": quotes, '"': quotes}
    return r"\n?".join(special.get(char) or re.escape(char) for char in literal)
