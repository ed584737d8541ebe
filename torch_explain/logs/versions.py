"""The package versions that a text states."""

from __future__ import annotations

import re

from torch_explain.logs.clean import clean
from torch_explain.versions import TorchVersion

_MENTION = re.compile(r"""orch[\w.]{0,13}[ =:'",-]{1,60}(?:[Vv]ersion[ :=]{1,9})?v?\d{1,2}\.\d""", re.ASCII)
_VERSION = r"v?(?P<version>\d{1,2}\.\d[\w.+]{0,60})"
# The surest kind of statement comes first. A requirement, as in "x requires torch==2.5", is none of them.
_STATEMENTS = tuple(
    re.compile(pattern + _VERSION, re.ASCII | re.IGNORECASE)
    for pattern in (
        r"""\b(?:py)?(?P<name>torch(?:vision|audio)?)(?:[ _]version|\.__version__)[ :='",]{1,9}""",
        r"^\s{0,9}(?:\[pip3?\] |\[conda\] )?(?:py)?(?P<name>torch(?:vision|audio)?)(?:==|:? {1,60})",
        r"Successfully installed (?:\S{1,99} ){0,300}?(?P<name>torch)-",
        r"\b(?:using|have|with|on|running) (?:py)?(?P<name>torch)[ =]{1,2}",
    )
)


class LoggedVersions:
    def __init__(self) -> None:
        self.commits: list[str] = []
        self._found: dict[str, tuple[int, str]] = {}

    @property
    def torch(self) -> TorchVersion | None:
        return TorchVersion.parse(self._found["torch"][1]) if "torch" in self._found else None

    @property
    def others(self) -> dict[str, str]:
        return {name: version for name, (_, version) in self._found.items()}

    def read(self, text: str, start: int, end: int) -> None:
        while mention := _MENTION.search(text, start, end):
            first = max(
                text.rfind("\n", max(mention.start() - 4000, 0), mention.start()) + 1, mention.start() - 4000
            )
            last = text.find("\n", mention.end(), mention.end() + 4000)
            start = last if last >= 0 else mention.end() + 4000
            for line in clean(text[first:start]):
                self._read_line(line)

    def read_commit(self, message: str) -> None:
        if found := re.search(r"commit\s+hash\s+([0-9a-f]{40})\b", message[:2000]):
            self.commits.append(found[1])

    def _read_line(self, line: str) -> None:
        for doubt, statement in enumerate(_STATEMENTS):
            for match in statement.finditer(line):
                name, version = match["name"].lower(), match["version"].rstrip(".")
                try:
                    TorchVersion.parse(version)
                except ValueError:
                    continue
                if doubt <= self._found.get(name, (doubt, ""))[0]:
                    self._found[name] = (doubt, version)
