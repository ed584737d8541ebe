"""A bitwise operator met floats. Mostly no cast is right: they are masks, or parentheses are missing."""

from __future__ import annotations

import ast

from torch_explain.diagnose.blame import PLACEHOLDER, Blame, atom
from torch_explain.evidence import syntax
from torch_explain.model import Fix


def advice(label: str, blame: Blame) -> Fix:
    if label.startswith("bitwise_not"):
        return Fix("compare it, if it is a mask of zeros and ones", _not_mask(blame))
    return _binary(blame)


def _binary(blame: Blame) -> Fix:
    site = blame.site
    tree = syntax.parse_statement(site.statement) if site else None
    for node in ast.walk(tree) if tree else ():
        if (
            site
            and isinstance(node, ast.Compare)
            and node.end_lineno == 1
            and (code := _regrouped(site.statement, node))
        ):
            return Fix("& and | bind tighter than a comparison, so put each comparison in parentheses", code)
    call = blame.call
    if call and call.function == "bitwise_xor" and not call.callee and call.operands[1].text[0].isdigit():
        return Fix(
            "^ is exclusive or; a power is **",
            "{} ** {}".format(*(atom(o) if o.slot == 0 else o.text for o in call.operands)),
        )
    if call and blame.operands:
        if all(operand.tensors or operand.unknown for operand in call.operands):
            text = "it needs masks or integers; if these are masks, compare them"
            return Fix(text, blame.converted("({} != 0)"), blame.caveat())
        return Fix("it needs integers", blame.converted("{}.long()"), blame.caveat("drops any fraction"))
    code = f"({PLACEHOLDER} > 0) & ({PLACEHOLDER} < 1)"
    return Fix("& and | bind tighter than a comparison, so check that each one is in parentheses", code)


def _regrouped(statement: str, comparison: ast.Compare) -> str | None:
    """Splits at each & and | that is outside all brackets."""
    parts, depth, start = [], 0, 0
    text = syntax.segment(statement, comparison)
    if "'" in text or '"' in text:
        text = ast.unparse(comparison)
    for position, char in enumerate(text):
        depth += (char in "([{") - (char in ")]}")
        if char in "&|^" and depth == 0:
            parts += [text[start:position].strip(), char]
            start = position + 1
    parts.append(text[start:].strip())
    trees = [syntax.parse_statement(part) for part in parts[::2]]
    if len(parts) == 1 or not all(trees):
        return None
    return " ".join(f"({part})" if _compares(part) else part for part in parts)


def _compares(text: str) -> bool:
    expression = syntax.parse(text)
    return expression is not None and expression.call.function in ("eq", "ne", "lt", "le", "gt", "ge")


def _not_mask(blame: Blame) -> str:
    return f"{blame.operands[0].text if blame.operands and blame.operands[0].is_atom else PLACEHOLDER} == 0"
