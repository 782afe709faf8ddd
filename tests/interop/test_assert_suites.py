"""mcp-assert's own example files load unchanged, and get the verdicts that mcp-assert gives them."""

import json
from pathlib import Path

import pytest

from harness import DATA, git_repository, needs_data, report

pytestmark = needs_data

SUITES = DATA / "assert-suites"
# Only these run offline. The others start servers that reach the network, and are only ever listed.
OFFLINE = ["trajectory", "filesystem", "memory", "mcp-everything-ts", "mcp-time", "mcp-git", "sqlite"]


def recorded():
    return json.loads((DATA / "assert-verdicts.json").read_text())


def test_all_80_verdicts_are_covered():
    assert sum(len(recorded()[suite]["verdicts"]) for suite in OFFLINE) == 80


@pytest.mark.parametrize("suite", OFFLINE)
def test_verdicts_are_reproduced(suite, tmp_path):
    entry = recorded()[suite]
    flags = ["--server", entry["server"]] if entry["server"] else []
    if entry["fixture"]:
        flags += ["--fixture", SUITES / entry["fixture"]]
    if suite == "mcp-git":
        flags += ["--fixture", git_repository(tmp_path / "repository")]
    result = report(
        "test",
        "--suite",
        SUITES / suite,
        *flags,
        env={"MEMORY_FILE_PATH": str(tmp_path / "memory.jsonl")},
        status=int("fail" in entry["verdicts"].values()),
    )
    assert {Path(case["file"]).name: case["status"] for case in result["cases"]} == entry["verdicts"]


def test_all_605_files_load():
    listed = [Path(case["file"]) for case in report("test", SUITES, "--list", status=0)["cases"]]
    assert len(listed) == 605
    assert set(listed) == set(SUITES.rglob("*.yaml"))
