"""`mcprove as mcp-tester`."""

import re
from pathlib import Path

import pytest

from harness import TS_PEER, mcprove, run, write_yaml, zoo
from mock_harness import listening
from switching_harness import (
    COUNT,
    CRASH,
    ERASE,
    SEARCH,
    TOKEN,
    UNMARKED,
    called,
    link,
    load,
    mock_args,
    old,
    said,
    script,
    server,
    silent_server,
    starts,
    text_under,
)

mcp_tester = old("mcp-tester")
USUAL = ["List Tools", "List Resources", "List Prompts", "Rapid Sequential Requests", "Concurrent Requests"]
USUAL += ["Memory Stability", "Stays Up"]
SUITES = {
    "--compliance": ["Valid JSON-RPC responses", "Error handling compliance"],
    "--performance": ["Tool discovery performance", "Concurrent request handling"],
    "--error-handling": ["Invalid tool name handling", "Malformed arguments handling"],
}


def report():
    return load(max(Path("test-results").glob("mcp-test-report-*.json")))


def outcomes():
    return {test["name"]: test["status"] for test in report()["results"][0]["tests"]}


def failed():
    return [name for name, status in outcomes().items() if status == "failed"]


def test_an_sdk_server_gets_a_report_in_the_old_shape_through_a_link():
    run(link("mcp-tester"), "stdio", *TS_PEER)
    whole = report()
    assert set(whole) == {"timestamp", "version", "duration", "metrics", "summary", "results", "recommendations"}
    assert set(whole["metrics"]) == {"connectionAttempts", "totalTestsRun", "totalAssertions"}
    once = {"total": 1, "passed": 1, "failed": 0}
    counts = {"totalTests": 7, "passedTests": list(outcomes().values()).count("passed"), "failedTests": 0}
    assert whole["summary"] == once | counts | {"byTransport": {"stdio": once}}
    [result] = whole["results"]
    assert set(result) == set("name transport config startTime endTime duration tests metrics status".split())
    assert set(result["metrics"]) >= set(
        "totalTests passedTests failedTests avgTestDuration slowestTest fastestTest".split()
    )
    assert list(outcomes()) == USUAL
    assert [test["result"]["count"] for test in result["tests"][:3]] == [3, 1, 1]


def test_writers_are_not_called_and_lists_that_were_never_offered_do_not_fail():
    done = mcp_tester("stdio", server(tools=[SEARCH, ERASE, UNMARKED]), "--verbose", *SUITES)
    assert called() == {"search_notes"} and outcomes()["List Prompts"] == "skipped"
    assert set(outcomes()) == set(USUAL).union(*SUITES.values())
    assert re.search(r"^info ", done.stdout, re.MULTILINE) and set(starts()) == {""}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "fault", "test"),
    [
        ("--compliance", "ping-unsupported", "Valid JSON-RPC responses"),
        ("--error-handling", "accepts-invalid", "Malformed arguments handling"),
    ],
)
def test_a_suite_fails_on_a_fault_of_its_kind(flag, fault, test):
    mcp_tester("stdio", *zoo(fault)[1:], flag, status=1)
    assert failed() == [test] and set(outcomes()) == {*USUAL, *SUITES[flag]}


def test_performance_recommends_against_slow_answers_and_other_suites_rules_are_off():
    write_yaml("mcprove.yaml", {"thresholds": {"tool_call": "1ms"}})
    failing = {"tool": "count_notes", "text": "Error: it failed"}
    command = server(failing, {"tool": "*", "delay": "3ms", "text": "One note."}, tools=[SEARCH, COUNT])
    mcp_tester("--performance", "stdio", command)
    assert {it["type"] for it in report()["recommendations"]} == {"slow-response"}
    assert set(outcomes()) == {*USUAL, *SUITES["--performance"]}


def test_a_server_that_dies_during_the_run_fails_it():
    mcp_tester("stdio", server(CRASH), "--compliance", status=1)
    assert set(outcomes()) == {*USUAL, *SUITES["--compliance"]}
    assert "Stays Up" in failed() and report()["summary"]["failed"] == 1


def dead_server():
    return script("dead", 'echo "$*" >> starts.log; echo "Last words" >&2; exit 1')


def test_a_servers_flags_reach_it_and_ours_do_not():
    mcp_tester("stdio", dead_server(), "--port", 1, "--timeout", 9000, "-v", "--", "--verbose", status=1)
    assert set(starts()) == {"--port 1 -v --verbose"}
    [result] = report()["results"]
    assert (result["status"], result["error"]["code"]) == ("failed", "CONNECTION_ERROR")


def test_retry_tries_to_connect_again():
    mcp_tester("stdio", dead_server(), status=1)
    once = len(starts())
    mcp_tester("stdio", dead_server(), "--retry", 1, status=1)
    assert len(starts()) - once > once


def test_timeout_is_in_milliseconds():
    assert "123ms" in mcp_tester("stdio", silent_server(), "--timeout", 123, status=1).stdout.replace(" ms", "ms")


@pytest.mark.parametrize(
    ("transport", "path", "flags", "reported"),
    [
        ("streamableHttp", "mcp", ["--auth", f"Bearer {TOKEN}"], "streamableHttp"),
        ("sse", "sse", ["--header", "X-Team: docs", "--header", f"Authorization: Bearer {TOKEN}"], "sse"),
        ("auto", "sse", ["--auth", TOKEN], "sse"),
    ],
)
def test_credentials_reach_a_url_and_stay_out_of_the_report(transport, path, flags, reported):
    with listening(*mock_args(), "--require-token", TOKEN) as url:
        done = mcp_tester(transport, url.removesuffix("mcp") + path, *flags, "--verbose")
    assert list(report()["summary"]["byTransport"]) == [reported]
    assert TOKEN not in said(done) + text_under("test-results")


@pytest.mark.parametrize(("transport", "path"), [("streamableHttp", "sse"), ("sse", "mcp")])
def test_the_named_transport_is_the_only_one_tried(transport, path):
    with listening(*mock_args()) as url:
        mcp_tester(transport, url.removesuffix("mcp") + path, "--timeout", 1000, status=1)
    assert report()["results"][0]["transport"] == transport


def test_a_test_file_adds_its_tests_and_its_failure():
    for name, word in [("finds", "Sourdough"), ("misses", "Rye")]:
        step = {"tool": "search_notes", "args": {"word": "a"}, "expect": {"contains": [word]}}
        write_yaml(f"tests/{name}.yaml", {"name": name, "steps": [step]})
    mcp_tester("stdio", server(), "--test-file", "tests", status=1)
    assert (outcomes()["finds"], failed(), report()["metrics"]["totalAssertions"]) == ("passed", ["misses"], 2)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("", "TRANSPORT"),
        ("stdio", "TARGET"),
        ("websocket ./server", "websocket"),
        ("sse ./server", "./server"),
        ("sse --nonsense", "--nonsense"),
        ("--auth word stdio ./server", "--auth"),
        ("stdio ./server --timeout soon", "--timeout"),
        ("stdio ./server --test-file absent.yaml", "absent.yaml"),
        ("stdio ./server --test-file tests.js", "tests.js"),
    ],
)
def test_bad_input_is_named_and_exits_1(line, named):
    server()
    Path("tests.js").write_text("module.exports = { toolTests: [] };\n")
    assert named in mcp_tester(*line.split(), status=1).stderr
    assert starts() == []


def test_claude_prints_the_reference_for_assistants():
    assert mcp_tester("--claude").stdout == mcprove("agents").stdout != ""


def test_help_and_version_are_the_old_tools():
    assert "--error-handling" in mcp_tester("--help").stdout and "2.1.1" in mcp_tester("--version").stdout
