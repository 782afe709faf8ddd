"""Tools that must be called as tasks, and the verdict for each client."""

import json
from itertools import pairwise
from pathlib import Path

from harness import findings, mcprove, report, write_yaml

TASK_TOOL = "simulate-research-query"


def test_call_runs_a_task_to_its_end():
    assert "Research Report: owls" in mcprove("call", TASK_TOOL, "topic=owls", "--", "mcp-server-everything").stdout


def test_a_task_is_polled_no_sooner_than_its_server_asks():
    step = {"tool": TASK_TOOL, "args": {"topic": "owls"}, "expect": {"contains": ["Research Report"]}}
    suite = write_yaml("suite.yaml", {"server": "mcp-server-everything", "steps": [step]})
    mcprove("test", suite, "--save-transcript", "calls.jsonl")
    events = [json.loads(line) for line in Path("calls.jsonl").read_text().splitlines()]
    polls = [it["us"] for it in events if it.get("event") == "send" and "tasks/get" in it["text"]]
    assert min(later - earlier for earlier, later in pairwise(polls)) >= 1_000_000


def test_check_gets_an_answer_from_a_task():
    only = ["--tool", TASK_TOOL, "--allow", TASK_TOOL, "--gates", "protocol"]
    result = report("check", *only, "--", "mcp-server-everything", status=0)
    assert [tool["name"] for tool in result["tools"] if tool["answered"]] == [TASK_TOOL]


def contract_with(bounds):
    schema = {"type": "object", "properties": {"length": {"type": "integer", "description": "Of the page", **bounds}}}
    tool = {"name": "fetch", "description": "Fetches a page and gives its text.", "inputSchema": schema}
    Path("tools.json").write_text(json.dumps({"tools": [tool]}))
    return "tools.json"


def test_naming_a_client_makes_its_refusals_errors():
    refused = contract_with({"exclusiveMinimum": 0})
    report("check", refused, status=0)
    report("check", refused, "--client", "claude", status=0)
    [error] = findings(report("check", refused, "--client", "gemini", status=1), "error")
    assert "exclusiveMinimum" in error["message"]
    report("check", contract_with({"minimum": 1}), "--client", "gemini", status=0)


def test_a_result_with_a_bare_path_for_a_uri_is_warned_of():
    block = {"type": "resource", "resource": {"uri": "/notes.txt", "text": "Milk"}}
    stubs = write_yaml("stubs.yaml", {"stubs": [{"tool": "fetch", "result": {"content": [block]}}]})
    server = ["--", "mcprove", "mock", contract_with({}), "--stubs", stubs]
    result = report("check", "--allow", "fetch", "--sandbox=off", *server)
    [warning] = [it for it in findings(result, "warning") if it["rule"] == "resource-uri"]
    assert warning["subject"] == "fetch" and "/notes.txt" in warning["message"]
