"""`torch-explain log`"""

from __future__ import annotations

import argparse
import sys
from itertools import groupby
from typing import NamedTuple

from torch_explain import pipeline
from torch_explain.cli import output
from torch_explain.cli.inputs import Input
from torch_explain.evidence import Fetcher
from torch_explain.logs.decode import Unreadable, decode
from torch_explain.logs.scanner import LONGEST_LINE, MOST_FAILURES, Scanner, Sighting
from torch_explain.model import Report
from torch_explain.render import data, diagnosis

_MOST_RANGES = 8


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help="a log or a notebook; standard input by default"
    )
    output.add_formats(parser)
    output.add_version(parser)
    output.add_online(parser)


class _Entry(NamedTuple):
    sighting: Sighting
    file: str
    cell: int | None

    @property
    def place(self) -> str:
        return f"{self.file}, cell {self.cell}" if self.cell else f"{self.file}:{self.sighting.line}"

    @property
    def tally(self) -> str:
        count, ranks = self.sighting.count, self.sighting.ranks
        times = "once" if count == 1 else f"{count:,} times"
        where = f" on rank{'s' * (len(ranks) > 1)} {_ranges(ranks)}" if ranks else ""
        return f"seen {times}{where}, {'' if count == 1 else 'first '}at {self.place}"


class _Reporter:
    def __init__(self, options: argparse.Namespace) -> None:
        self.scanner = Scanner()
        self.waiting: list[_Entry] = []
        self.printed: dict[str, _Entry] = {}
        self._options = options
        self._version = output.chosen_version(options)
        self._fetcher = Fetcher(output.NETWORK_SECONDS) if options.online else None

    def read(self, source: Input) -> None:
        scanner = self.scanner
        scanner.restart()
        try:
            for text, cell in decode(source.blocks()):
                new = scanner.feed(text)
                if cell or (source.is_stream and not text):
                    new += scanner.flush(final=bool(cell))
                self.waiting += [_Entry(sighting, source.name, cell) for sighting in new]
                if source.is_stream:
                    self.print_waiting()
        finally:
            self.waiting += [_Entry(sighting, source.name, None) for sighting in scanner.flush()]

    def print_waiting(self) -> None:
        while self.waiting:
            entry = self.waiting.pop(0)
            report = pipeline.report_on_text(
                entry.sighting.failure, self._version, self.scanner.versions, self._fetcher
            )
            if report and report.finding.summary not in self.printed:
                self._print(report, entry)
                self.printed[report.finding.summary] = entry
        while self._fetcher and self._fetcher.problems:
            output.warn(self._fetcher.problems.pop(0))

    def _print(self, report: Report, entry: _Entry) -> None:
        sighting = entry.sighting
        record = data.diagnosis(report) | {
            "count": sighting.count,
            "ranks": sorted(sighting.ranks),
            "file": entry.file,
            "first_line": None if entry.cell else sighting.line,
            "cell": entry.cell,
        }
        output.show(self._options, diagnosis.lay_out(report, entry.tally), record, first=not self.printed)


def run(options: argparse.Namespace) -> int:
    reporter = _Reporter(options)
    sources = [Input(name) for name in options.files or ["-"]]
    unreadable = interrupted = False
    for source in sources:
        try:
            reporter.read(source)
        except BrokenPipeError:
            raise
        except (OSError, Unreadable) as error:
            output.warn(f"cannot read {source.name}: {getattr(error, 'strerror', None) or error}")
            unreadable = True
        except KeyboardInterrupt:
            # Ctrl-C is how `tail -f` ends, and the sum is still wanted.
            interrupted = True
            break
    reporter.print_waiting()
    sys.stdout.flush()
    if any(source.is_stream for source in sources):
        for summary, entry in reporter.printed.items():
            output.warn(f"{entry.tally}: {summary}")
    if reporter.scanner.has_too_many_failures:
        output.warn(f"only the first {MOST_FAILURES} distinct failures are reported")
    if reporter.scanner.has_overlong_line:
        output.warn(
            f"a line of over {LONGEST_LINE // 2:,} characters was read in pieces, so counts may be off"
        )
    if reporter.printed:
        output.warn_of_damaged_indexes()
    elif not unreadable:
        output.warn("found no error that it can explain")
    return 130 if interrupted else 2 if unreadable else 0 if reporter.printed else 1


def _ranges(ranks: set[int]) -> str:
    runs = [
        [rank for _, rank in run]
        for _, run in groupby(enumerate(sorted(ranks)), lambda pair: pair[1] - pair[0])
    ]
    texts = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    more = f" and others ({len(ranks):,} in all)" if len(texts) > _MOST_RANGES else ""
    return ", ".join(texts[:_MOST_RANGES]) + more
