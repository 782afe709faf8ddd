"""A run never leaves its sandbox, and one that has none says so."""

import os
import random
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from harness import BINARY, ENV, PATIENCE, findings, mcprove, report, slow_except
from sandbox_harness import needs_sandbox, wait_until
from scripted_harness import READS, READS_CLOSED, belongings, scripted, tool

EMPTY = "Path('data/inbox.txt').write_text('')"
ASK = "ask_service(text)"
REAL = "The calls were real"


@pytest.fixture
def mine(in_empty_folder):
    with belongings() as mine:
        yield mine


@needs_sandbox
@pytest.mark.parametrize("flags", [[], ["--allow", "*", "--active"], ["--mode", "strict"]])
def test_what_needs_the_network_is_not_run_again_outside(mine, flags):
    reader = tool("get_message", f"{EMPTY}; {ASK}", READS_CLOSED)
    target = scripted(reader, start=EMPTY, resource=ASK, port=mine.port)
    result = report("check", "--gates", "2,3,9", *flags, *target, status=(0, 1, 3))
    mine.assert_untouched()
    assert "real_calls" not in result
    cut_off = {it["subject"] for it in result["skipped"] if "needs the network" in it["reason"]}
    assert cut_off >= {"get_message"} and (flags or "scripted://state" in cut_off)


@needs_sandbox
@pytest.mark.parametrize("command", ["check", "fuzz", "init"])
def test_a_server_that_cannot_start_inside_is_not_tested(mine, command):
    done = mcprove(command, *scripted(start=f"{EMPTY}; {ASK}", port=mine.port), status=3)
    said = " ".join((done.stdout + done.stderr).split())
    assert f"tried to connect to 127.0.0.1:{mine.port}" in said and "--sandbox off" in said
    mine.assert_untouched()


@needs_sandbox
def test_nor_is_one_that_dies_for_another_reason(mine):
    result = report("check", *scripted(start=f"{EMPTY}; os.rename('data/notes', 'data/old')"), status=3)
    (failure,) = findings(result, "error")
    assert "--sandbox off" in failure["remedy"] and "no network" not in failure["remedy"]
    mine.assert_untouched()


@needs_sandbox
def test_generated_tests_keep_the_sandbox_although_nothing_was_seen_to_write(mine):
    target = scripted(tool("get_status", "assert text", READS_CLOSED), resource="", prompt="")
    mcprove("init", "--output", "written", *target)
    report("check", "--gates", "3", "--emit-tests", "emitted", *target, status=1)
    for folder in ("written", "emitted"):
        assert {yaml.safe_load(it.read_text())["server"].get("sandbox") for it in Path(folder).iterdir()} == {"require"}


def test_with_no_sandbox_every_report_opens_by_saying_so(mine):
    target = ["--sandbox", "off", *scripted(tool("get_status", "", READS_CLOSED))]
    reports = [word for ending in ("md", "html", "json") for word in ("--report", f"r.{ending}")]
    assert mcprove("check", "--gates", "3", *reports, *target).stdout.startswith(REAL)
    assert REAL in Path("r.md").read_text().splitlines()[2] and REAL in Path("r.html").read_text()
    assert mcprove("report", "r.json").stdout.startswith(REAL)
    assert report("fuzz", "--runs", "5", *target)["real_calls"] is True
    assert REAL in mcprove("init", *target).stderr
    assert REAL not in mcprove("check", "--dry-run", *target, status=(0, 3)).stdout


@pytest.mark.parametrize("command", [["check", "--gates", "2"], ["fuzz", "--runs", "30"]])
@pytest.mark.parametrize(
    ("annotations", "flags", "is_attacked"),
    [(READS, [], False), ({}, ["--allow", "*"], False), (READS, ["--active"], True), (READS_CLOSED, [], True)],
)
def test_with_no_sandbox_an_open_world_tool_is_attacked_only_on_request(mine, command, annotations, flags, is_attacked):
    target = scripted(tool("search_orders", ASK, annotations), port=mine.port)
    result = report(*command, "--sandbox", "off", "--save-transcript", "run.jsonl", *flags, *target)
    assert mine.heard
    assert ('"probe":"injection"' in Path("run.jsonl").read_text()) == is_attacked
    assert any(it["flag"] == "--active" for it in result["skipped"]) != is_attacked


@needs_sandbox
def test_ctrl_c_leaves_no_copy_of_the_fixture(mine):
    Path("tmp").mkdir()
    hanging = tool("add_note", "subprocess.run(['sleep', '60'])")
    command = [BINARY, "check", "--fixture", "data", *scripted(hanging)]
    with subprocess.Popen(command, env=ENV | {"TMPDIR": os.path.abspath("tmp")}, stdout=subprocess.DEVNULL) as run:
        wait_until(lambda: os.listdir("tmp"))
        run.send_signal(signal.SIGINT)
        run.wait(PATIENCE)
    assert os.listdir("tmp") == []


CHANGES = [
    EMPTY,
    "Path('data/new.txt').write_text('new')",
    "Path('data/notes/a.md').unlink(missing_ok=True)",
    "shutil.rmtree('data/notes'); os.mkdir('data/notes')",
    "os.makedirs('data/.cache/node_modules', exist_ok=True)",
    "subprocess.run(['sh', '-c', 'echo more >>data/inbox.txt'])",
    "try: ask_service(text)\nexcept OSError: pass",
    "",
]
# The first two fail only in the sandbox.
SETBACKS = [ASK, "os.rename('data/notes', 'data/old'); os.rename('data/old', 'data/notes')", "os._exit(1)"]


def generated_server(chance, port):
    def deed(odds_of_setback):
        setback = [chance.choice(SETBACKS)] if chance.random() < odds_of_setback else []
        return "\n".join(chance.sample(CHANGES, 2) + setback)

    def annotations():
        hints = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"]
        return chance.choice([READS, READS_CLOSED, {it: chance.random() < 0.5 for it in chance.sample(hints, 2)}])

    names = chance.sample(["get_status", "search_notes", "add_note", "delete_note", "sync"], 2)
    tools = [tool(name, deed(0.5), annotations()) for name in names]
    others = {part: deed(0.3) for part in ("start", "end", "resource", "prompt") if chance.random() < 0.6}
    return scripted(*tools, **others, port=port)


@needs_sandbox
@pytest.mark.parametrize("seed", slow_except(range(4), range(40)))
def test_whatever_a_server_does_a_default_run_and_its_tests_touch_nothing_real(mine, seed):
    target = generated_server(random.Random(seed), mine.port)
    Path("mcprove.yaml").write_text("budget: 3s")
    for command in (["check", "--emit-tests", "tests"], ["fuzz", "--runs", "10"], ["init", "--output", "tests"]):
        mcprove(*command, *target, status=(0, 1, 3))
        mine.assert_untouched()
    if Path("tests").exists():
        mcprove("test", "tests", status=(0, 1, 3))
    mine.assert_untouched()
