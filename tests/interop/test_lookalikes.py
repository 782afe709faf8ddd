"""Tools that are not what they seem raise no alarm, and those that are hard to call are reached."""

import sys

import pytest

from harness import SERVERS, brief, findings, report
from sandbox_harness import needs_sandbox

pytestmark = needs_sandbox


def check(*server, **options):
    flags = ["--gates", "behaviour", "--budget", "10m", "--no-instrument"]
    result = report("check", *flags, "--", sys.executable, SERVERS / server[0], *server[1:], **options)
    assert [tool["name"] for tool in result["tools"] if not tool["answered"]] == []
    return result


def faults(result):
    return [(it["rule"], it["subject"]) for it in findings(result, "error", "warning")]


@pytest.mark.parametrize("name", ["vault", "tasks", "graph", "todos", "crowded", "recall"])
def test_a_correct_server_gets_no_alarm(name):
    result = check("lookalikes.py", name)
    assert brief(findings(result, "error", "warning")) == [] and result["tested"]["kinds"]


def test_among_many_tools_one_that_is_named_after_the_records_is_still_blamed():
    assert faults(check("lookalikes.py", "crowded", env={"BROKEN": "1"})) == [("update-wrong", "rename_task")]


def test_values_are_taken_from_prose_and_idle_options_are_dropped():
    result = check("lookalikes.py", "fussy")
    assert faults(result) == [("parameter-wrong", "convert")]
    assert [it["subject"] for it in result["skipped"] if it["cause"] == "no_answer"] == []


@pytest.mark.parametrize(
    ("variant", "found"),
    [
        ("correct", []),
        ("payments_race", [("writes-collide", "pay")]),
        ("taken_before_check", [("refusal-changes-state", "use_tickets")]),
        ("cursor_drops_filter", [("paging-wrong", "list_donors")]),
        ("limit_before_match", [("paging-wrong", "search_donors")]),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_amounts_and_limits(variant, found):
    assert faults(check("pledges.py", env={"VARIANT": variant})) == found
