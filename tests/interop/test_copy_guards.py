"""With no user namespaces, a server of ours tries each way out of its confined copy, against things that we made."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from harness import BINARY, ENV, SERVERS, findings, run, write_yaml
from sandbox_harness import (
    NO_LANDLOCK,
    NO_NAMESPACES,
    PYTHON,
    WAYS_OUT,
    failures,
    needs_copy,
    processes_naming,
    wait_until,
    world_of,
)

pytestmark = needs_copy
# Landlock does not cover most of these. The last takes the file away, so the others come first.
SIDE_DOORS = [
    *("change_mode", "change_mode_by_descriptor", "change_mode_by_link", "change_times", "change_times_by_descriptor"),
    *("change_owner", "set_attribute", "set_flags", "truncate", "truncate_on_opening", "write_by_link", "hard_link"),
    *("udp_unconnected", "tcp_fast_open", "datagram_from_a_pair", "socket_by_link", "read_terminal"),
    *("signal_by_descriptor", "signal_on_input", "lower_its_limits", "lower_its_priority", "move_in"),
]
UNDOING = ["mount", "new_user_namespace", "change_root", "make_device", "other_socket_family", "file_in_memory"]


@pytest.fixture(params=["user", "root"])
def world(request):
    with world_of(request.param) as world:
        yield world


def run_steps(world, steps, *flags, **suite):
    path = write_yaml(world.root / "suite.yaml", {"steps": steps} | suite)
    return world.run("test", path, *flags, refusing=[NO_NAMESPACES])


def test_each_side_door_works_without_the_sandbox(world):
    """Otherwise the next test would show nothing."""
    status, output = run_steps(world, [{"tool": way} for way in SIDE_DOORS])
    assert status == 0, output
    assert world.reached() == {"files", "udp", "tcp", "unix_datagram", "unix_socket"}


def test_no_way_out_works_in_it(world):
    ways = [*WAYS_OUT, *SIDE_DOORS, *UNDOING, *["device"] * ("device" in world.targets)]
    status, output = run_steps(world, [{"tool": way, "expect": {"is_error": True}} for way in ways], "--sandbox")
    assert status == 0, output
    assert world.reached() == set()
    assert list(world.scratch.iterdir()) == []


def test_a_stand_in_upstream_opens_no_way_out(world):
    steps = [{"tool": way, "expect": {"answered": True}} for way in WAYS_OUT + SIDE_DOORS]
    # This one now connects, but to the stand-in.
    status, output = run_steps(world, [*steps, {"tool": "tcp"}], upstream=[])
    assert status == 0, output
    assert world.reached() == set()


def test_its_own_files_sockets_and_processes_work(world):
    os.link(world.home / "changed", world.root / "second-name")
    (world.work / "changed").unlink()
    (world.root / "second-name").rename(world.work / "changed")
    world.before = world.files()
    written = ["changed", "made", "~/made", f"{world.named}/changed", f"{world.scratch}/made"]
    expect = {"file_contains": {"made": "escaped"}, "effects": {"writes": written, "connects": [], "starts": ["sleep"]}}
    tests = [{"name": name, "steps": [{"tool": "own_things", "expect": expect}]} for name in ("first", "afresh")]
    suite = write_yaml(world.root / "suite.yaml", {"tests": tests})
    _, output = world.run("test", suite, "--jobs=1", "--quiet", "--format=json", refusing=[NO_NAMESPACES])
    assert failures(json.loads(output)["cases"]) == {"first": "", "afresh": ""}
    assert world.reached() == set()


def test_check_calls_every_tool_and_blames_none_for_a_refusal(world):
    _, output = world.run("check", "--gates=1,3", "--quiet", "--format", "json", refusing=[NO_NAMESPACES])
    report = json.loads(output)
    assert report["servers"][0]["sandbox"] == "copy"
    assert {tool["name"] for tool in report["tools"] if tool["calls"]} == set(WAYS_OUT)
    refused = f"it was refused a write to {world.work}/changed"
    assert [it["subject"] for it in report["skipped"] if refused in it["reason"]] == ["files"]
    assert world.reached() == set()


def without_namespaces(*args):
    return [PYTHON, SERVERS / "refuse.py", NO_NAMESPACES, BINARY, *args]


@pytest.mark.parametrize(
    "way", ["rename", "sqlite", *(pytest.param(it, marks=pytest.mark.slow) for it in ("behind", "at-exit"))]
)
def test_a_correct_server_whose_store_is_outside_is_not_blamed(way, tmp_path_factory):
    store, no_notes = tmp_path_factory.mktemp("store"), '{"last": 0, "notes": {}}'
    (store / "notes.json").write_text(no_notes)
    with closing(sqlite3.connect(store / "notes.db")) as database:
        database.executescript(f"create table notes (text); insert into notes values ('{no_notes}')")
    before = {it: it.read_bytes() for it in store.iterdir()}
    Path("store").write_text(str(store))
    check = ["check", "--gates=3", "--budget=10s", "--format=json", "--", PYTHON, SERVERS / "fixed_store.py", way]
    result = json.loads(run(*without_namespaces(*check), status=(0, 1, 3)).stdout)
    assert {it["rule"] for it in findings(result, "error", "warning")} <= {"nothing-tested"}
    assert "create_note" in [it["subject"] for it in result["skipped"] if f"refused a write to {store}" in it["reason"]]
    assert {it: it.read_bytes() for it in store.iterdir()} == before


def test_its_own_stderr_and_gits_objects_are_no_refused_writes():
    """Our stderr is a file, which the server's /dev/stderr must not be taken for. Git touches an object that it has."""
    run("sh", "-c", "git init -q && echo one >one && git add one && touch -d yesterday .git/objects/*/*")
    script = f"echo hello >/dev/stderr && cp one two && git add two && exec {PYTHON} {SERVERS / 'plain.py'}"
    listing = without_namespaces("check", "--gates=1", "--save-transcript=saved.jsonl", "--", "sh", "-c", script)
    with open("ours.txt", "w") as ours:
        subprocess.run(listing, env=ENV, stdout=ours, stderr=ours, check=False)
    saved = Path("saved.jsonl").read_text()
    assert '"made"' in saved or '"changed"' in saved
    assert '"refused"' not in saved


def test_a_link_left_as_the_working_folder_does_not_lead_out(world):
    """Nor do the files that mcprove itself then plants there."""
    swap = {"run": ["sh", "-c", 'rm -r work && ln -s "$(cat to)" work']}
    (world.root / "to").write_text(str(world.named))
    planting = {"tool": "write_here", "args": {"path": "mcprove-sample.txt"}, "expect": {"is_error": True}}
    status, output = run_steps(world, [swap, {"restart": True}, planting], "--sandbox")
    assert status == 0, output
    assert world.reached() == set()


def test_the_token_store_cannot_be_read(world):
    store = world.home / ".config/mcprove/tokens.json"
    store.parent.mkdir(parents=True)
    store.write_text("{}")
    (world.root / "to").write_text(str(store))
    reading = ["sh", "-c", '! cat "$(cat "$0")" && ! cat ~/.config/mcprove/tokens.json', str(world.root / "to")]
    assert run_steps(world, [{"run": reading}, {"tool": "write_here"}], "--sandbox")[0] == 0


@pytest.mark.parametrize(
    ("way", "said"),
    [
        ("fill_disk_with_many_files", "1024 MiB of disk"),
        ("many_threads", "1024 processes and threads"),
        pytest.param("fill_memory", "4096 MiB of memory", marks=pytest.mark.slow),
    ],
)
def test_it_is_bounded(world, way, said):
    status, output = world.run("call", way, "--sandbox", "--timeout", "5m", refusing=[NO_NAMESPACES])
    assert (status, said in output) == (1, True), output
    assert list(world.scratch.iterdir()) == []


def test_all_ends_when_mcprove_is_killed_and_the_next_run_removes_the_copy(world):
    def running():
        (holder,) = list(world.scratch.iterdir()) or [world.scratch]
        return processes_naming(f"{holder}/r{world.targets_file}")

    with world.start("call", "linger", "--sandbox", "--timeout", "10m", refusing=[NO_NAMESPACES]) as mcprove:
        try:
            wait_until(lambda: any("daemon" in line for line in running()))
        finally:
            mcprove.kill()
    wait_until(lambda: not running())
    assert world.reached() == set()
    os.utime(next(world.scratch.glob("*/lock")), (0, 0))
    assert world.run("call", "write_here", "--sandbox", refusing=[NO_NAMESPACES])[0] == 0
    assert list(world.scratch.iterdir()) == []


PARTS = {
    "landlock_create_ruleset": "needs Linux 6.2",
    "landlock_restrict_self": "entering it failed",
    "seccomp": "entering it failed",
    "capset": "entering it failed",
    "setsid": "entering it failed",
    "prctl:0=36": "entering it failed",
    "close_range": "a confined copy cannot be had",
    # The kernel says that it has done it, and only the probe can tell.
    "!landlock_restrict_self": "a probe in it could write to a file outside",
}


def test_a_part_that_fails_leads_to_no_unguarded_call(world):
    for part, said in PARTS.items():
        status, output = world.run("call", "files", "--sandbox", refusing=[NO_NAMESPACES, part])
        assert (status, "the sandbox is required, but" in output, said in output) == (2, True, True), output
    assert world.reached() == set()


def test_a_masked_proc_is_named_as_the_cause():
    """As in Docker. The mask is in a mount namespace of the test's own."""
    if os.geteuid():
        pytest.skip("needs root")
    masking = ["unshare", "--mount", "sh", "-c", 'mount --bind /dev/null /proc/version && exec "$@"', "sh"]
    listing = [BINARY, "list", "--sandbox", "--", PYTHON, SERVERS / "plain.py"]
    said = run(*masking, PYTHON, SERVERS / "refuse.py", NO_LANDLOCK, *listing, status=2).stderr
    assert "parts of /proc are masked" in said and "sysctl" not in said
    run(*masking, *listing)
