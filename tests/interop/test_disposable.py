"""`disposable` and `reset`, for a server that has no sandbox."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from harness import SERVERS, findings, mcprove, report, write_yaml
from sandbox_harness import needs_sandbox

SERVER = [sys.executable, "-S", str(SERVERS / "backed.py"), "--notes", "notes.json"]
SEED = {"last": 1, "notes": {"1": "from the seed"}}
RESET = "sh -c 'cp seed.json notes.json && echo >> resets'"
QUICK = ["--gates", "3", "--budget", "4s"]
TARGET = {"command": SERVER[0], "args": SERVER[1:], "reset": RESET}


@pytest.fixture(autouse=True)
def notes(in_empty_folder):
    Path("seed.json").write_text(json.dumps(SEED))
    shutil.copy("seed.json", "notes.json")


def stored():
    return json.loads(Path("notes.json").read_text())


def test_a_disposable_server_is_walked_and_what_is_left_is_listed():
    result = report("check", *QUICK, "--sandbox", "off", "--disposable", "--", *SERVER)
    assert result["real_calls"]
    assert result["reach"]["answered"] == 3
    assert result["tested"]["kinds"]
    left = {it["tool"]: it for it in result["left_behind"]}
    assert set(left["create_note"]["ids"]) == set(stored()["notes"]) - {"1"}


def test_a_reset_leaves_the_data_as_the_seed_has_it():
    result = report("check", *QUICK, "--sandbox", "off", "--reset", RESET, "--", *SERVER)
    assert result["reach"]["answered"] == 3
    assert "left_behind" not in result
    assert stored() == SEED


def test_a_reset_that_fails_stops_the_run_before_any_write():
    failing = ["--reset", "sh -c 'echo no access; exit 4'"]
    (error,) = findings(report("check", *QUICK, "--sandbox", "off", *failing, "--", *SERVER, status=3), "error")
    assert "exit status 4" in error["message"]
    assert "no access" in error["message"]
    assert stored() == SEED


def test_each_test_that_writes_is_followed_by_a_reset():
    steps = [{"tool": "create_note", "args": {"text": "new"}, "expect": {"json": {"id": "2"}}}]
    tests = [{"name": name, "steps": steps} for name in "abc"]
    Path("notes.json").write_text('{"last": 9, "notes": {}}')
    mcprove("test", write_yaml("suite.yaml", {"server": TARGET, "tests": tests}), "--jobs", "3")
    assert stored() == SEED


@pytest.mark.parametrize(
    "args",
    [
        ["call", "create_note", "text=kept"],
        ["check", "--dry-run", "--sandbox", "off"],
        pytest.param(["check", "--gates", "3", "--budget", "1s"], marks=needs_sandbox),
        ["check", *QUICK, "--sandbox", "off", "--", *SERVER],
    ],
    ids=["a call by hand", "a dry run", "the sandbox", "another server"],
)
def test_no_reset_is_run_for(args):
    write_yaml("mcprove.yaml", {"targets": {"default": TARGET}})
    mcprove(*args, status=(0, 1, 3))
    assert not Path("resets").exists()
    assert stored()["notes"]["1"] == "from the seed"
