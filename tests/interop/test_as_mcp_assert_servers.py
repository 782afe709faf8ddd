"""`mcprove as mcp-assert`: the commands that take a server and no suite."""

import json
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from harness import BINARY, PATIENCE, mcprove, write_yaml
from mock_harness import listening
from switching_harness import (
    COUNT,
    CRASH,
    ERASE,
    HANG,
    SDK_SERVER,
    SEARCH,
    TOKEN,
    UNMARKED,
    called,
    calls,
    mock_args,
    old,
    running,
    said,
    script,
    server,
    starts,
    text_under,
    tool,
    tool_call,
)

mcp_assert = old("mcp-assert")
WITH_WRITERS = [SEARCH, ERASE, UNMARKED]


def as_json(command, target, *flags, status=0):
    return json.loads(mcp_assert(command, "--server", target, "--json", *flags, status=status).stdout)


def codes(linted):
    return {finding["code"]: finding["severity"] for finding in linted["findings"]}


@pytest.mark.parametrize("line", ["init", "fuzz --runs 5"])
def test_only_read_only_tools_are_called(line):
    mcp_assert(*line.split(), "--server", server(tools=WITH_WRITERS), status=(0, 1))
    assert called() == {"search_notes"}


@pytest.mark.parametrize("line", ["generate --output out", "audit --json --output out", "fuzz --runs 2 --json", "lint"])
def test_transport_and_headers_reach_a_server_and_the_token_is_kept_out_of_what_is_written(line):
    with listening(*mock_args(), "--require-token", TOKEN) as url:
        target = [*line.split(), "--server", url.removesuffix("/mcp") + "/sse"]
        headers = ["--headers", f"X-Team=docs,Authorization=Bearer {TOKEN}"]
        mcp_assert(*target, "--transport", "sse", status=1)
        mcp_assert(*target, "--transport", "http", *headers, status=1)
        done = mcp_assert(*target, "--transport", "sse", *headers)
    assert TOKEN not in said(done) + text_under("out")


def test_generate_writes_a_suite_that_passes_and_replaces_files_only_with_overwrite():
    line = ["generate", "--server", server(tools=WITH_WRITERS), "--output", "out"]
    mcp_assert(*line)
    results = json.loads(mcp_assert("run", "--suite", "out", "--json").stdout)
    assert {result["status"] for result in results} == {"PASS", "SKIP"} and called() == {"search_notes"}
    [stub] = Path("out").rglob("search_notes.yaml")
    stub.write_text("# Edited\n")
    mcp_assert(*line)
    assert stub.read_text() == "# Edited\n"
    mcp_assert(*line, "--overwrite")
    assert "search_notes" in stub.read_text()


@pytest.mark.parametrize("line", ["as mcp-assert generate --output out", "as mcp-assert init out", "init --output out"])
def test_a_generated_suite_names_the_fixture_by_its_placeholder(line):
    script("data/note", "")
    command = server(first='[ -f "$1/note" ] || exit 1')
    mcprove(*line.split(), "--server", command + " {{fixture}}", "--fixture", "data")
    assert "{{fixture}}" in text_under("out") and str(Path.cwd()) not in text_under("out")
    Path("data").rename("moved")
    results = json.loads(mcp_assert("run", "--suite", "out", "--fixture", "moved", "--json").stdout)
    assert {it["status"] for it in results} == {"PASS"}


@pytest.mark.parametrize("folder", [[], ["elsewhere"]])
def test_init_writes_a_template_once(folder):
    mcp_assert("init", *folder)
    [template] = Path(*folder or ["evals"]).glob("*.yaml")
    assert yaml.safe_load(template.read_text())["assert"]["tool"] == "read_file"
    template.write_text("# Edited\n")
    mcp_assert("init", *folder, status=1)
    assert template.read_text() == "# Edited\n"


@pytest.mark.slow
def test_the_template_passes_against_the_filesystem_server():
    mcp_assert("init")
    flags = ["--fixture", "evals/fixtures", "--server", "mcp-server-filesystem {{fixture}}", "--json"]
    assert [it["status"] for it in json.loads(mcp_assert("run", "--suite", "evals", *flags).stdout)] == ["PASS"]


def test_init_with_a_server_saves_snapshots():
    mcp_assert("init", "--server", server())
    mcp_assert("snapshot", "--suite", "evals")
    server({"tool": "*", "text": "Found: Sourdough loaf, and more"})
    assert "and more" in mcp_assert("snapshot", "--suite", "evals", status=1).stdout


@pytest.mark.slow
def test_audit_finds_an_sdk_server_healthy():
    audit = as_json("audit", SDK_SERVER)
    assert (audit["transport"], audit["tool_count"]) == ("stdio", 3)
    assert {it["tool"]: it["status"] for it in audit["results"]}["add"] == "healthy"


def test_audit_skips_writers_and_writes_tests_to_its_output():
    audit = as_json("audit", server(tools=WITH_WRITERS), "--output", "out")
    assert {it["tool"]: it["status"] for it in audit["results"]} == {
        "search_notes": "healthy",
        "erase_notes": "skipped",
        "move_notes": "skipped",
    }
    assert called() == {"search_notes"}
    assert "search_notes" in text_under("out")


def test_audit_calls_writers_with_include_writes():
    as_json("audit", server(tools=[SEARCH, ERASE]), "--include-writes")
    assert called() == {"search_notes", "erase_notes"}


@pytest.mark.parametrize(("stub", "status", "code"), [(CRASH, "crash", "E201"), (HANG, "timeout", "E202")])
def test_audit_fails_on_a_tool_that_does_not_answer(stub, status, code):
    [result] = as_json("audit", server(stub), "--timeout", "500ms", status=1)["results"]
    assert (result["status"], result["error_code"]) == (status, code)


def test_fuzz_makes_the_given_number_of_calls_to_the_given_tool():
    fuzzed = as_json("fuzz", server(tools=[SEARCH, COUNT]), "--tool", "count_notes", "--runs", 7, "--seed", 5)
    assert (fuzzed["seed"], fuzzed["runs_per_tool"], called()) == (5, 7, {"count_notes"})
    assert [(it["tool"], it["runs"], it["passed"]) for it in fuzzed["tools"]] == [("count_notes", 7, 7)]


def test_fuzz_repeats_its_inputs_for_a_seed():
    def inputs(seed):
        assert as_json("fuzz", server(), "--seed", seed)["runs_per_tool"] == 50
        # Some inputs name the fuzzer's own listener, whose port is any free one.
        made = re.sub(r"127\.0\.0\.1:\d+", "", str(calls()))
        Path("calls.jsonl").unlink()
        return made

    assert inputs(1) == inputs(1) != inputs(2)


@pytest.mark.parametrize("name", ["absent", "erase_notes"])
def test_fuzz_fails_if_the_named_tool_cannot_be_called(name):
    done = mcp_assert("fuzz", "--server", server(tools=WITH_WRITERS), "--tool", name, status=1)
    assert (name in said(done) or "--tool" in done.stderr) and calls() == []


def test_fuzz_reports_a_crash_in_json_junit_and_markdown():
    Path("out.md").write_text("Earlier text\n")
    command = server(CRASH | {"tool": "count_notes"}, tools=[SEARCH, COUNT])
    summary = as_json("fuzz", command, "--runs", 3, "--junit", "out.xml", "--markdown", "out.md", status=1)["summary"]
    assert summary["crashes"] == summary["total_failures"] == summary["total_runs"] - summary["total_passed"] > 0
    failed = {
        case.get("name"): case.find("failure") is not None for case in ElementTree.parse("out.xml").iter("testcase")
    }
    assert failed == {"search_notes": False, "count_notes": True}
    earlier, added = Path("out.md").read_text().replace("\\", "").split("\n", 1)
    assert earlier == "Earlier text" and "count_notes" in added


def test_fuzz_writes_the_step_summary():
    mcp_assert("fuzz", "--server", server(), "--runs", 1, env={"GITHUB_STEP_SUMMARY": "summary.md"})
    assert "pass" in Path("summary.md").read_text().lower()


def sloppy_server():
    schema = {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]}
    return server(tools=[tool(description="", inputSchema=schema)])


def test_lint_gives_the_old_codes_and_calls_nothing():
    linted = as_json("lint", sloppy_server())
    assert codes(linted) == {"E101": "warning", "E103": "warning"}
    assert (linted["tools"], linted["errors"], linted["warnings"], calls()) == (1, 0, 2, [])


def test_strict_lint_counts_warnings_as_errors():
    linted = as_json("lint", sloppy_server(), "--strict", status=1)
    assert (linted["errors"], linted["warnings"], set(codes(linted).values())) == (2, 0, {"error"})


@pytest.mark.parametrize(("threshold", "status"), [(1, 1), (2, 0)])
def test_lint_fails_above_its_threshold(threshold, status):
    assert len(as_json("lint", sloppy_server(), "--threshold", threshold, status=status)["findings"]) == 2


@pytest.mark.parametrize("skipped", ["E101,W116", "tool-description"])
def test_lint_leaves_out_the_rules_to_skip(skipped):
    assert list(codes(as_json("lint", sloppy_server(), "--skip-rules", skipped))) == ["E103"]


def test_lint_calls_read_only_tools_to_find_large_and_varying_answers():
    command = server({"tool": "*", "text": "Answer {{count}}. " + "A long note. " * 100}, tools=WITH_WRITERS)
    found = codes(as_json("lint", command, "--call-tools", "--max-response-kb", 1, "--detect-nondeterminism", status=1))
    assert (found["E301"], found["W107"], called()) == ("error", "warning", {"search_notes"})


def test_lint_fails_with_a_code_when_there_is_no_connection():
    assert codes(as_json("lint", script("dead", "exit 1"), status=1))["E203"] == "error"


def intercepting(checks, *flags):
    write_yaml("path.yaml", {"name": "the path", "trace": [], "trajectory": checks})
    line = ["intercept", "--server", server(tools=[SEARCH, COUNT]), "--trajectory", "path.yaml", *flags]
    return running(BINARY, "as", "mcp-assert", *line, stdin=subprocess.PIPE, stderr=subprocess.PIPE)


@pytest.mark.parametrize(
    ("order", "status"), [(["search_notes", "count_notes"], 0), (["count_notes", "search_notes"], 1)]
)
def test_intercept_relays_calls_and_judges_their_order(order, status):
    sent = "".join(json.dumps(tool_call(name, number, word="a")) + "\n" for number, name in enumerate(order))
    with intercepting([{"type": "order", "tools": ["search_notes", "count_notes"]}]) as process:
        replies, verdict = process.communicate(sent, PATIENCE)
    assert sorted(json.loads(reply)["id"] for reply in replies.splitlines()) == [0, 1]
    assert process.returncode == status and "the path" in verdict


def test_intercept_ends_at_its_timeout_although_the_client_stays():
    with intercepting([{"type": "presence", "tools": ["search_notes"]}], "--timeout", "200ms") as process:
        assert process.wait(PATIENCE) == 1
        assert "search_notes" in process.stderr.read()


def test_intercept_refuses_a_file_with_no_trajectory():
    write_yaml("path.yaml", {"server": {"command": "x"}, "assert": {"tool": "search_notes"}})
    done = mcp_assert("intercept", "--server", server(), "--trajectory", "path.yaml", status=1)
    assert "trajectory" in done.stderr and starts() == []


def test_intercept_does_not_pass_when_it_could_not_read_a_call():
    too_deep = json.dumps(tool_call("search_notes", 1, word="deep")).replace('"deep"', "[" * 600 + "]" * 600)
    with intercepting([{"type": "absence", "tools": ["search_notes"]}]) as process:
        _, verdict = process.communicate(too_deep + "\n", PATIENCE)
    assert process.returncode == 1 and "uncounted" in verdict
