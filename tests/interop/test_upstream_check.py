"""`check` stands in for the upstream unasked."""

import sys
from pathlib import Path

import pytest

from harness import ROOT, brief, findings, free_port, report
from sandbox_harness import needs_sandbox
from upstream_harness import KEY, SHOPS


def check(shop, *flags, fault=""):
    server = [SHOPS[shop]["command"], *SHOPS[shop]["args"]]
    return report("check", "--gates", "2,3", "--budget", "10m", "--env", f"FAULT={fault}", *flags, "--", *server)


def faults(result):
    return {(it["rule"], it["subject"]) for it in findings(result, "error", "warning")}


@needs_sandbox
@pytest.mark.parametrize("shop", SHOPS)
def test_a_correct_wrapper_gets_no_finding_and_no_credit_for_made_up_replies(shop):
    result = check(shop, "--sandbox", "require", "--save-transcript", "calls.jsonl")
    assert brief(findings(result, "error", "warning")) == []
    assert not any(tool["answered"] for tool in result["tools"])
    transcript = Path("calls.jsonl").read_text()
    for reply in ('"status":500', '"status":429', '"was":"dropped"', '"was":"silent"', "Bad Gateway"):
        assert reply in transcript
    assert KEY not in transcript


@needs_sandbox
@pytest.mark.parametrize(
    ("shop", "fault", "rule", "subject"),
    [
        ("node", "ignores-status", "upstream-error-as-success", "get_item"),
        ("node", "crash-on-body", "upstream-crash", "get_item"),
        ("node", "shows-key", "upstream-key-leak", "get_item"),
        ("python", "shows-key", "upstream-key-leak", "get_item"),
        ("node", "sent-twice", "upstream-write-repeated", "place_order"),
        ("node", "raw-id", "upstream-path-injection", "get_item"),
        ("node", "any-host", "upstream-host-injection", "get_page"),
    ],
)
def test_each_fault_is_found_and_found_again_offline(shop, fault, rule, subject):
    result = check(shop, "--sandbox", "require", "--save-transcript", "calls.jsonl", fault=fault)
    assert {it for it in faults(result) if it[0].startswith("upstream")} == {(rule, subject)}
    assert (rule, subject) in faults(report("check", "calls.jsonl"))
    assert KEY not in str(result)


@needs_sandbox
def test_a_blocking_client_is_noted():
    assert "upstream-blocks" in [it["rule"] for it in check("python", fault="blocks")["findings"]]


def test_a_base_url_needs_no_sandbox_and_keeps_to_the_call_policy():
    result = check("node", "--sandbox", "off", "--env", "SHOP_API={{upstream}}", fault="raw-id")
    assert faults(result) == {("upstream-path-injection", "get_item")}
    assert {tool["name"] for tool in result["tools"] if tool["calls"]} == {"get_item", "get_page"}


@needs_sandbox
def test_a_server_on_a_fixed_port_runs_one_copy_at_a_time():
    port = free_port()
    variables = [f"--env={it}" for it in (f"PORT={port}", "MCP_TOKEN=made-up-token", "WEATHER_API_KEY=made-up-key")]
    start = ["--start", f"{sys.executable} {ROOT}/examples/weather/server.py", f"http://127.0.0.1:{port}/mcp"]
    flags = ["--gates", "3", "--sandbox", "require", "--auth", "made-up-token", "--save-transcript", "calls.jsonl"]
    assert brief(findings(report("check", *flags, "--budget", "10m", *variables, *start, status=0), "error")) == []
    assert '"origin":"https://api.weather.test"' in Path("calls.jsonl").read_text()
