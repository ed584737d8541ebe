"""Reads a traceback's frames, and leaves them as they were."""

from __future__ import annotations

import ast
import linecache
import os
import sys
from functools import lru_cache
from inspect import CO_OPTIMIZED
from itertools import islice
from types import CodeType, FrameType, TracebackType
from typing import NamedTuple

from torch_explain.evidence import syntax

_LONGEST_STATEMENT = 30
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_THIS_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Frame(NamedTuple):
    frame: FrameType
    instruction: int
    line: int

    @property
    def file(self) -> str:
        return self.frame.f_code.co_filename

    @property
    def function(self) -> str:
        return self.frame.f_code.co_name

    @property
    def in_torch(self) -> bool:
        name = dict.get(self.frame.f_globals, "__name__")
        return type(name) is str and name.partition(".")[0] == "torch"

    @property
    def raises(self) -> bool:
        """Whether the error comes from a `raise` here, and not from something that the line called."""
        return _opname(self.frame.f_code, self.instruction) in ("RAISE_VARARGS", "RERAISE")

    def variables(self) -> dict[str, object]:
        frame = self.frame
        if not frame.f_code.co_flags & CO_OPTIMIZED:
            return frame.f_locals if type(frame.f_locals) is dict else {}
        if sys.version_info < (3, 13) and frame.f_trace is not None and _is_running(frame):
            return {}  # a debugger writes the snapshot back, so it could not be emptied below
        snapshot = frame.f_locals
        copy = dict(snapshot)
        # Before 3.13 the frame keeps this snapshot, which would keep its tensors alive past `del`.
        # A caller of locals() shares it, and theirs stays as it is.
        if type(snapshot) is dict and frame.f_trace is None and sys.getrefcount(snapshot) <= 3:
            code = frame.f_code
            for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
                snapshot.pop(name, None)
        return copy

    def statement(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def expression(self) -> syntax.Expression | None:
        return _expression(self.frame.f_code, self.instruction, self.line, self.file, self.statement())


def walk(traceback: TracebackType | None) -> list[Frame]:
    frames = []
    while traceback is not None:
        frames.append(Frame(traceback.tb_frame, traceback.tb_lasti, traceback.tb_lineno or 0))
        traceback = traceback.tb_next
    return frames


def _is_running(frame: FrameType) -> bool:
    caller: FrameType | None = sys._getframe()
    while caller is not None and caller is not frame:
        caller = caller.f_back
    return caller is frame


def is_library(file: str) -> bool:
    installed = "site-packages" in file or "dist-packages" in file
    return installed or file.startswith((_STANDARD_LIBRARY, _THIS_PACKAGE, "<frozen ", "<eval_with_key>"))


def shown_file(file: str) -> str:
    """A notebook cell by its number, and a file under the current folder by its relative path."""
    shell = getattr(sys.modules.get("IPython.core.interactiveshell"), "InteractiveShell", None)
    cells = getattr(getattr(getattr(shell, "_instance", None), "compile", None), "_filename_map", {})
    if file in cells:
        return f"In[{cells[file]}]"
    try:
        return file.removeprefix(os.getcwd().rstrip(os.sep) + os.sep)
    except OSError:
        return file


def _opname(code: CodeType, instruction: int) -> str:
    import opcode

    return opcode.opname[code.co_code[instruction]] if 0 <= instruction < len(code.co_code) else ""


@lru_cache(maxsize=64)
def _expression(
    code: CodeType, instruction: int, line: int, file: str, _text: str
) -> syntax.Expression | None:
    """Equal code objects may come from different files, so the file and its text are part of the key."""
    lines = linecache.getlines(file)
    if sys.version_info >= (3, 11):
        text = _text_by_columns(code, instruction, lines)
    else:
        text = _text_by_counting(code, instruction, line, lines)
    expression = text and syntax.parse(text, stores=_opname(code, instruction).startswith("STORE_S"))
    if not expression:
        return None
    # The file may have been edited since the program started.
    compiled = {*code.co_names, *code.co_varnames, *code.co_freevars, *code.co_cellvars}
    simple = [node for node in (*expression.nodes, expression.callee) if node is not None]
    names = (getattr(node, "id", None) or getattr(node, "attr", None) for node in simple)
    return expression if all(name is None or name in compiled for name in names) else None


if sys.version_info >= (3, 11):

    def _text_by_columns(code: CodeType, instruction: int, lines: list[str]) -> str | None:
        first, last, start, end = next(islice(code.co_positions(), max(instruction, 0) // 2, None))
        if (
            first is None
            or last is None
            or start is None
            or end is None
            or not 0 < first <= last <= len(lines)
        ):
            return None
        # Columns count UTF-8 bytes.
        chosen = [line.encode("utf-8", "replace") for line in lines[first - 1 : last]]
        chosen[-1] = chosen[-1][:end]
        chosen[0] = chosen[0][start:]
        return b"".join(chosen).decode("utf-8", "replace")


_NODE_OF_INSTRUCTION = {
    "CALL_": ast.Call,
    "BINARY_SUBSCR": ast.Subscript,
    "BINARY_": ast.BinOp,
    "INPLACE_": ast.AugAssign,
    "UNARY_": ast.UnaryOp,
    "COMPARE_": ast.Compare,
}


def _node_type(opname: str) -> type[ast.expr | ast.stmt] | None:
    return next((node for prefix, node in _NODE_OF_INSTRUCTION.items() if opname.startswith(prefix)), None)


def _text_by_counting(code: CodeType, instruction: int, line: int, lines: list[str]) -> str | None:
    """Python 3.10 records no columns: a line's third call instruction is its third call to finish."""
    kind = _node_type(_opname(code, instruction))
    ends = range(line, min(line + _LONGEST_STATEMENT, len(lines) + 1))
    texts = ("".join(lines[line - 1 : end]).strip() for end in ends)
    text, tree = next(((text, tree) for text in texts if (tree := syntax.parse_statement(text))), ("", None))
    if kind is None or tree is None:
        return None
    offsets = [
        offset
        for start, end, number in code.co_lines()
        for offset in range(start, end, 2)
        if number == line and _node_type(_opname(code, offset)) is kind
    ]
    nodes = sorted(
        (node for node in ast.walk(tree) if isinstance(node, kind) and node.lineno == 1),
        key=lambda node: (node.end_lineno, node.end_col_offset, -node.col_offset),
    )
    # A conditional expression is not evaluated in the order in which it is written.
    if len(nodes) != len(offsets) or (len(nodes) > 1 and " if " in text):
        return None
    node = nodes[offsets.index(instruction)]
    return syntax.segment(text, node) if node.end_lineno == 1 and text[0] != "(" else ast.unparse(node)
