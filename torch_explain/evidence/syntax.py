"""Takes a failing expression apart. Nothing here evaluates it."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from torch_explain.model import Call, Operand

_LONGEST = 2000
_OPERATORS = {
    "Add": "add", "Sub": "sub", "Mult": "mul", "Div": "div", "FloorDiv": "floor_divide", "Mod": "remainder",
    "Pow": "pow", "MatMult": "matmul", "BitAnd": "bitwise_and", "BitOr": "bitwise_or", "BitXor": "bitwise_xor",
    "LShift": "bitwise_left_shift", "RShift": "bitwise_right_shift", "Invert": "bitwise_not", "USub": "neg",
    "Eq": "eq", "NotEq": "ne", "Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge",
}  # fmt: skip
_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript)
_SETTINGS = ("dim", "axis", "keepdim", "dtype", "device", "layout", "memory_format", "eps", "training")


class Expression(NamedTuple):
    call: Call
    nodes: tuple[ast.expr, ...]  # one for each operand
    callee: ast.expr | None


def parse_statement(text: str) -> ast.Module | None:
    """Also takes the header of a compound statement."""
    if len(text) > _LONGEST:
        return None
    for candidate in (text, f"{text}\n pass", f"({text})"):
        try:
            # Parsing repeats any warning about the user's source, such as a bad escape.
            if "\\" in candidate:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    return ast.parse(candidate)
            return ast.parse(candidate)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
    return None


@lru_cache(maxsize=64)
def parse(text: str, *, stores: bool = False) -> Expression | None:
    """`stores` says that a subscript is being assigned to."""
    tree = parse_statement(text)
    if tree is None or len(tree.body) != 1:
        return None
    statement = tree.body[0]
    node = statement.value if isinstance(statement, ast.Expr) else statement
    if "\n" in text or node.col_offset:
        flat = ast.unparse(node)
        return parse(flat, stores=stores) if "\n" not in flat and flat != text else None

    callee, in_place = None, stores
    slots: list[tuple[int | str, ast.expr]]
    if isinstance(node, ast.Call):
        callee = node.func
        function = callee.attr if isinstance(callee, ast.Attribute) else getattr(callee, "id", None)
        receiver = [callee.value] if isinstance(callee, ast.Attribute) else []
        slots = [*enumerate([*receiver, *node.args]), *((k.arg or "**", k.value) for k in node.keywords)]
        mutates = any(k.arg in ("out", "inplace") and _is_set(k.value) for k in node.keywords)
        in_place = mutates or (function or "").endswith("_")
    elif isinstance(node, ast.Subscript):
        function, slots = "setitem" if stores else "getitem", [(0, node.value), ("index", node.slice)]
    elif isinstance(node, ast.Attribute):
        function, slots = node.attr, [(0, node.value)]
    elif parts := _operator_parts(node):
        function, slots = _OPERATORS.get(type(parts[0]).__name__), list(enumerate(parts[1]))
        in_place = isinstance(node, ast.AugAssign)
    else:
        return None
    members = [(slot, member) for slot, argument in slots for member in _members(argument, slot)]
    operands = tuple(_operand(text, slot, member) for slot, member in members)
    call = Call(text, function, operands, segment(text, callee) if callee else None, in_place)
    return Expression(call, tuple(member for _, member in members), callee)


def has_receiver(expression: Expression) -> bool:
    return isinstance(expression.callee, ast.Attribute)


def without_receiver(call: Call) -> Call:
    """For `F.gelu(x)`, where what stands before the dot is no argument."""
    operands = tuple(
        operand._replace(slot=operand.slot - 1) if isinstance(operand.slot, int) else operand
        for operand in call.operands
        if operand.slot != 0
    )
    return call._replace(operands=operands)


def segment(text: str, node: ast.expr | ast.stmt) -> str:
    return text.encode()[node.col_offset : node.end_col_offset].decode()


def _operator_parts(node: ast.AST) -> tuple[ast.AST, list[ast.expr]] | None:
    if isinstance(node, ast.BinOp):
        return node.op, [node.left, node.right]
    if isinstance(node, ast.AugAssign):
        return node.op, [node.target, node.value]
    if isinstance(node, ast.UnaryOp):
        return node.op, [node.operand]
    if isinstance(node, ast.Compare) and len(node.ops) == 1:
        return node.ops[0], [node.left, *node.comparators]
    return None


def _is_set(node: ast.expr) -> bool:
    return not isinstance(node, ast.Constant) or bool(node.value)


def _members(node: ast.expr, slot: int | str) -> Iterator[ast.expr]:
    if isinstance(node, (ast.List, ast.Tuple)) and slot != "index" and not _is_literal(node):
        yield from node.elts
    else:
        yield node


def _is_literal(node: ast.expr) -> bool:
    return not any(isinstance(part, (ast.Name, ast.Starred)) for part in ast.walk(node))


def _operand(text: str, slot: int | str, node: ast.expr) -> Operand:
    start = len(text.encode()[: node.col_offset].decode())
    may_be_tensor = not _is_literal(node) and slot not in (*_SETTINGS, "index")
    return Operand(segment(text, node), start, slot, isinstance(node, _ATOMS), may_be_tensor)
