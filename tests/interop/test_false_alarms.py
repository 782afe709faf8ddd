"""One cause is one finding, and nothing is claimed that was not seen."""

import json
import re
import sys
from pathlib import Path

import pytest

from harness import SERVERS, brief, findings, mcprove, report
from sandbox_harness import needs_sandbox

TOOLS = ["first", "second", "third", "fourth"]


def quirks(habit):
    return ["--", sys.executable, SERVERS / "quirks.py", habit]


def of_rule(result, *rules):
    return [it for it in result["findings"] if it["rule"] in rules]


def touched(finding):
    return {part["subject"] for part in finding.get("parts", [finding])}


def contract(*tools):
    whole = [{"name": f"tool_{n}", "description": "Gives a note from the notebook."} | it for n, it in enumerate(tools)]
    Path("tools.json").write_text(json.dumps({"tools": whole}))
    return "tools.json"


def taking(**properties):
    return {"inputSchema": {"type": "object", "properties": properties, "required": list(properties)}}


def breaches(result, client):
    return [it["what"] for fit in result["clients"] if fit["client"] == client for it in fit["breaches"]]


@pytest.mark.parametrize(
    ("habit", "gates", "rule"),
    [
        ("asks_anyway", "protocol", "undeclared-capability"),
        ("same_slip", "behaviour", "error-quality"),
        ("fetches", "security", "request-forgery"),
    ],
)
def test_one_cause_is_one_finding_that_lists_its_tools(habit, gates, rule):
    result = report("check", "--gates", gates, *quirks(habit), status=(0, 1, 3))
    [finding] = [it for it in findings(result, "error", "warning") if it["rule"] != "nothing-tested"]
    assert rule in {part["rule"] for part in finding["parts"]} and touched(finding) == set(TOOLS)
    assert all(name in finding["message"] for name in TOOLS if name != finding["subject"])


def test_different_exceptions_stay_apart():
    result = report("check", "--gates", "behaviour", *quirks("own_slips"), status=(0, 3))
    found = of_rule(result, "error-quality", "unhandled-error")
    assert [touched(it) for it in found] == [{name} for name in TOOLS]


def test_the_causes_of_one_rule_stay_apart_in_merged_reports_too():
    bare, either = taking(tags={"type": "array"}), {"inputSchema": {"type": "object", "anyOf": [{}], "properties": {}}}
    result = report("check", "--report", "r.json", contract(bare, either, taking(ids={"type": "array"}), either))
    for judged in (result, report("report", "r.json")):
        found = [touched(it) for it in of_rule(judged, "schema-refused")]
        assert found == [{"tool_0", "tool_2"}, {"tool_1", "tool_3"}]


def test_the_members_that_a_revision_added_are_one_finding():
    [finding] = of_rule(report("check", "--gates", "protocol", *quirks("uncached"), status=1), "message-shape")
    assert len(finding["parts"]) == 2


@pytest.mark.parametrize(
    ("habit", "expected"), [("forgives", ["info"]), ("long_refusals", []), ("takes_anything", ["error"])]
)
def test_forgiving_a_space_or_refusing_is_not_accepting_invalid_input(habit, expected):
    result = report("check", "--gates", "behaviour", "--tool", "first", *quirks(habit))
    assert [it["severity"] for it in of_rule(result, "accepts-invalid")] == expected


def test_forgiving_the_case_of_a_choice_is_not_accepting_invalid_input():
    Path("mcprove.yaml").write_text("arguments: {first: {style: very long}}")
    result = report("check", "--gates", "behaviour", "--tool", "first", *quirks("forgives"))
    assert [it["severity"] for it in of_rule(result, "accepts-invalid")] == ["info"]


def test_a_request_is_early_only_before_initialized_on_its_own_connection():
    result = report("check", "--budget", "10s", "--root", Path.cwd(), *quirks("asks_roots"), status=0)
    assert brief(findings(result, "error", "warning")) == []
    early = report("check", "--gates", "protocol", "--root", Path.cwd(), *quirks("asks_early"))
    assert len(of_rule(early, "early-message")) == 1


@pytest.mark.parametrize(
    ("name", "prose", "is_described"),
    [
        ("principal", "Simple interest.\n\nWhere:\n- P = principal amount, in euros", True),
        ("startDate", "Lists events from the Start Date, as YYYY-MM-DD.", True),
        ("tag_name", "Takes one of the tag names that list_tags gives.", True),
        ("from_unit", "Converts between units: mm, cm and km.", True),
        ("account_id", "Gives the balance of an account.", False),
        ("data", "Draws a chart; data is CSV with a header row.", True),
        ("data", "Processes the data and gives a chart.", False),
        ("a", "Gives a note from the notebook.", False),
        ("time", "Sometimes gives a note.", False),
    ],
)
def test_a_parameter_may_be_described_in_prose(name, prose, is_described):
    described = taking(**{f"side_{n}": {"type": "number", "description": "In metres."} for n in range(8)})
    result = report("check", contract(described, {"description": prose} | taking(**{name: {"type": "string"}})))
    assert [it["severity"] for it in of_rule(result, "parameter-description")] == ([] if is_described else ["warning"])


@pytest.mark.parametrize(
    ("habit", "gates", "expected"),
    [("both_eras", "behaviour", []), ("stateless_only", "protocol", ["a server that speaks only 2026-07-28"])],
)
def test_a_handshake_is_missing_only_if_a_fresh_connection_refused_it(habit, gates, expected):
    result = report("check", "--gates", gates, "--budget", "6s", *quirks(habit), status=(0, 1, 3))
    assert result["servers"][0]["revisions"] == ["2026-07-28"]
    assert breaches(result, "vscode") == expected


def test_what_a_client_rewrites_is_not_refused():
    report("check", "--client", "vscode", contract(*[taking()] * 129), status=0)
    either = {"inputSchema": {"type": "object", "properties": {}, "anyOf": [{"required": ["id"]}]}}
    [rewritten] = of_rule(report("check", "--client", "claude", contract(either), status=0), "client-refuses")
    assert rewritten["severity"] == "warning"


def test_stdio_is_held_against_a_server_only_for_a_client_that_was_named():
    check = ["check", "--gates", "protocol"]
    assert "on stdio" not in mcprove(*check, *quirks("asks_roots")).stdout
    named = report(*check, "--client", "chatgpt", *quirks("asks_roots"), status=1)
    assert breaches(named, "chatgpt") == ["a server on stdio"]


@needs_sandbox
def test_a_shared_field_name_is_no_reference_and_a_count_is_no_flag():
    server = ["--", sys.executable, "-S", SERVERS / "errands.py", "cards"]
    result = report("check", "--gates", "behaviour", "--budget", "10m", *server, status=0)
    assert brief(findings(result, "error", "warning")) == [] and result["tested"]["kinds"]


@needs_sandbox
def test_a_query_in_capitals_keeps_its_form():
    server = ["--", sys.executable, "-S", SERVERS / "errands.py", "addresses"]
    result = report("check", "--gates", "behaviour", "--budget", "10m", "--save-transcript", "t.jsonl", *server)
    assert brief(findings(result, "error", "warning")) == []
    assert re.search(r"CEDAR\d+@", Path("t.jsonl").read_text())
