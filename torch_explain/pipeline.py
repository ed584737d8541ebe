"""Joins the stages: recognize, evidence, diagnose, render."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from torch_explain.diagnose import diagnose
from torch_explain.evidence import Evidence, Fetcher, Subject
from torch_explain.model import Failure, Path, Report
from torch_explain.recognize import recognize
from torch_explain.recognize.exceptions import Occurrence, occurrences
from torch_explain.render import diagnosis
from torch_explain.render.lines import Line, plain
from torch_explain.versions import TorchVersion

if TYPE_CHECKING:
    from torch_explain.logs.versions import LoggedVersions

_MOST_AT_ONCE = 5
# With the time that the work around a download takes, a hook waits under two seconds.
_HOOK_NETWORK_SECONDS = 1.8
_SUPERSEDED = "this explains an earlier error above; another occurred while it was being handled"


class _Displayed:
    def _lines(self) -> list[Line]:
        raise NotImplementedError

    def __str__(self) -> str:
        return plain(self._lines())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from torch_explain.render.html import html

        return html(self._lines())


class Diagnosis(_Displayed):
    """Why torch failed, and what to do. It holds no tensor, frame or exception."""

    def __init__(self, report: Report) -> None:
        self._report = report

    def to_dict(self) -> dict[str, Any]:
        from torch_explain.render import data

        return data.diagnosis(self._report)

    def _lines(self) -> list[Line]:
        return diagnosis.lay_out(self._report)


class Route(_Displayed):
    """The way that a call would take through the dispatcher. It is no promise that the call works."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def to_dict(self) -> dict[str, Any]:
        from torch_explain.render import data

        return data.route(self._path)

    def _lines(self) -> list[Line]:
        from torch_explain.render import route

        return route.lay_out(self._path)


def explain(error: BaseException | str, *, torch_version: str | None = None) -> Diagnosis | None:
    """Diagnoses the first failure in an exception or a text, or returns None. Never uses the network."""
    version = None if torch_version is None else TorchVersion.parse(str(torch_version))
    if isinstance(error, str):
        from torch_explain.logs.scanner import Scanner

        scanner = Scanner()
        sightings = [*scanner.feed(error), *scanner.flush()]
        reports = (report_on_text(sighting.failure, version, sighting.versions) for sighting in sightings)
        report = next(filter(None, reports), None)
    elif isinstance(error, BaseException):
        subject = Subject.running()
        if version and (subject.version is None or version.ref != subject.version.ref):
            subject = Subject.named(version, "argument")
        found = occurrences(error, skip_explained=False) or _in_own_text(error)
        report = next(iter(_reports(found, subject, None)), None)
    else:
        raise TypeError(f"explain() takes an exception or a str, not {type(error).__name__}")
    return report and Diagnosis(report)


def route(operator: object, /, *args: Any, **kwargs: Any) -> Route:
    """Shows the way that this call would take in the current thread, without making it."""
    import torch  # noqa: F401

    from torch_explain.evidence.route import trace

    return Route(trace(operator, args, kwargs, Evidence(Subject.running())))


def lines_for_hook(found: list[Occurrence], *, online: bool) -> list[Line]:
    fetcher = Fetcher(_HOOK_NETWORK_SECONDS) if online else None
    lines: list[Line] = []
    for report in _reports(found, Subject.running(), fetcher):
        lines += [[], *diagnosis.lay_out(report)]
    return lines


def report_on_text(
    failure: Failure, version: TorchVersion | None, logged: LoggedVersions, fetcher: Fetcher | None = None
) -> Report | None:
    subject = (
        Subject.named(version, "argument") if version else Subject.from_text(logged.torch, logged.commits)
    )
    return _report(failure, Evidence(subject, failure, fetcher=fetcher, logged_versions=logged.packages))


def _reports(found: list[Occurrence], subject: Subject, fetcher: Fetcher | None) -> Iterable[Report]:
    """One root cause may show in several wordings along a chain."""
    seen = set()
    for failure, tracebacks, superseded in found:
        report = _report(failure, Evidence(subject, failure, tracebacks, fetcher))
        if report and report.finding.summary not in seen:
            seen.add(report.finding.summary)
            notes = (_SUPERSEDED, *report.finding.notes) if superseded else report.finding.notes
            yield report._replace(finding=report.finding._replace(notes=notes))
        if len(seen) == _MOST_AT_ONCE:
            return


def _report(failure: Failure, evidence: Evidence) -> Report | None:
    finding = diagnose(failure, evidence)
    version = evidence.version and evidence.version.text
    return finding and Report(finding, evidence.site, version, evidence.subject.source)


def _in_own_text(error: BaseException) -> list[Occurrence]:
    """A hook never runs an exception's own __str__, but a caller of explain() asks for just that."""
    try:
        message = f"{type(error).__name__}: {error}" if "__str__" in vars(type(error)) else ""
    except Exception:
        return []
    return [Occurrence(failure, (None, error.__traceback__), False) for failure in recognize(message)]
