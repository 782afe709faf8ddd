"""Identities: what `check` finds with two users or two clients, and `as` in suites and libraries."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from harness import SERVERS, brief, findings, free_port, mcprove, report, run, serving, write_yaml
from library_harness import make_typescript_project, python

TENANTS = [sys.executable, str(SERVERS / "tenants.py")]
TOKENS = {"ann": "tok-ann-1234567", "ben": "tok-ben-7654321"}
USERS = [f"--identity={name}={token}" for name, token in TOKENS.items()]
CHECK = ["--gates", "security", "--budget", "10m"]
RULES = {"user-isolation", "session-unbound", "answers-crossed"}


def over_http(*words):
    return ["--start", shlex.join([*TENANTS, *words]), "http://127.0.0.1:{{port}}/mcp"]


def on_stdio(*words):
    return {
        "command": TENANTS[0],
        "args": [TENANTS[1], *words],
        "env": {"MEMO_FILE": "memos.json"},
        "identities": {name: {"env": {"MEMO_TOKEN": token}} for name, token in TOKENS.items()},
    }


def faults(result):
    parts = [part for it in findings(result, "error", "warning") for part in it.get("parts", [it])]
    return {(it["rule"], it["subject"], it["severity"]) for it in parts if it["rule"] in RULES}


def outcome(result):
    kind = next(it for it in result["tested"]["kinds"] if it["made_by"] == "add_memo")
    return next(it["outcome"] for it in kind["properties"] if it["fault"] == "users")


def test_each_leak_is_found_told_by_user_and_written_as_a_test():
    leaks = ["get_memo", "rename_memo", "close_memo", "add_remark", "delete_memo"]
    files = ["--save-transcript", "run.jsonl", "--report", "r.txt", "--report", "r.html", "--emit-tests", "found"]
    result = report("check", *CHECK, *USERS, *files, *over_http(*leaks, "session-user", "one-table"), status=1)
    expected = {("user-isolation", tool, "error") for tool in leaks}
    assert faults(result) == expected | {("session-unbound", None, "error"), ("answers-crossed", None, "error")}
    assert outcome(result) == "failed"
    assert faults(report("check", "run.jsonl", status=1)) == faults(result)

    steps = next(it for it in result["findings"] if it["rule"] == "user-isolation")["steps"]
    assert (steps[0]["as"], steps[0]["name"]) == ("ann", "add_memo")
    assert "1. as ann: add_memo {" in Path("r.txt").read_text()
    written = "".join(path.read_text() for path in Path().rglob("*.*")) + json.dumps(result)
    assert not [token for token in TOKENS.values() if token in written]

    tokens = {f"{name.upper()}_TOKEN": token for name, token in TOKENS.items()}
    assert {it["status"] for it in report("test", "found", env=tokens, status=1)["cases"]} == {"fail"}
    mcprove("test", "found", *USERS, *over_http())


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ("own-ids", "held"),
        ("everyone", "unchecked"),
        pytest.param("board", "held", marks=pytest.mark.slow),
        pytest.param("prose", "held", marks=pytest.mark.slow),
    ],
)
def test_a_correct_server_raises_no_alarm(style, expected):
    result = report("check", *CHECK, *USERS, *over_http(style), status=0)
    assert (faults(result), outcome(result)) == (set(), expected)


def test_users_on_stdio_share_the_files_of_one_sandbox():
    write_yaml("mcprove.yaml", {"targets": {"default": on_stdio("prose", "board", "search_memos", "close_memo")}})
    result = report("check", *CHECK, status=1)
    assert faults(result) == {("user-isolation", tool, "error") for tool in ("search_memos", "close_memo")}
    assert not Path("memos.json").exists()


def test_without_a_sandbox_the_other_users_own_records_are_spared():
    memo = {"title": "real", "body": "real", "status": "open", "remarks": [], "owner": "ben", "is_deleted": False}
    real = [{"id": number, **memo} for number in range(1, 200)]
    Path("memos.json").write_text(json.dumps(real))
    write_yaml("mcprove.yaml", {"targets": {"default": on_stdio("own-ids")}})
    result = report("check", *CHECK, "--sandbox", "off", "--allow", "*", status=0)
    assert outcome(result) == "held"
    assert [it for it in json.loads(Path("memos.json").read_text()) if it["owner"] == "ben"] == real


def test_one_user_is_enough_for_crossed_answers_and_the_rest_is_listed_as_not_checked():
    with serving([*TENANTS, "one-table"], free_port(), "http") as url:
        result = report("check", *CHECK, "--auth", TOKENS["ann"], url, status=1)
    assert faults(result) == {("answers-crossed", None, "error")}
    assert "keeping users apart" in [it["subject"] for it in result["skipped"]]


def test_a_second_token_that_is_refused_is_named_and_nothing_is_said_to_hold():
    result = report("check", *CHECK, USERS[0], "--identity=ben=tok-expired-000", *over_http(), status=(0, 1, 3))
    assert outcome(result) == "unchecked", brief(result["findings"])
    assert any('as "ben"' in it["reason"] for it in result["skipped"])


def test_a_step_is_made_as_the_user_that_it_names():
    add = {"tool": "add_memo", "args": {"title": "milk", "body": "oat"}}
    seen = {"tool": "list_memos", "expect": {"contains": ["milk"]}}
    unseen = {"tool": "list_memos", "expect": {"not_contains": ["milk"]}}
    both = {"parallel": [seen | {"as": "ben"}, unseen | {"as": "ann"}]}
    steps = [add | {"as": "ben"}, unseen, both, {"restart": True}, both]
    mcprove("test", write_yaml("as.yaml", {"name": "as", "server": on_stdio(), "steps": steps}))

    write_yaml("as.yaml", {"name": "as", "server": on_stdio(), "steps": [add | {"as": "bob"}]})
    assert 'no identity "bob"; it has ann' in mcprove("test", "as.yaml", status=2).stderr


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--identity", TOKENS["ann"], *over_http()], "takes NAME=TOKEN"),
        ([USERS[0], USERS[0], *over_http()], "the same NAME"),
        ([USERS[0], f"--identity=ben={TOKENS['ann']}", *over_http()], "are the same user"),
        ([*USERS, "--", *TENANTS], "needs `env`"),
    ],
)
def test_a_bad_identity_is_refused_without_its_token(args, said):
    stderr = mcprove("check", *args, status=2).stderr
    assert said in stderr and TOKENS["ann"] not in stderr


def test_the_python_library_calls_as_a_user():
    script = f"""
import mcprove
with mcprove.connect(**{on_stdio()!r}) as server:
    server.call("add_memo", {{"title": "milk", "body": "oat"}}, as_="ben")
    print([len(server.call("list_memos", as_=user).json["memos"]) for user in (None, "ann", "ben")])
"""
    assert python("-c", script).stdout.strip() == "[0, 0, 1]"


@pytest.mark.slow
def test_the_typescript_library_calls_as_a_user(tmp_path_factory):
    make_typescript_project(tmp_path_factory)
    Path("as.mjs").write_text(f"""
import {{ connect }} from 'mcprove';
const server = await connect({json.dumps(on_stdio())});
await server.call('add_memo', {{ title: 'milk', body: 'oat' }}, {{ as: 'ben' }});
for (const as of [undefined, 'ben']) console.log((await server.call('list_memos', {{}}, {{ as }})).json.memos.length);
await server.close();
""")
    assert run("node", "as.mjs").stdout.split() == ["0", "1"]
