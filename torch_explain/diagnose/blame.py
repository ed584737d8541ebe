"""Finds the arguments that a failure is about, and rewrites the user's call around them."""

from __future__ import annotations

from collections.abc import Callable, Container

from torch_explain import keys
from torch_explain.model import Call, CallSite, Operand, Tensor

# Stands in a fix when the user's own expression is not known.
PLACEHOLDER = "tensor"

_MAKES_ITS_OWN = ("dtype", "device", "layout", "memory_format")


class Blame:
    def __init__(
        self, site: CallSite | None, is_culprit: Callable[[Tensor], bool], spared: Container[int | str] = ()
    ) -> None:
        """The arguments in the `spared` slots are never blamed."""
        self.site = site
        call = site and site.call
        self.call: Call | None = call if call and call.direct else None
        self.operands = _culprits(self.call, is_culprit, spared)
        if self.call and not self.operands:
            self.operands = _only_candidate(self.call, spared)
        shown = (
            _culprits(call, is_culprit, spared)
            if call and not (self.call or (site and site.inner_call))
            else []
        )
        # The names in torch's own frames mean something only inside a layer.
        inner = site.inner_call if site and (site.module_class or self.call) else None
        shown = self.operands or shown or _culprits(inner, is_culprit, spared)
        named = {o.text: next(t for t in o.tensors if is_culprit(t)) for o in shown if o.tensors}
        self.tensors = tuple(named.items())
        self._is_culprit = is_culprit

    @classmethod
    def on_layout(cls, site: CallSite | None, layout: str, device: str | None = None) -> Blame:
        family = keys.layout_family(layout)
        # A name may have been bound again since the call, so its tensor must fit the message.
        return cls(
            site,
            lambda tensor: (
                keys.layout_family(tensor.layout) == family
                and (not device or tensor.device == device.lower())
            ),
        )

    @property
    def tensor(self) -> Tensor | None:
        return self.tensors[0][1] if self.tensors else None

    @property
    def function(self) -> str | None:
        """The torch function whose arguments are to blame."""
        inner = self.site and self.site.inner_call
        return self.call.function if self.call else inner and inner.function

    @property
    def sole_input(self) -> Operand | None:
        """The culprit, if it is the first argument of a call that changes nothing and has no other tensor."""
        if self.call is None or self.call.in_place or len(self.operands) != 1:
            return None
        culprit = self.operands[0]
        others = any(operand.tensors for operand in self.call.operands if operand is not culprit)
        return culprit if culprit.slot in (0, "input") and not (others or culprit.is_list) else None

    def argument(self, position: int, keyword: str) -> str | None:
        found = [o for o in self.call.operands if o.slot in (position, keyword)] if self.call else []
        return found[0].text if len(found) == 1 else None

    def converted(self, template: str) -> str | None:
        """The user's call with `template`, such as "{}.float()", applied to each culprit."""
        if self.call is None or not self.operands:
            return template.format(PLACEHOLDER)
        changed = [o for o in self.operands if self.call.in_place and o.slot in (0, "out")]
        if not all(operand.text.isidentifier() for operand in changed):
            return None
        # Converting the target inside the call would change a copy, and lose the result.
        lines = [f"{operand.text} = {self._applied(template, operand)}" for operand in changed]
        if self.call.function != "setitem":
            rebound = {operand.text for operand in changed}
            rest = {o: self._applied(template, o) for o in self.operands if o.text not in rebound}
            lines.append(rewritten(self.call, rest))
        return "\n".join(lines)

    def caveat(self, *costs: str | None) -> str | None:
        """The costs of a fix that `converted` wrote."""
        if self.call and self.call.in_place and any(o.slot in (0, "out") for o in self.operands):
            costs += ("the original tensor is not updated",)
        if not self.operands and self.site and self.site.module_class:
            costs += (f"do it before the {self.site.module_class}",)
        return "; ".join(filter(None, costs)) or None

    def _applied(self, template: str, operand: Operand) -> str:
        if operand.is_list:
            return f"[{template.format('t')} for t in {operand.text}]"
        return template.format(atom(operand) if template.startswith("{}") else operand.text)


def atom(operand: Operand) -> str:
    return operand.text if operand.is_atom else f"({operand.text})"


def rewritten(call: Call, replacements: dict[Operand, str]) -> str:
    text = call.text
    for operand in sorted(replacements, key=lambda operand: -operand.start):
        text = text[: operand.start] + replacements[operand] + text[operand.start + len(operand.text) :]
    return text


def _culprits(
    call: Call | None, is_culprit: Callable[[Tensor], bool], spared: Container[int | str]
) -> list[Operand]:
    return [
        o for o in (call.operands if call else ()) if o.slot not in spared and any(map(is_culprit, o.tensors))
    ]


def _only_candidate(call: Call, spared: Container[int | str]) -> list[Operand]:
    """A temporary is gone by now, but it is the culprit if nothing else can be."""
    if any(operand.slot in _MAKES_ITS_OWN for operand in call.operands):
        return []
    candidates = [o for o in call.operands if o.unknown and o.slot not in spared]
    takes_list = call.function in ("cat", "concat", "stack", "hstack", "vstack")
    return candidates if len(candidates) == 1 and candidates[0].text[0] != "*" and not takes_list else []
