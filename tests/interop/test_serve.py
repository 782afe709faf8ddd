"""mcprove as an MCP server: it passes its own check, clients can use it, and it keeps to what is allowed."""

import contextlib
import json
import os
import shlex
import socket
import time
from pathlib import Path

import pytest

from harness import BINARY, ENV, LEGACY, MODERN, PATIENCE, brief, findings, mcprove, report, write_yaml
from judge_harness import contract
from mock_harness import as_target, call, listening, text_of, use
from publishing_harness import bundle, npm, skill, under, write
from serve_harness import session

SERVER = shlex.join([str(BINARY), "mock", "contract.json"])
STEP = {"tool": "search_notes", "args": {"word": "bread"}}
PRIVATE = "kept-outside"


@pytest.fixture(autouse=True)
def project(in_empty_folder):
    contract()
    write("project", skill() | under("bundle", bundle()) | under("package", npm()))
    write("outside", skill(name=PRIVATE, description="") | {"suite.yaml": f"{PRIVATE}: 1\n", "file": PRIVATE})
    tests = [{"name": "passes", "steps": [STEP]}, {"name": "fails", "steps": [STEP | {"expect": {"equals": "No."}}]}]
    write_yaml("project/suite.yaml", {"tests": tests})


@contextlib.contextmanager
def served(transport, *flags):
    if transport == "stdio":
        yield [str(BINARY), "serve", *flags]
    else:
        with listening("serve", *flags) as url:
            yield url


def ask(request, *flags):
    with session("--allow-dir", "project", "--allow-server", SERVER, *flags) as (send, receive):
        send(*request, id=1)
        return receive()["result"]


def assert_refused(result, flag):
    assert result.get("isError") and flag in text_of(result), result
    assert PRIVATE not in text_of(result) and not Path("started").exists()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(("transport", "flags"), [("stdio", []), ("http", ["--allow-dir", "project"])])
def test_it_passes_its_own_strict_check(transport, flags):
    with served(transport, *flags) as server:
        result = report("check", "--strict", *as_target(server))
    assert (brief(findings(result, "error", "warning")), result["verdict"]) == ([], "passed")


@pytest.mark.parametrize(
    ("sdk", "transport", "revision"), [("v1", "stdio", LEGACY), ("v2", "http", MODERN), ("py", "stdio", MODERN)]
)
def test_an_official_client_calls_every_tool(sdk, transport, revision):
    calls = [
        call("validate_mcp_server", server=SERVER, gates=[1]),
        call("validate_skill", path="notes"),
        call("validate_extension", path="project/bundle"),
        call("validate_package", path=str(Path("project/package").resolve())),
        call("run_tests", suite="suite.yaml"),
        call("get_report", report_id="r5"),
        call("list_validators", rule="crash"),
        call("describe_server"),
        call("call_tool", tool=STEP["tool"], arguments=STEP["args"]),
        call("try_tests", tests=json.dumps({"name": "finds", "steps": [STEP | {"expect": {"not_empty": True}}]})),
    ]
    with served(transport, "--allow-dir", "project", "--allow-server", SERVER) as server:
        listed, *results = use(sdk, server, [["tools/list", {}], *calls], revision)["results"]
    assert {tool["name"] for tool in listed["tools"]} == {params["name"] for _, params in calls}
    writers = {tool["name"] for tool in listed["tools"] if not tool["annotations"]["readOnlyHint"]}
    assert writers == {"validate_mcp_server", "run_tests", "describe_server", "call_tool", "try_tests"}
    assert [text_of(result) for result in results if result.get("isError")] == []
    *checked, tested, again, explained, described, called, tried = (it["structuredContent"] for it in results)
    assert STEP["tool"] in described["brief"]["test_these"] and not called["refused"] and tried["passed"] == 1
    assert [result["verdict"] for result in checked] == ["passed"] * 4
    assert [test["name"] for test in tested["failed_tests"]] == ["fails"]
    assert again["failed_tests"] == tested["failed_tests"] and explained["rules"][0]["remedy"]


def test_progress_rises_and_stops_with_the_result():
    with session("--allow-server", f"sh -c {shlex.quote(f'sleep 0.3; exec {SERVER}')}") as (send, receive):
        send("tools/call", call("validate_mcp_server", gates=[1])[1] | {"_meta": {"progressToken": "p"}}, id=1)
        updates = []
        while "id" not in (message := receive()):
            updates.append(message["params"])
        send("ping", {}, id=2)
        assert receive()["id"] == 2
    steps = [update["progress"] for update in updates]
    assert steps and steps == sorted(set(steps)) and all(it["progressToken"] == "p" and it["message"] for it in updates)


@pytest.mark.parametrize("request_", [call("validate_mcp_server"), call("run_tests", suite="suite.yaml")], ids=str)
def test_cancelling_ends_the_servers_process(request_):
    def has_ended():
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return True

    # It would outlast the test's patience, as would the wait for its answer.
    write_yaml("mcprove.yaml", {"timeout": "20m", "sandbox": "off"})
    silent = "sh -c 'echo $$ > new; mv new pid; exec sleep 900'"
    with session("--allow-dir", "project", "--allow-server", silent) as (send, receive):
        send(*request_, id=1)
        wait_until(Path("pid").exists)
        pid = int(Path("pid").read_text())
        send("notifications/cancelled", {"requestId": 1})
        wait_until(has_ended)
        send("ping", {}, id=2)
        assert receive()["id"] == 2


def test_the_config_allows_targets_and_folders():
    write_yaml("mcprove.yaml", {"targets": {"notes": SERVER}, "serve": {"folders": ["outside"]}})
    assert ask(call("validate_mcp_server", server="notes", gates=[1]))["structuredContent"]["verdict"] == "passed"
    assert ask(call("validate_skill", path="outside"))["structuredContent"]["verdict"] == "failed"


@pytest.mark.parametrize("server", ["touch started", f"{SERVER} --seed 2", f"{SERVER}; touch started", str(BINARY)])
def test_other_commands_are_refused(server):
    assert_refused(ask(call("validate_mcp_server", server=server)), "--allow-server")
    assert_refused(ask(call("run_tests", suite="suite.yaml", server=server)), "--allow-server")


def test_a_url_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        assert_refused(ask(call("validate_mcp_server", server=f"{url}/2"), "--allow-server", url), "--allow-server")
        write_yaml("project/suite.yaml", {"server": url, "steps": [STEP]})
        assert_refused(ask(call("run_tests", suite="suite.yaml")), "--allow-server")
        listener.setblocking(False)
        pytest.raises(BlockingIOError, listener.accept)


@pytest.mark.parametrize(
    "path", ["{}/outside", "{}/missing", "../outside", "project/../outside", "link", "{}/project2"]
)
def test_paths_outside_are_refused(path, tmp_path):
    write(".", {"project/link": tmp_path / "outside", "project2/file": ""})
    path = path.format(tmp_path)
    requests = [call(f"validate_{kind}", path=path) for kind in ("skill", "extension", "package")]
    for request in [*requests, call("run_tests", suite=path), call("run_tests", suite="suite.yaml", fixture=path)]:
        assert_refused(ask(request), "--allow-dir")


def test_links_inside_an_allowed_folder_are_not_followed_out(tmp_path):
    links = {"a/SKILL.md": f"{PRIVATE}/SKILL.md", "b/package.json": "file", "c/1.yaml": "suite.yaml"}
    write("project", {name: tmp_path / "outside" / target for name, target in links.items()})
    assert_refused(ask(call("run_tests", suite="c")), "--allow-dir")
    for request in (call("validate_skill", path="a"), call("validate_package", path="b")):
        assert "skill-frontmatter" not in (said := text_of(ask(request))) and "not JSON" not in said


PROGRAM = {"command": str(BINARY), "args": ["mock", "contract.json"]}
SUITES = {
    "exec": {"steps": [STEP | {"expect": {"exec": ["touch", "../started"]}}]},
    "exec in teardown": {"teardown": [STEP | {"expect": {"exec": ["touch", "../started"]}}]},
    "run": {"setup": [{"run": "touch ../started"}]},
    "start": {"server": {"start": "touch started", "url": "http://127.0.0.1:{{port}}/mcp"}},
    "reset": {"server": PROGRAM | {"reset": "touch started"}},
    "service": {"server": PROGRAM | {"services": [{"command": "touch started", "ready": 9200}]}},
    "migration": {"server": {"services": [{"postgres": {"migrate": "touch started"}}]}},
    "recording": {"upstream": [{"recording": "../outside/file.json"}]},
    "own server": {"server": "touch started"},
    "own server with the fixture": {"server": {"command": "touch", "args": ["started", "{{fixture}}"]}},
    "extra env": {"server": PROGRAM | {"env": {"NOTES": "1"}}},
    "other folder": {"server": PROGRAM | {"cwd": "outside"}},
    "file outside": {"steps": [STEP | {"expect": {"file_contains": {"outside/file": "x"}}}]},
    "file above the fixture": {"steps": [STEP | {"expect": {"file_unchanged": ["{{fixture}}/../file"]}}]},
}


@pytest.mark.parametrize("name", SUITES)
def test_suites_that_reach_further_are_refused(name):
    write_yaml("project/suite.yaml", {"steps": [STEP]} | SUITES[name])
    assert_refused(ask(call("run_tests", suite="suite.yaml", fixture="notes")), "--trust-suites")


def test_a_trusted_suite_may_run_a_command():
    write_yaml("project/suite.yaml", SUITES["exec"])
    assert ask(call("run_tests", suite="suite.yaml"), "--trust-suites")["structuredContent"]["verdict"] == "passed"
    assert Path("started").exists()


@pytest.mark.parametrize("fixed", [None, "a-token-of-the-users"])
def test_over_http_only_the_holder_of_the_token_is_served(fixed, monkeypatch):
    if fixed:
        monkeypatch.setitem(ENV, "MCPROVE_SERVE_TOKEN", fixed)
    with listening("serve") as url:
        bare, token = url.split("?token=")
        assert token == (fixed or token)
        for stranger in ([bare], [bare.replace("/mcp", "/sse")], [f"{bare}?token=wrong"], [bare, "--auth", "wrong"]):
            assert "401" in mcprove("list", *stranger, status=3).stderr
        for holder in ([url], [url.replace("/mcp", "/sse")], [bare, "--auth", token]):
            assert "run_tests" in mcprove("list", *holder).stdout
