"""How `check` spends its time and its servers, and what the one path of a call lets through."""

import json
import sys
from pathlib import Path

from harness import LEGACY, SERVERS, brief, findings, report
from sandbox_harness import needs_sandbox

BEHAVIOUR = ["--protocol", LEGACY, "--gates", "behaviour"]
SAVING = ["--save-transcript", "run.jsonl"]
UNSANDBOXED = ["--sandbox", "off", "--allow", "*"]


def errands(mode):
    return ["--", sys.executable, "-S", SERVERS / "errands.py", mode]


def events(kind):
    every = map(json.loads, Path("run.jsonl").read_text().splitlines())
    return [event for event in every if event.get("event") == kind]


def calls():
    """The connection, the probe and the `params` of each."""
    sent = [(event, json.loads(event["text"])) for event in events("send") if '"tools/call"' in event["text"]]
    return [(event["conn"], event.get("probe"), message["params"]) for event, message in sent]


def answered(result):
    return [tool["name"] for tool in result["tools"] if tool["answered"]]


@needs_sandbox
def test_every_slow_tool_gets_a_first_call():
    result = report("check", *BEHAVIOUR, "--budget", "18s", *errands("charts"), status=0)
    assert len(answered(result)) == 12


@needs_sandbox
def test_a_tool_that_was_never_called_is_put_down_to_time():
    result = report("check", *BEHAVIOUR, "--budget", "3s", *errands("charts"), status=0)
    uncalled = {tool["name"] for tool in result["tools"]} - set(answered(result))
    assert uncalled and uncalled <= {it["subject"] for it in result["skipped"] if it["cause"] == "limit"}
    assert "no generated arguments" not in json.dumps(result["skipped"])


def test_a_key_is_taken_from_a_list_with_no_sandbox():
    result = report("check", *BEHAVIOUR, *UNSANDBOXED, *errands("orders"))
    assert sorted(answered(result)) == ["add_order_line", "create_order", "list_products"]


@needs_sandbox
def test_a_correct_server_is_not_started_as_a_spare():
    result = report("check", *BEHAVIOUR, *SAVING, *errands("notes"), status=0)
    assert brief(findings(result, "error", "warning")) == []
    # No number is passed over, as that of a spare that was never used would be.
    opened = sorted(event["conn"] for event in events("open"))
    assert opened == list(range(1, len(opened) + 1))
    # For the first calls, the map, the walk, its scenes, the probes and memory.
    assert len(opened) <= 6


@needs_sandbox
def test_faults_are_confirmed_on_spares_in_the_same_order_each_time():
    def run():
        result = report("check", *BEHAVIOUR, "--budget", "10m", *SAVING, *errands("bad-notes"), status=1)
        assert {"update-wrong", "removal-wrong"} <= {it["rule"] for it in findings(result, "error")}
        assert {event["conn"] for event in events("open")} == {conn for conn, _, _ in calls()}
        # The number of memory samples depends on the machine.
        return [(probe, params["name"], params["arguments"]) for _, probe, params in calls() if probe != "memory"]

    assert run() == run()
    assert brief(findings(report("check", "run.jsonl", status=1), "error")) != []


@needs_sandbox
def test_a_path_in_the_fixture_works_in_every_sandbox():
    Path("data").mkdir()
    Path("data/a.txt").write_text("hello")
    report("check", *BEHAVIOUR, *SAVING, "--fixture", "data", *errands("files"), "{{fixture}}")
    called = {conn for conn, _, _ in calls()}
    assert len(called) > 1
    assert called == {event["conn"] for event in events("receive") if "bytes" in event["text"]}


def test_shrinking_names_no_process_that_could_exist():
    result = report("fuzz", "--protocol", LEGACY, "--runs", 20, *UNSANDBOXED, *SAVING, *errands("jobs"), status=1)
    assert "stop_job" in [it["subject"] for it in findings(result, "error")]
    pids = [params["arguments"].get("pid") for _, _, params in calls()]
    numbers = [pid for pid in pids if isinstance(pid, int)]
    assert numbers and min(numbers) > 2**22


DIES_AFTER_A_CANCEL = """
import os, sys, threading, time
sys.path.insert(0, sys.argv[1])
import signatures

def get_time(zone: str = "UTC") -> str:
    "Tells the time."
    time.sleep(0.1)
    return "Noon."

def lines(stdin):
    last = ""
    for line in stdin:
        if "notifications/cancelled" in line and "get_time" in last:
            threading.Timer(0.1, os._exit, [1]).start()
        if '"id"' in (last := line):
            yield line

sys.stdin = lines(sys.stdin)
signatures.serve(get_time, is_parallel=True)
"""


@needs_sandbox
def test_a_crash_at_the_end_of_a_dropped_call_is_not_put_down_to_the_next_call():
    Path("server.py").write_text(DIES_AFTER_A_CANCEL)
    flags = ["--protocol", LEGACY, "--gates", "protocol,behaviour"]
    result = report("check", *flags, "--", sys.executable, "-S", "server.py", SERVERS, status=1)
    [crash] = findings(result, "error")
    assert "after notifications/cancelled" in crash["message"], brief([crash])
