"""`fuzz` repeats from its seed, shrinks, and leaves ways to show each finding again."""

import shlex
from pathlib import Path

import pytest

from harness import brief, findings, mcprove, report, zoo

# Entry, tool and rule.
FAULTS = [
    ("crash-empty-string", "count_words", "crash"),
    ("crash-unicode", "format_citation", "crash"),
    ("crash-boundary", "search_books", "crash"),
    ("accepts-invalid", "count_words", "accepts-invalid"),
    ("sql-injection", "search_books", "sql-injection"),
    ("shell-injection", "check_spelling", "shell-injection"),
    ("path-traversal", "read_excerpt", "path-traversal"),
    ("ssrf", "preview_link", "request-forgery"),
]


def fuzz(entry, tool, *flags, seed=7):
    return report("fuzz", "--seed", seed, "--runs", "100", "--tool", tool, *flags, *zoo(entry))


def crash(result):
    return next(finding for finding in result["findings"] if finding["rule"] == "crash")


def test_same_seed_gives_same_findings():
    def outcome():
        result = fuzz("crash-unicode", "format_citation")
        return result["seed"], [(it["fingerprint"], it["count"], it.get("calls")) for it in result["findings"]]

    first = outcome()
    assert first[0] == 7 and first[1]
    assert outcome() == first


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_failure_is_shrunk(seed):
    (call,) = crash(fuzz("crash-unicode", "format_citation", seed=seed))["calls"]
    values = [item for value in call["arguments"].values() for item in (value if isinstance(value, list) else [value])]
    (culprit,) = [value for value in values if not str(value).isascii()]
    assert len(culprit) == 1, call


def test_reproduce_line_repeats_the_crash():
    program, *args = shlex.split(crash(fuzz("crash-boundary", "search_books"))["reproduce"])
    assert program == "mcprove"
    assert "exit status 1" in mcprove(*args, status=1).stderr
    mcprove(*args[:-1], "clean-legacy-stdio")


@pytest.mark.parametrize(("entry", "tool", "rule"), FAULTS)
def test_emitted_tests_fail_until_the_fix(entry, tool, rule):
    found = findings(fuzz(entry, tool, "--emit-tests", "found"), "error", "warning")
    assert rule in [finding["rule"] for finding in found], brief(found)
    assert list(Path("found").glob(f"{tool}-{rule}-*.yaml"))

    assert {case["status"] for case in report("test", "found", status=1)["cases"]} == {"fail"}
    assert {case["status"] for case in report("test", "found", *zoo("clean-legacy-stdio"))["cases"]} == {"pass"}


def test_correct_server_survives():
    result = report("fuzz", "--seed", "7", "--runs", "100", *zoo("clean-legacy-stdio"), status=0)
    assert brief(findings(result, "error", "warning")) == []
