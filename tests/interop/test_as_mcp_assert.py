"""`mcprove as mcp-assert`: the commands that take a suite."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import run
from switching_harness import (
    COUNT,
    SEARCH,
    assertion,
    calls,
    link,
    load,
    old,
    said,
    script,
    server,
    silent_server,
    starts,
    text_under,
    with_bin,
)

mcp_assert = old("mcp-assert")
SUITE = ["--suite", "evals"]


@pytest.fixture(autouse=True)
def passing_suite(in_empty_folder):
    server()
    assertion("a")


def statuses(done):
    return [(result["name"], result["status"]) for result in json.loads(done.stdout)]


@pytest.mark.parametrize("word", ["version", "--version"])
def test_a_link_answers_with_the_old_name_and_version(word):
    assert run(link("mcp-assert"), word).stdout.startswith("mcp-assert 0.12.3")


@pytest.mark.parametrize("word", ["help", "--help", "-h"])
def test_help_lists_the_old_commands(word):
    commands = "run ci snapshot watch matrix coverage generate init audit fuzz lint intercept version"
    assert set(commands.split()) <= set(mcp_assert(word).stdout.split())


@pytest.mark.parametrize(
    "line",
    [
        "-suite evals -json",
        "--suite=evals --json=true",
        "-suite=evals -json=1 -fix=false",
        "--suite x -suite evals -json",
    ],
)
def test_flags_are_read_in_each_of_gos_spellings(line):
    assert statuses(mcp_assert("run", *line.split(), "--server", "")) == [("a", "PASS")]


@pytest.mark.parametrize(
    ("line", "status", "named"),
    [
        ("run --suite evals --nonsense", 2, "nonsense"),
        ("run --suite evals -nonsense", 2, "nonsense"),
        ("run --suite evals --timeout soon", 2, "timeout"),
        ("run --suite evals --json=maybe", 2, "json"),
        ("run --suite", 2, "suite"),
        ("intercept --nonsense", 1, "nonsense"),
        ("nonsense", 1, "nonsense"),
        ("run", 1, "--suite"),
        ("run --suite absent", 1, "absent"),
        ("run --suite evals --fixture absent", 1, "absent"),
        ("run --suite evals --trials 0", (1, 2), "trials"),
        ("ci --suite evals --fail-on-regression", 1, "--baseline"),
        ("run --suite evals --fix", 1, "--fix"),
        ("ci --suite evals --fix", 1, "--fix"),
        ("lint --server ./server --fix", 1, "--fix"),
        ("generate --server ./server --output out --include-writes", 1, "--include-writes"),
        ("audit --server ./server --docker image", 1, "--docker"),
        ("init out --fixture evals", 1, "--server"),
        ("matrix --suite evals --languages go", 1, "--languages"),
    ],
)
def test_a_line_that_cannot_be_honoured_is_refused_by_name_and_starts_nothing(line, status, named):
    assert named in mcp_assert(*line.split(), status=status).stderr
    assert starts() == []


@pytest.mark.parametrize("command", [["run"], ["ci"], ["snapshot", "--update"]], ids=lambda it: it[0])
def test_the_server_is_replaced_and_gets_a_copy_of_the_fixture(command):
    assertion("a", command="./absent")
    script("data/note", "# from the fixture")
    server(first='cat "$1/note" > seen; rm "$1/note"')
    mcp_assert(*command, *SUITE, "--server", "./server {{fixture}}", "--fixture", "data")
    assert "from the fixture" in Path("seen").read_text()
    assert Path("data/note").exists()


@pytest.mark.parametrize("command", [["run"], ["ci"], ["snapshot", "--update"]], ids=lambda it: it[0])
def test_docker_runs_the_server_in_the_image(command):
    assertion("a", command="inside", args=["--flag"])
    server(name="bin/docker")
    mcp_assert(*command, *SUITE, "--docker", "notes:1", env=with_bin())
    words = starts()[0].split()
    assert words[0] == "run" and {"--rm", "-i"} <= set(words) and words[-3:] == ["notes:1", "inside", "--flag"]


@pytest.mark.parametrize(
    "line",
    [
        "run --suite evals",
        "ci --suite evals",
        "snapshot --suite evals",
        "matrix --suite evals --languages go:gopls",
        "coverage --suite evals --server ./silent",
        "generate --output out --server ./silent",
        "init out --server ./silent",
        "audit --server ./silent",
        "fuzz --server ./silent",
        "lint --server ./silent",
    ],
)
def test_timeout_bounds_the_start(line):
    assertion("a", command=silent_server())
    script("bin/agent-lsp", "exec ./silent")
    done = mcp_assert(*line.split(), "--timeout", "123ms", status=1, env=with_bin())
    assert "123ms" in said(done).replace(" ms", "ms")


def test_a_call_that_outlasts_the_timeout_fails():
    server({"tool": "*", "delay": "20s"})
    assert statuses(mcp_assert("run", *SUITE, "--json", "--timeout", "500ms", status=1)) == [("a", "FAIL")]


@pytest.mark.parametrize("command", ["run", "ci"])
def test_reuse_server_starts_one_process_for_all_tests(command):
    # Tests of a read-only tool share a process even without the flag.
    server(tools=[SEARCH | {"annotations": {}}])
    assertion("b")
    mcp_assert(command, *SUITE, "--reuse-server")
    assert (len(starts()), len(calls())) == (1, 2)
    mcp_assert(command, *SUITE)
    assert len(starts()) == 3


@pytest.mark.parametrize("command", ["run", "ci"])
def test_junit_and_the_badge_are_written_and_markdown_is_appended(command):
    Path("out.md").write_text("Earlier text\n")
    mcp_assert(command, *SUITE, "--junit", "out.xml", "--badge", "badge.json", "--markdown", "out.md")
    assert [case.get("name") for case in ElementTree.parse("out.xml").iter("testcase")] == ["a"]
    assert load("badge.json") == {"schemaVersion": 1, "label": "mcp-assert", "message": "1/1", "color": "brightgreen"}
    earlier, added = Path("out.md").read_text().split("\n", 1)
    assert earlier == "Earlier text" and "pass" in added.lower()


@pytest.mark.parametrize("actions", [{}, {"GITHUB_ACTIONS": "true"}])
def test_ci_writes_the_step_summary_once(actions):
    assertion("distinctive", holds="Rye")
    mcp_assert("ci", *SUITE, "--markdown", "once.md", status=1)
    mcp_assert("ci", *SUITE, env={"GITHUB_STEP_SUMMARY": "summary.md"} | actions, status=1)
    assert Path("summary.md").read_text().count("distinctive") == Path("once.md").read_text().count("distinctive") > 0


def test_json_stays_parsable_on_github_actions():
    assertion("a", holds="Rye")
    assert statuses(mcp_assert("run", *SUITE, "--json", env={"GITHUB_ACTIONS": "true"}, status=1)) == [("a", "FAIL")]


@pytest.mark.parametrize(("flags", "status"), [([], 1), (["--threshold", 66], 0), (["--threshold", 67], 1)])
def test_the_threshold_is_a_share_of_the_unskipped_tests(flags, status):
    assertion("b")
    assertion("c", holds="Rye")
    assertion("d", skip=True)
    mcp_assert("ci", *SUITE, *flags, "--badge", "badge.json", status=status)
    assert load("badge.json")["message"] == "2/4"


def test_a_suite_with_every_test_skipped_passes_with_a_yellow_badge():
    assertion("a", skip=True)
    mcp_assert("run", *SUITE, "--badge", "badge.json")
    assert (load("badge.json")["color"], starts()) == ("yellow", [])


def test_a_regression_fails_ci_only_when_asked():
    assertion("b")
    mcp_assert("ci", *SUITE, "--save-baseline", "base.json")
    assertion("b", holds="Rye")
    lenient = ["ci", *SUITE, "--threshold", 50, "--baseline", "base.json"]
    mcp_assert(*lenient)
    assert "regress" in said(mcp_assert(*lenient, "--fail-on-regression", status=1)).lower()


@pytest.mark.parametrize("change", [{"holds": "Rye"}, {"skip": True}, {"command": "./absent"}])
def test_a_run_that_regressed_keeps_the_baseline_that_it_would_replace(change):
    assertion("b")
    mcp_assert("run", *SUITE, "--save-baseline", "base.json")
    before = load("base.json")
    assertion("b", **change)
    mcp_assert("run", *SUITE, "--baseline", "base.json", "--save-baseline", "base.json", status=1)
    assert load("base.json") == before


def test_run_fails_on_a_failure_that_the_baseline_knows():
    assertion("a", holds="Rye")
    Path("base.json").write_text('{"entries": [{"name": "a", "status": "FAIL"}]}')
    assert statuses(mcp_assert("run", *SUITE, "--json", "--baseline", "base.json", status=1)) == [("a", "FAIL")]


def test_snapshot_fails_when_one_is_missing_or_changed_and_honours_skip():
    assertion("b", skip=True, args=["skipped"])
    mcp_assert("snapshot", *SUITE, status=1)
    mcp_assert("snapshot", *SUITE, "--update")
    mcp_assert("snapshot", *SUITE)
    server({"tool": "*", "text": "Found: Sourdough roll"})
    assert "roll" in mcp_assert("snapshot", *SUITE, status=1).stdout
    assert "skipped" not in starts()


def test_a_dead_server_fails_an_update_and_leaves_the_snapshots():
    mcp_assert("snapshot", *SUITE, "--update")
    before = text_under("evals")
    script("server", "exit 1")
    mcp_assert("snapshot", *SUITE, "--update", status=1)
    assert text_under("evals") == before and "Sourdough loaf" in before


def test_matrix_runs_agent_lsp_for_each_language_and_fails_if_one_does():
    script("data/note", "")
    assertion("a", **{"assert": {"tool": "search_notes", "args": {"word": "{{fixture}}"}}})
    server(name="bin/agent-lsp", first='[ "$1" = c:broken ] && exit 1')
    line = ["matrix", *SUITE, "--fixture", "data", "--languages"]
    mcp_assert(*line, "go:gopls,python:pylsp", env=with_bin())
    assert starts() == ["go:gopls", "python:pylsp"]
    assert [Path(call["args"]["word"]).name for call in calls()] == ["data", "data"]
    mcp_assert(*line, "c:broken,go:gopls", env=with_bin(), status=1)
    assert starts()[-1] == "go:gopls"


def test_coverage_counts_steps_and_calls_nothing():
    server(tools=[SEARCH, COUNT])
    Path("evals/b.yaml").write_text("server: ./server\nsteps: [{tool: count_notes, args: {word: a}}]\n")
    mcp_assert("coverage", *SUITE, "--server", "./server", "--coverage-json", "out.json")
    assert (load("out.json")["percentage"], calls()) == (100, [])
