"""Shows the traffic behind a failure, and ends the run with the rules' findings and the coverage of tools."""

from __future__ import annotations

import contextlib
from typing import Any, Generator

import pytest

from .._bridge import Bridge, Json
from .._connection import open_bridges
from .._errors import McproveError
from .._results import Report

PLUGIN_NAME = "mcprove-reviews"


class Reviews:
    """A plugin. Its notes travel on each test's report, so that they also get here from a worker."""

    def __init__(self) -> None:
        self._logs: list[str] = []
        self._reports: list[Report] = []
        self._findings: dict[str, str] = {}
        self._covered: set[str] = set()
        self._uncovered: set[str] = set()

    def review(self, bridge: Bridge) -> None:
        with contextlib.suppress(McproveError):
            self._logs.append(bridge.request("log"))
            self.add(Report(bridge.request("report")))

    def add(self, report: Report) -> None:
        self._reports.append(report)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        outcome: pytest.TestReport = (yield).get_result()
        logs, reports, self._logs, self._reports = self._logs, self._reports, [], []
        if outcome.failed:
            with contextlib.suppress(McproveError):
                logs += [bridge.request("log") for bridge in open_bridges()]
            outcome.sections += [("MCP traffic", log) for log in logs]
        counted = [finding.text for report in reports if report.json["strict"] for finding in report.findings]
        if counted and outcome.passed:
            outcome.outcome, outcome.longrepr = "failed", "\n\n".join(counted)
        if reports:
            outcome.__dict__["mcprove"] = [_note_of(report) for report in reports]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for note in getattr(report, "mcprove", []):
            self._findings.update(note["findings"])
            self._covered.update(note["covered"])
            self._uncovered.update(note["uncovered"])

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        missing = sorted(self._uncovered - self._covered)
        total = len(self._covered) + len(missing)
        if not total and not self._findings:
            return
        terminalreporter.section("mcprove")
        for text in self._findings.values():
            terminalreporter.write_line(f"{text}\n")
        if total:
            rest = f"; not {', '.join(map(_printable, missing))}" if missing else ""
            terminalreporter.write_line(f"The tests called {len(self._covered)} of {total} tools{rest}")


def _printable(name: str) -> str:
    return name if name.isprintable() else ascii(name)


def _note_of(report: Report) -> Json:
    tools = (report.coverage or {}).get("tools", {"covered": [], "uncovered": []})
    return {**tools, "findings": {finding.fingerprint: finding.text for finding in report.findings}}


def reviews_of(config: pytest.Config) -> Reviews | None:
    reviews: Reviews | None = config.pluginmanager.get_plugin(PLUGIN_NAME)
    return reviews
