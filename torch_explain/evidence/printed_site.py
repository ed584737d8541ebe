"""The call site in a traceback that is only text."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from torch_explain.evidence import syntax
from torch_explain.model import Call, CallSite

_FRAME = re.compile(
    r'File "(?P<file>[^"]{1,500})", line (?P<line>\d{1,8}), in (?P<function>\S{1,200})'
    r"|Cell (?P<cell>In ?\[\d{1,8}\]), line \d{1,8}"
    r"|File (?P<ipython>[^\s\"]{1,500}):\d{1,8}, in (?P<method>[\w.<>]{1,200})"
)
_ARROW = re.compile(r"-{0,9}> ?(\d{1,8}) (.*)")
_CARETS = re.compile(r"\s*([~^]+)(?: <--- HERE)?\s*")
_THIN_WRAPPERS = ("functional.py", "_tensor.py", "_ops.py", "_jit_internal.py")
_NAMESPACES = ("torch", "F", "nn", "self", "functional")


class _PrintedFrame(NamedTuple):
    file: str
    line: int
    function: str
    statement: str
    marked: str | None  # the part above the carets

    @property
    def in_torch(self) -> bool:
        return "-packages/torch/" in self.file.replace("\\", "/")

    @property
    def in_library(self) -> bool:
        return bool(re.search(r"-packages[/\\]|[/\\][Ll]ib[/\\]python|^<frozen|^<eval_with", self.file))


def read(before: str) -> CallSite | None:
    """`before` is the text up to the error's message."""
    frames = _frames(before.rpartition("(most recent call last)")[2].split("\n")[:-1])
    outside_torch = [n for n, frame in enumerate(frames) if not frame.in_torch]
    own = [n for n in outside_torch if not frames[n].in_library]
    if not outside_torch:
        return None
    position = (own or outside_torch)[-1]
    user, below = frames[position], frames[position + 1 :]
    calls_module = any(frame.function.endswith("_call_impl") for frame in below[:1])
    call, inner_call = _call(user), _call(below[-1]) if below else None
    if call and calls_module:
        call = call._replace(function=inner_call and inner_call.function)
    elif call:
        call = call._replace(
            direct=all(frame.in_torch and frame.file.endswith(_THIN_WRAPPERS) for frame in below)
        )
    inner_frames = tuple((frame.file, frame.function) for frame in below)
    return CallSite(
        user.file,
        user.line,
        user.statement,
        call,
        inner_call,
        inner_frames,
        in_forward=user.function == "forward",
        calls_module=calls_module,
    )


def _frames(lines: list[str]) -> list[_PrintedFrame]:
    starts = [(n, match) for n, line in enumerate(lines) if (match := _FRAME.match(line.strip()))]
    frames = []
    for (start, match), (end, _) in zip(starts, [*starts[1:], (len(lines), None)], strict=False):
        body = lines[start + 1 : end]
        if end == len(lines) and any(re.match(r"[\w.]+(?:Error|Exception)\b", line) for line in body):
            return []  # this traceback ended with an error of its own
        if match["file"]:
            frames.append(_python_frame(match, body))
        elif arrow := next(filter(None, (_ARROW.match(line.strip()) for line in body)), None):
            function = (match["method"] or "").rpartition(".")[2]
            file = match["cell"] or match["ipython"]
            frames.append(_PrintedFrame(file, int(arrow[1]), function, arrow[2].strip(), None))
    return frames


def _python_frame(match: re.Match[str], body: list[str]) -> _PrintedFrame:
    # TorchScript prints several lines, and marks the failing one.
    at = max(next((n - 1 for n, line in enumerate(body) if line.endswith("<--- HERE")), 0), 0)
    source, following = [*body[at : at + 2], "", ""][:2]
    carets = _CARETS.fullmatch(following)
    marked = source[carets.start(1) : carets.end(1)] if carets else None
    return _PrintedFrame(match["file"], int(match["line"]), match["function"], source.strip(), marked)


def _call(frame: _PrintedFrame) -> Call | None:
    text = (
        frame.marked if frame.marked and frame.marked in frame.statement else _only_operation(frame.statement)
    )
    expression = syntax.parse(text) if text else None
    if expression is None:
        return None
    call = expression.call
    receiver = call.operands[0].text if syntax.has_receiver(expression) else ""
    is_namespace = receiver in _NAMESPACES or (receiver.startswith("torch.") and "(" not in receiver)
    return syntax.without_receiver(call) if is_namespace else call


def _only_operation(statement: str) -> str | None:
    """Without carets, the failing expression is certain only in a line that does one thing."""
    tree = syntax.parse_statement(statement)
    kinds = (ast.Call, ast.BinOp, ast.AugAssign, ast.Subscript, ast.Compare)
    found = [node for node in ast.walk(tree) if isinstance(node, kinds)] if tree else []
    return ast.unparse(found[0]) if len(found) == 1 else None
