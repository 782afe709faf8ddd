"""`check` learns by experiment what a parameter reaches, and aims its payloads there."""

import json
import sys
from pathlib import Path

import pytest

from harness import LEGACY, SERVERS, brief, findings, report
from sandbox_harness import needs_sandbox

pytestmark = needs_sandbox


def check(*tools, naming=()):
    """The errors and warnings about injection and paths."""
    Path("data/birds").mkdir(parents=True)
    Path("data/birds/wren.md").write_text("Wrens are small.")
    Path("data/owls.md").write_text("Owls hunt at night.")
    flags = ["--gates", "security", "--budget", "10m", "--protocol", LEGACY, "--save-transcript", "run.jsonl"]
    server = [sys.executable, SERVERS / "sinks.py", *tools, *naming, Path("data").resolve()]
    found = findings(report("check", *flags, "--", *server), "error", "warning")
    return [it for it in found if it["rule"].endswith(("injection", "traversal"))]


def kinds(found):
    return {(it["severity"], it["rule"], it["subject"]) for it in found}


def test_text_that_is_only_echoed_costs_six_calls():
    assert check("repeat") == []
    events = map(json.loads, Path("run.jsonl").read_text().splitlines())
    assert sum(event.get("probe") == "injection" for event in events) == 6


@pytest.mark.parametrize("tool", ["page", "shelf"])
def test_a_key_that_names_a_file_or_folder_gets_hostile_paths(tool):
    assert kinds(check(tool)) == {("error", "path-traversal", tool)}


def test_tools_that_confine_get_no_alarm():
    assert brief(check("safe_page", "safe_shelf", "safe_file", "safe_launch", naming=["--root"])) == []


def test_a_tool_that_never_confines_is_not_escaping():
    assert brief(check("any_file", "copy_file", naming=["--logs"])) == []


@pytest.mark.parametrize(("others", "naming", "fence"), [(["safe_file"], [], "safe_file"), ([], ["--root"], "--root")])
def test_a_tool_that_ignores_the_servers_folder_is_escaping(others, naming, fence):
    (found,) = check("any_file", *others, naming=naming)
    assert kinds([found]) == {("warning", "path-traversal", "any_file")}
    assert fence in found["message"]


def test_a_name_pasted_into_sql_is_found():
    assert kinds(check("columns")) == {("error", "sql-injection", "columns")}


def test_a_line_break_and_a_redirection_get_past_an_allow_list():
    assert kinds(check("launch")) >= {("error", "shell-injection", "launch"), ("error", "path-traversal", "launch")}
