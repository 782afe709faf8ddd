"""A server that is rate-limited, or on a loaded machine, is waited for and not blamed."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gateway_harness import Limiter, gateway
from harness import LEGACY, MODERN, SERVERS, brief, findings, report

BUSY = (429, {"Retry-After": "0.05"})


def calls(message, tool=None):
    name = message["params"].get("name") if message.get("method") == "tools/call" else None
    return name in ("add", "route", "ask_name") and tool in (None, name)


def rules(result):
    return sorted((it["rule"], it["severity"]) for it in result["findings"])


@pytest.mark.parametrize(
    ("name", "transport", "status"), [("ts", "http", 429), ("py", "http", 503), ("py", "sse", 429)]
)
def test_a_limit_changes_no_finding(peer, name, transport, status):
    [url], limiter = peer(name, transport), Limiter(every=13, status=status)
    flags = ["--gates", "protocol", "--transport", transport]
    with gateway(url, limiter) as limited:
        result = report("check", *flags, limited, status=0)
    unlimited = report("check", *flags, url, status=0)
    assert rules(result) == rules(unlimited)
    assert result["servers"][0]["revisions"] == unlimited["servers"][0]["revisions"]
    assert [it for it in result["skipped"] if it["cause"] == "busy"] == []
    # Each pause is met once or twice, by a client that then waits.
    assert 2 < limiter.refused <= 2 * (limiter.passed // limiter.every + 1)


def test_a_tool_that_is_always_turned_away_is_not_checked(peer):
    [url] = peer("ts", "http")
    with gateway(url, lambda it: (503, BUSY[1]) if calls(it, "route") else None) as limited:
        result = report("check", "--protocol", MODERN, limited, status=0)
    assert brief(findings(result, "error", "warning")) == []
    assert {it["subject"] for it in result["skipped"] if it["cause"] == "busy"} == {"route"}
    assert {it["name"]: it["answered"] for it in result["tools"]}["add"]


@pytest.mark.parametrize("retry_after", ["0.05", "86400"])
def test_a_server_that_lets_nothing_through_is_not_tested(peer, retry_after):
    seen = []
    with gateway(peer("ts", "http")[0], lambda it: seen.append(it) or (429, {"Retry-After": retry_after})) as limited:
        result = report("check", limited, status=3)
    assert [it["connect_cause"] for it in result["findings"]] == ["busy"]
    assert len(seen) == (4 if retry_after == "0.05" else 1)


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_a_call_that_is_only_accepted_is_an_error(peer, revision):
    with gateway(peer("ts", "http")[0], lambda it: (202, {}) if calls(it, "route") else None) as url:
        result = report("check", "--protocol", revision, url, status=1)
    assert [(it["rule"], it["subject"]) for it in findings(result, "error")] == [("http-reply", "route")]


@contextlib.contextmanager
def crowded_processor():
    """Yields the start of a command that gets about a tenth of one processor."""
    pin = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    spinners = [subprocess.Popen([*pin, sys.executable, "-c", "while True: pass"]) for _ in range(9)]
    try:
        yield pin
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="needs Linux's scheduler statistics")
def test_a_starved_server_is_neither_slow_nor_stuck():
    Path("mcprove.yaml").write_text("thresholds: {discovery: 400ms}")
    # A list takes it 0.1 s of work and its exit 0.5 s, which the crowd stretches past both bounds.
    server = [sys.executable, SERVERS / "plain.py", "work_on_list=100", "work_at_end=500"]
    with crowded_processor() as pin:
        # The sandbox has a session of its own, which Linux would give a fair share of the processor.
        flags = ["--sandbox", "off", "--gates", "behaviour,protocol", "--protocol", LEGACY]
        result = report("check", *flags, "--", *pin, *server)
    assert {it["name"]: it["min_ms"] for it in result["timings"]}["tools/list"] > 400
    assert {"slow-response", "outlives-stdin", "hang"}.isdisjoint(it["rule"] for it in result["findings"])


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="needs Linux's scheduler statistics")
@pytest.mark.parametrize(("habit", "is_slow"), [("threads", False), ("children", False), ("sleeps", True)])
def test_the_waits_of_workers_that_have_ended_do_not_count(habit, is_slow):
    Path("mcprove.yaml").write_text("thresholds: {tool_call: 700ms}")
    flags = ["--sandbox", "off", "--gates", "behaviour", "--protocol", LEGACY, "--budget", "8s"]
    with crowded_processor() as pin:
        result = report("check", *flags, "--", *pin, sys.executable, SERVERS / "quirks.py", habit)
    assert {it["name"]: it["min_ms"] for it in result["timings"]}["first"] > 700
    assert ("slow-response" in [it["rule"] for it in result["findings"]]) == is_slow
