"""What was cut, given up or kept out is not checked: it is no finding, no pass, and not gone."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from dashboard_harness import dashboard
from harness import BINARY, ENV, LEGACY, PATIENCE, SERVERS, brief, findings, mcprove, report, write_yaml
from library_harness import python

COMMAND = [sys.executable, str(SERVERS / "moody.py")]
QUICK = ["--protocol", LEGACY, "--retry-delay", "10ms"]
BEHAVIOUR = [*QUICK, "--gates", "behaviour"]
LARGE_PATTERN = "^([a-z]{1,1000}){1,1000}$"
LONG_ID = 2**70 + 1


def moody(**moods):
    Path("moods.json").write_text(json.dumps(moods))
    return ["--", *COMMAND]


def status_of(result, gate):
    return {it["name"]: it["status"] for it in result["gates"]}[gate]


def causes(result):
    return {it["cause"] for it in result["skipped"]}


def test_only_a_real_answer_counts():
    refusals = {
        "members": json.dumps({"error": "Down", "error_type": "X", "hint": "Go", "retryable": False, "pool": "a"}),
        "result": json.dumps({"result": "error", "reason": "Hash mismatch", "file_hash": None}),
        "status": json.dumps({"status": "not_found"}),
        "long": "That pool was not found. There are: " + "pool, " * 200,
        "chinese": "错误：任务不存在",
    }
    records = {"job": json.dumps({"id": 7, "status": "failed", "error": "Out of memory"})}
    result = report("check", *QUICK, "--gates", "protocol", *moody(says=refusals | records))
    assert [it["name"] for it in result["tools"] if it["answered"]] == ["job"]


@pytest.mark.parametrize("command", [["check"], ["fuzz", "--runs", 10]])
def test_a_run_in_which_no_tool_answered_has_no_verdict(command):
    result = report(*command, *QUICK, *moody(says={"count": '{"ok": false}'}), status=3)
    assert result["reasons"] == ["no tool gave a real answer"]
    assert "0 of 1 tool answered" in mcprove(*command, *QUICK, "--", *COMMAND, status=3).stdout
    assert (status_of(result, "security"), status_of(result, "behaviour")) == ("skip", "skip")


@pytest.mark.parametrize("in_result", [False, True])
def test_a_rate_limit_on_stdio_is_no_finding_and_no_pass(in_result):
    server = moody(limit=4, in_result=in_result)
    result = report("check", *QUICK, *server, status=(0, 3))
    assert brief(findings(result, "error", "warning")) == []
    assert "busy" in causes(result)
    assert status_of(result, "behaviour") == "skip"
    report("check", *QUICK, "--strict", *server, status=3)


def test_a_request_that_a_rate_limit_refused_is_sent_again_under_a_new_id():
    result = report("check", *QUICK, "--gates", "protocol", *moody(every=3), status=(0, 3))
    assert brief(findings(result, "error", "warning")) == []
    assert result["reach"]["answered"] == 2


def test_a_run_that_the_budget_cut_short_does_not_pass_under_strict():
    flags = [*BEHAVIOUR, "--budget", "3s", *moody(delay=0.2)]
    result = report("check", "--strict", *flags, status=3)
    assert "limit" in causes(result)
    assert status_of(result, "behaviour") == "skip"


def test_a_finding_leaves_the_baseline_only_when_it_was_looked_for():
    def again(*flags, **moods):
        files = ["--baseline", "b.json", "--save-baseline", "b.json", "--fail-on-regression"]
        result = report("check", *BEHAVIOUR, *files, *flags, *moody(**moods), status=(0, 1, 3))
        return result.get("baseline"), [it["rule"] for it in json.loads(Path("b.json").read_text())["findings"]]

    assert again(crashes=True)[1] == ["crash"]
    for flags, moods in [(["--budget", "2s"], {"delay": 0.4}), (["--tool", "total"], {}), ([], {"limit": 3})]:
        changes, kept = again(*flags, **moods)
        assert (changes["improvements"], kept) == ([], ["crash"])
        assert changes["unchecked"] == ["error crash in count: was not checked again"]
    changes, kept = again()
    assert (changes["improvements"], kept) == (["error crash in count: is gone"], [])


def test_a_part_of_the_tools_does_not_lift_a_rejection():
    def standing(*flags, **moods):
        result = report("check", *QUICK, "--gates", "3,5", *flags, *moody(**moods), status=(1, 3))
        return result["review"]["status"]

    standing(crashes=True)
    with dashboard() as board:
        board.decide("reject")
        assert standing("--tool", "total", crashes=True) == "rejected"
        assert standing("--shard", "2/2", crashes=True) == "rejected"
        assert "crashed" in board.send("GET", "/review/1").text
    assert standing() == "escalated"


def test_the_answer_to_a_call_that_fuzz_gave_up_is_no_stray():
    result = report("fuzz", *QUICK, "--duration", "4s", *moody(delay=0.15), status=0)
    assert brief(findings(result, "error", "warning")) == []


def test_a_panic_in_a_call_is_not_blamed_on_our_cancelling_it():
    flags = [*QUICK, "--gates", "protocol,behaviour", "--timeout", "1s"]
    [found] = findings(report("check", *flags, *moody(poisoned=True), status=1), "error")
    assert (found["rule"], found["subject"]) == ("hang", "count")
    assert "panicked" in json.dumps(found["evidence"])


def judged(*events):
    """The errors in a transcript that has these events after its opening."""
    opening = {"protocolVersion": LEGACY, "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}}
    start = [{"event": "open", "transport": "stdio", "target": "a"}, sent(1, "initialize"), received(1, opening)]
    all_events = [*start, {"event": "ready", "revision": LEGACY}, *events]
    lines = [{"mcprove_transcript": 1}, *({"us": at, "conn": 1} | it for at, it in enumerate(all_events))]
    Path("t.jsonl").write_text("".join(json.dumps(it) + "\n" for it in lines))
    return [it["rule"] for it in findings(report("check", "t.jsonl"), "error")]


def sent(seq, method, params=None, **more):
    request = {"jsonrpc": "2.0", "id": seq, "method": method, "params": params or {}}
    return {"event": "send", "seq": seq, "text": json.dumps(request), **more}


def received(seq, result):
    return {"event": "receive", "text": json.dumps({"jsonrpc": "2.0", "id": seq, "result": result})}


def test_a_probe_that_we_gave_up_is_not_judged():
    probe = sent(2, "ping", probe="after-drop")
    assert judged(probe) == ["no-recovery"]
    assert judged(probe, {"event": "given_up", "seq": 2}) == []


def test_a_call_that_was_answered_late_does_not_hang():
    def timed_out(seq):
        failure = {"event": "unanswered", "seq": seq, "failure": {"cause": "timeout", "ms": 1000}}
        return sent(seq, "tools/call", {"name": "count", "arguments": {}}), failure

    assert judged(*timed_out(2), *timed_out(3)) == ["hang"]
    assert judged(*timed_out(2), *timed_out(3), received(3, {"content": []})) == []


def suite(*steps):
    write_yaml(Path("t.yaml"), {"server": {"command": COMMAND[0], "args": COMMAND[1:]}, "steps": list(steps)})
    return "t.yaml"


def test_a_pattern_that_is_too_large_is_said_to_be_unchecked():
    server = moody(pattern=LARGE_PATTERN)
    schema = {"properties": {"id": {"pattern": LARGE_PATTERN}}}
    step = {"tool": "count", "args": {"word": "a"}, "expect": {"schema": schema}}
    assert "too large to check" in mcprove("test", suite(step), status=1).stdout
    skipped = report("check", *QUICK, "--gates", "protocol", *server)["skipped"]
    assert [it["subject"] for it in skipped if "too large to check" in it["reason"]] == ["count"]


def test_a_long_integer_keeps_its_digits_in_a_capture_and_in_python():
    moody(says={"count": json.dumps({"id": LONG_ID}), "total": f"item {LONG_ID}"})
    first = {"tool": "count", "args": {"word": "a"}, "capture": {"id": "$.id"}}
    mcprove("test", suite(first, {"tool": "total", "args": {"word": "a"}, "expect": {"equals": "item {{id}}"}}))
    program = f"""
import mcprove
with mcprove.connect(command={COMMAND[0]!r}, args={COMMAND[1:]!r}) as server:
    print(server.call("count", {{"word": "a"}}).json["id"])"""
    assert python("-c", program).stdout.strip() == str(LONG_ID)


def test_a_strict_mock_tells_long_integers_apart():
    def call(seq, number):
        return sent(seq, "tools/call", {"name": "count", "arguments": {"id": number}})

    tools = {"tools": [{"name": "count", "inputSchema": {"type": "object"}}]}
    answer = {"content": [{"type": "text", "text": "recorded"}]}
    judged(sent(2, "tools/list"), received(2, tools), call(3, LONG_ID), received(3, answer))
    hello = sent(1, "initialize", {"protocolVersion": LEGACY, "capabilities": {}})
    lines = "".join(it["text"] + "\n" for it in (hello, call(2, LONG_ID + 1), call(3, LONG_ID)))
    options = dict(input=lines, env=ENV, capture_output=True, text=True, timeout=PATIENCE)
    replies = subprocess.run([BINARY, "mock", "t.jsonl", "--strict"], **options).stdout.splitlines()
    by_id = {it["id"]: it for it in map(json.loads, replies)}
    assert "Nothing is recorded" in json.dumps(by_id[2])
    assert by_id[3]["result"] == answer
