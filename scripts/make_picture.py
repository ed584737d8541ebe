"""Draws docs/demo.svg from what `torch-explain demo` writes to a real pseudo-terminal."""

import io
import os
import pty
import re
import sys
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

OUTPUT = Path(__file__).resolve().parents[1] / "docs/demo.svg"
WIDTH = 112


def terminal_output() -> str:
    child, terminal = pty.fork()
    if child == 0:
        environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        os.execve(
            sys.executable, [sys.executable, "-m", "torch_explain", "demo"], environment | {"TERM": "xterm"}
        )
    output = b""
    try:
        while block := os.read(terminal, 1 << 16):
            output += block
    except OSError:
        pass  # Linux ends a pty with EIO
    os.waitpid(child, 0)
    return output.decode().replace("\r", "")


def main() -> None:
    lines = terminal_output().rstrip().split("\n")
    error = next(n for n, line in enumerate(lines) if "NotImplementedError" in line)
    diagnosis = next(n for n, line in enumerate(lines) if "torch-explain[" in line)
    shortened = [lines[error][: WIDTH - 4] + " ...", f"[{diagnosis - error - 2} more lines from torch]", ""]
    console = Console(record=True, width=WIDTH, file=io.StringIO())
    console.print(Text.from_ansi("\n".join([*shortened, *lines[diagnosis:]])), soft_wrap=True)
    picture = console.export_svg(title="torch-explain demo", theme=MONOKAI, unique_id="demo")
    # The picture should not fetch fonts.
    picture = re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL)
    OUTPUT.write_text(re.sub(r"(?m)[ \t]+$", "", picture), encoding="utf-8")


if __name__ == "__main__":
    main()
