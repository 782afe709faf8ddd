"""Makes items of a suite's YAML tests, and of the findings of `check`."""

from __future__ import annotations

import os
from collections import Counter
from typing import TYPE_CHECKING, Any, Iterator

import pytest

from .._bridge import request_once
from .._errors import McproveError, NotRunError
from .._options import CheckOptions, Pathish, SuiteOptions, for_engine
from .._results import Case, Finding, Report
from ._reviews import reviews_of
from ._workers import once_for_all_workers

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Suite:
    """A file or a folder of YAML tests. A server that is given replaces theirs."""

    def __init__(self, suite: Pathish, server: str | None = None, /, **options: Unpack[SuiteOptions]) -> None:
        self.params = {**for_engine(server, options), "suite": os.fspath(suite)}


class Check:
    """Runs `check` while tests are collected. An error fails; a warning is an expected failure, unless `strict`."""

    def __init__(self, server: str | None = None, /, **options: Unpack[CheckOptions]) -> None:
        self.params = for_engine(server, options)


class _Group(pytest.Collector):
    def __init__(self, *, params: dict[str, Any], **node: Any) -> None:
        super().__init__(**node)
        self.params = params
        self._names: Counter[str] = Counter()

    def reportinfo(self) -> tuple[str, int, str]:
        """pytest 6 sorts a module's collectors by this."""
        return self.nodeid, 0, self.name

    def distinct(self, name: str) -> str:
        self._names[name] += 1
        return name if self._names[name] == 1 else f"{name} ({self._names[name]})"

    def report_of(self, method: str, params: dict[str, Any]) -> Report:
        try:
            return Report(once_for_all_workers(self.config, self.nodeid, lambda: request_once(method, params)))
        except McproveError as error:
            raise self.CollectError(str(error)) from None


class SuiteGroup(_Group):
    def collect(self) -> Iterator[pytest.Item]:
        cases = self.report_of("test", {**self.params, "list": True}).cases
        if not cases:
            raise self.CollectError(f"{self.params['suite']} has no tests")
        for place, case in enumerate(cases, 1):
            params = {**self.params, "shard": f"{place}/{len(cases)}"}
            yield _YamlTest.from_parent(self, name=self.distinct(case.name), params=params, case=case)


class CheckGroup(_Group):
    def collect(self) -> Iterator[pytest.Item]:
        report = self.report_of("check", self.params)
        findings = [finding for finding in report.findings if finding.severity != "info"]
        counted = [finding for finding in findings if finding.severity == "error" or report.json["strict"]]
        for finding in findings:
            name = self.distinct(f"{finding.rule}[{finding.subject}]" if finding.subject else finding.rule)
            yield _FindingItem.from_parent(self, name=name, finding=finding, fails=finding in counted)
        # For a pass, or a failure that no finding explains.
        if not counted:
            yield _Verdict.from_parent(self, name="verdict", report=report)


class _Item(pytest.Item):
    def _file(self) -> str:
        # pytest 6 has no `path`.
        return str(getattr(self, "path", None) or self.fspath)

    def reportinfo(self) -> tuple[os.PathLike[str] | str, int | None, str]:
        return self._file(), 0, self.name


class _YamlTest(_Item):
    def __init__(self, *, params: dict[str, Any], case: Case, **node: Any) -> None:
        super().__init__(**node)
        self.params, self.case = params, case

    def runtest(self) -> None:
        report = Report(request_once("test", self.params))
        if reviews := reviews_of(self.config):
            reviews.add(report)
        # With several models there is a case for each.
        for case in report.cases:
            if case.status == "fail":
                pytest.fail(f"{case.text}\n\n{report.log}", pytrace=False)
        for case in report.cases:
            if case.status == "skip" and "evals" in report.json:
                raise NotRunError(case.text)
            if case.status == "skip":
                pytest.skip(case.note or "skipped")
        if not report.passed:
            pytest.fail(str(report), pytrace=False)

    def reportinfo(self) -> tuple[os.PathLike[str] | str, int | None, str]:
        return self.case.file or self._file(), (self.case.line or 1) - 1, self.name


class _FindingItem(_Item):
    def __init__(self, *, finding: Finding, fails: bool, **node: Any) -> None:
        super().__init__(**node)
        self.finding, self.fails = finding, fails

    def runtest(self) -> None:
        if self.fails:
            pytest.fail(self.finding.text, pytrace=False)
        pytest.xfail(self.finding.message)


class _Verdict(_Item):
    def __init__(self, *, report: Report, **node: Any) -> None:
        super().__init__(**node)
        self.report = report

    def runtest(self) -> None:
        if not self.report.passed:
            pytest.fail(str(self.report), pytrace=False)
