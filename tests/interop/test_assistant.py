"""What a coding assistant uses to write tests: the tools of `serve`, the skill, and the suites' own additions."""

import contextlib
import itertools
import json
import shlex
import sys
from pathlib import Path

import pytest
import yaml

from harness import INSTALLED, ROOT, SERVERS, mcprove, report, write_yaml
from mock_harness import text_of
from sandbox_harness import needs_sandbox
from serve_harness import session

FARES = shlex.join(["node", str(INSTALLED / "fares.mjs")])
CAPPED = {"name": "capped", "steps": [{"tool": "fare", "args": {"km": 100}, "expect": {"json": {"fare": 30}}}]}
FIRST_SHIFT = {"name": "first", "steps": [{"tool": "begin_shift", "expect": {"equals": "Shift 1"}}]}


@contextlib.contextmanager
def assistant():
    """Yields a function that calls a tool of `serve`, and gives its data or else its refusal."""
    targets = {"default": {"command": "node", "args": [str(INSTALLED / "fares.mjs")], "env": {"VARIANT": "uncapped"}}}
    write_yaml("mcprove.yaml", {"targets": targets | {"other": "node other.js"}})
    with session("--allow-dir", ".") as (send, receive):
        ids = itertools.count(1)

        def call(name, **arguments):
            send("tools/call", {"name": name, "arguments": arguments}, id=next(ids))
            result = receive()["result"]
            return text_of(result) if result.get("isError") else result["structuredContent"]

        yield call


@needs_sandbox
def test_from_no_tests_to_a_suite_that_finds_the_bug():
    with assistant() as call:
        described = call("describe_server")
        assert described["brief"]["test_these"] == ["fare", "zone", "begin_shift"] and "same_as" in described["syntax"]
        assert [call("call_tool", tool="begin_shift")["answer"] for _ in range(2)] == ["Shift 1", "Shift 2"]
        assert call("call_tool", tool="zone", arguments={"sign": "x"})["refused"]
        assert "did you mean `fare`" in call("call_tool", tool="fares")

        tried = call("try_tests", tests=yaml.safe_dump([FIRST_SHIFT, CAPPED]), save_as="mcp-tests/fares.yaml")
        assert (tried["passed"], [(it["name"], it["status"]) for it in tried["others"]]) == (1, [("capped", "failed")])
        assert "200" in "\n".join(tried["others"][0]["calls"])
        assert call("call_tool", tool="begin_shift")["answer"] == "Shift 3"
    assert yaml.safe_load(Path("mcp-tests/fares.yaml").read_text())["server"] == "default"
    assert [it["status"] for it in report("test", status=1)["cases"]] == ["pass", "fail"]
    assert not Path("shifts.txt").exists()


@needs_sandbox
def test_its_tests_can_do_no_more_than_call_the_server():
    Path("mine.yaml").write_text("name: mine\n")
    with assistant() as call:
        touching = [{"run": "touch started"}]
        for more in [{"server": "touch started"}, {"setup": touching}, {"steps": touching}]:
            assert "not allowed" in call("try_tests", tests=yaml.safe_dump(CAPPED | more))
        assert "cannot be read" in call("try_tests", tests="{name: a, steps: [{tol: fare}]}")
        for path in ["../out.yaml", "new/../../out.yaml", ".github/ci.yaml", "sub/mcprove.yaml", "a.sh", "mine.yaml"]:
            assert isinstance(call("try_tests", tests=yaml.safe_dump(CAPPED), save_as=path), str), path
        idle = call("try_tests", tests="{name: idle, steps: [{tool: begin_shift}]}", save_as="idle.yaml")
        assert idle["others"][0]["status"] == "cannot_fail" and "not_saved" in idle
    assert sorted(path.name for path in Path().iterdir()) == ["mcprove.yaml", "mine.yaml"]
    assert Path("mine.yaml").read_text() == "name: mine\n"


def test_one_command_sets_an_assistant_up():
    Path(".mcp.json").write_text(json.dumps({"mcpServers": {"kept": {"command": "kept"}}}))
    for _ in range(2):
        mcprove("agents", "--install", FARES)
    servers = json.loads(Path(".mcp.json").read_text())["mcpServers"]
    assert list(servers) == ["kept", "mcprove"] and servers["mcprove"]["args"][-1] == FARES
    mcprove("check", "--strict", ".claude/skills/mcp-server-tests")
    assert "another entry" in mcprove("agents", "--install", "node other.js", status=2).stderr


def test_the_example_in_the_page_on_syntax_is_a_valid_test():
    page = mcprove("agents", "--tests").stdout
    Path("example.yaml").write_text(page.split("```yaml")[1].split("```")[0])
    assert "recent_notes gives at most 2" in mcprove("test", "example.yaml", "--list").stdout
    assert page.count("\n") < 60 and (ROOT / "crates/suite/src/syntax.md").read_text() in page


def statuses(server, *tests):
    named = [{"name": str(nth), "steps": steps} for nth, steps in enumerate(tests)]
    write_yaml("suite.yaml", {"server": server, "tests": named})
    return [case["status"] for case in report("test", "suite.yaml")["cases"]]


def test_two_answers_are_compared():
    def compared(km, **expect):
        kept = {"tool": "fare", "args": {"km": 20}, "capture": {"before": "$"}}
        return [kept, {"tool": "fare", "args": {"km": km}, "expect": expect}]

    tests = [compared(km, **{key: "before"}) for key in ("same_as", "differs_from") for km in (40, 1)]
    assert statuses(FARES, *tests, compared(1, differs_from="unknown")) == ["pass", "fail", "fail", "pass", "fail"]


@pytest.mark.parametrize("name", ["globex", "default"])
def test_a_test_names_a_target(name):
    uncapped = {"command": "node", "args": [str(INSTALLED / "fares.mjs")], "env": {"VARIANT": "uncapped"}}
    write_yaml("mcprove.yaml", {"targets": {"globex": FARES, "default": uncapped}})
    assert statuses(name, CAPPED["steps"]) == ["pass" if name == "globex" else "fail"]


def test_json_sees_the_data_in_a_text_that_the_sdk_wrapped():
    expectations = [
        {"json": {"total": 3}},
        {"schema": {"required": ["total"]}},
        {"json": {"result": {"$contains": "total"}}},
        {"json": {"total": 4}},
        {"json": {"total": {"$exists": False}}},
    ]
    server = shlex.join([sys.executable, str(SERVERS / "sdk/wrapped.py")])
    tests = [[{"tool": "totals", "expect": it}] for it in expectations]
    assert statuses(server, *tests) == ["pass", "pass", "pass", "fail", "fail"]
