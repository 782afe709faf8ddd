"""`check`, `fuzz` and `init` on servers that store things."""

import json
import sys
from pathlib import Path

import pytest
import yaml

from apps_harness import APPS, app, files_here
from harness import INSTALLED, SERVERS, brief, findings, mcprove, report
from sandbox_harness import needs_sandbox

pytestmark = needs_sandbox

# A loaded machine must not decide what is found.
UNHURRIED = ["--budget", "10m"]
RULES = {
    "created-not-listed": "data-lost",
    "created-not-readable": "data-lost",
    "text-breaks-search": "data-lost",
    "text-round-trip": "data-altered",
    "update-drops-fields": "update-wrong",
    "update-ignored": "update-wrong",
    "deleted-still-found": "removal-wrong",
    "delete-removes-more": "removal-wrong",
    "paging-repeats": "paging-wrong",
    "paging-skips": "paging-wrong",
    "filter-ignored": "paging-wrong",
    "limit-ignored": "paging-wrong",
    "parallel-writes-lost": "writes-collide",
    "refused-call-changes-state": "refusal-changes-state",
    "store-corrupted": "call-breaks-server",
    "idempotent-untrue": "annotation-untrue",
    "non-destructive-untrue": "annotation-untrue",
    "read-only-changes-data": "annotation-untrue",
    "closed-world-untrue": "annotation-untrue",
    "path-escape-read": "path-traversal",
    "path-escape-write": "path-traversal",
    "sql-injection": "sql-injection",
    "shell-injection": "shell-injection",
    "option-injection": "option-injection",
}


@pytest.mark.parametrize("name", APPS)
def test_a_correct_app_gets_no_alarm_and_keeps_its_files(name):
    target = app(name)
    before = files_here()
    result = report("check", *UNHURRIED, *target, status=0)
    assert brief(findings(result, "error", "warning")) == []
    assert [tool["name"] for tool in result["tools"] if not tool["answered"]] == []
    assert files_here() == before


@pytest.mark.parametrize(
    ("name", "bug"),
    [pytest.param(name, bug, id=bug["name"]) for name, entry in APPS.items() for bug in entry["bugs"]],
)
def test_a_bug_is_found_and_its_test_fails_until_it_is_fixed(name, bug):
    target, variant, rule = app(name), {"VARIANT": bug["name"]}, RULES[bug["kind"]]
    gate = "security" if rule.endswith(("injection", "traversal")) else "behaviour"
    saving = ["--emit-tests", "found", "--save-transcript", "run.jsonl"]
    result = report("check", *UNHURRIED, "--no-instrument", "--gates", gate, *saving, *target, env=variant)
    found = [it for it in findings(result, "error", "warning") if it["rule"] == rule]
    assert found and found[0]["subject"] in bug["subjects"], brief(result["findings"])

    offline = report("check", "--gates", gate, "run.jsonl")
    assert found[0]["fingerprint"] in [it["fingerprint"] for it in offline["findings"]]

    (test,) = Path("found").glob(f"*-{found[0]['fingerprint'][:6]}.yaml")
    mcprove("test", test, env=variant, status=1)
    mcprove("test", test)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (None, ["none"]),
        (None, ["none", "noun=log", "verb=correct", "limit=batch"]),
        ("update-wrong", ["ignored", "verb=correct"]),
        ("update-wrong", ["no_where", "noun=activity"]),
        ("removal-wrong", ["ghost", "noun=log"]),
        ("paging-wrong", ["skips", "limit=batch", "offset=start_index"]),
        ("views-disagree", ["stale_list"]),
    ],
    ids=lambda it: " ".join(it) if isinstance(it, list) else None,
)
def test_a_fault_is_found_whatever_the_tools_are_called(rule, words):
    result = report("check", *UNHURRIED, "--gates", "behaviour", "--", sys.executable, SERVERS / "renamed.py", *words)
    assert {it["rule"] for it in findings(result, "error")} == ({rule} if rule else set())


@pytest.mark.parametrize(
    ("variant", "found"),
    [
        ("correct", None),
        ("shallow_copy", ("update-wrong", "copy_board")),
        ("deletes_namesakes", ("removal-wrong", "delete_board")),
        ("unscoped_pin", ("removal-wrong", "remove_pin")),
        ("total_unfiltered", ("views-disagree", "list_boards")),
        ("sorted_as_text", ("paging-wrong", "list_boards")),
        ("flag_ignored", ("paging-wrong", "list_boards")),
        ("hang_toggles", ("annotation-untrue", "hang_board")),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_copies_twins_totals_and_options(variant, found):
    server = ["--", "node", INSTALLED / "studio.mjs"]
    result = report("check", *UNHURRIED, "--gates", "behaviour", *server, env={"VARIANT": variant})
    assert {(it["rule"], it["subject"]) for it in findings(result, "error", "warning")} == {found} - {None}


@pytest.mark.parametrize(
    ("variant", "found"), [("correct", []), ("choice_resets", [("update-wrong", "change_brewing")])]
)
def test_loose_searches_and_a_change_with_no_text(variant, found):
    server = ["--", "node", INSTALLED / "teas.mjs"]
    result = report("check", *UNHURRIED, "--gates", "behaviour", *server, env={"VARIANT": variant})
    assert [(it["rule"], it["subject"]) for it in findings(result, "error", "warning")] == found


def test_a_reader_that_sets_up_the_store_is_still_a_reader():
    server = ["--", sys.executable, SERVERS / "sdk/expenses.py"]
    result = report("check", *UNHURRIED, "--gates", "behaviour", *server, env={"VARIANT": "forgetful"})
    found = {(it["rule"], it["subject"]) for it in findings(result, "error", "warning")}
    assert found == {("update-wrong", "edit_expense"), ("error-as-success", "edit_expense")}
    earned = {tool["name"]: tool.get("earned_annotations", {}) for tool in result["tools"]}
    assert "readOnlyHint" not in earned["list_expenses"]
    assert earned["edit_expense"]["readOnlyHint"] is False


def test_init_writes_workflows_that_pass_and_leave_no_file():
    target = app("notes")
    mcprove("init", "--output", "suite", *target)
    before = files_here()
    result = report("test", "suite", status=0)
    assert {case["status"] for case in result["cases"]} == {"pass"}
    assert files_here() == before

    suite = yaml.safe_load(Path("suite/create_note.yaml").read_text())
    assert suite["server"]["sandbox"] == "require"
    tools = [step["tool"] for step in suite["tests"][0]["steps"]]
    places = [tools.index(f"{verb}_note") for verb in ("create", "read", "update", "delete")]
    assert places == sorted(places)


def test_init_writes_a_fault_that_it_saw_as_a_skipped_test():
    variant = {"VARIANT": "offset_skips"}
    mcprove("init", "--output", "suite", *app("kv"), env=variant)
    result = report("test", "suite", status=0, env=variant)
    assert [case["name"] for case in result["cases"] if "fails today" in (case.get("note") or "")][0].startswith(
        "store is free of paging-wrong"
    )


def test_fuzz_finds_a_fault_in_what_is_stored():
    result = report("fuzz", "--seed", "1", "--runs", "1500", *app("kv"), env={"VARIANT": "limit_ignored"}, status=1)
    assert {it["rule"] for it in findings(result, "error")} == {"paging-wrong"}


def test_two_runs_send_the_same_calls():
    def calls(file):
        mcprove("check", *UNHURRIED, "--gates", "3", "--save-transcript", file, *app("kv"))
        events = map(json.loads, Path(file).read_text().splitlines())
        stories = [json.loads(it["text"]) for it in events if it.get("probe") in ("valid", "story")]
        return [it["params"]["arguments"] for it in stories]

    first = calls("first.jsonl")
    assert len(first) > 50
    assert calls("second.jsonl") == first


def test_a_spent_budget_lists_what_was_cut():
    result = report("check", "--budget", "1ms", "--gates", "2,3", *app("notes"), status=(0, 3))
    assert "create_note" in json.dumps([it for it in result["skipped"] if it["flag"] == "a larger --budget"])


def test_tool_and_shard_divide_the_tools():
    target = app("notes")

    def called(*flags):
        result = report("check", "--gates", "1", "--protocol", "2025-11-25", *flags, *target)
        return {tool["name"] for tool in result["tools"] if tool["calls"]}

    assert called("--tool", "*_attachment") == {"save_attachment", "read_attachment"}
    first, second = called("--shard", "1/2"), called("--shard", "2/2")
    assert not first & second and len(first | second) == 9
    assert "matches none" in mcprove("check", "--tool", "nothing", *target, status=2).stderr


def test_outside_the_sandbox_an_allowed_tool_touches_only_what_the_run_made():
    target = app("issues")
    mcprove("call", "create_issue", "--args", '{"title": "Mine", "body": "Keep this"}', *target)
    before = mcprove("call", "get_issue", "--args", '{"issue_id": 1}', *target).stdout
    result = report("check", "--sandbox", "off", "--allow", "*", "--gates", "2,3", *target)
    assert all(tool["answered"] for tool in result["tools"])
    assert mcprove("call", "get_issue", "--args", '{"issue_id": 1}', *target).stdout == before


@needs_sandbox
@pytest.mark.parametrize(
    ("variant", "found"),
    [
        ("", []),
        ("overbooks", [("writes-collide", "enrol")]),
        ("miscounts", [("writes-collide", "open_class")]),
        ("by-prefix", [("removal-wrong", "cancel_class")]),
    ],
)
def test_limits_counts_and_keys_that_begin_alike(variant, found):
    server = ["--env", f"VARIANT={variant}", "--", sys.executable, SERVERS / "sdk/classes.py"]
    result = report("check", "--gates", "behaviour", "--budget", "10m", *server)
    assert [(it["rule"], it["subject"]) for it in findings(result, "error")] == found
