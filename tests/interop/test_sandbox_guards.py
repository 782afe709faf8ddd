"""A server of ours tries each way out of the sandbox, against things that the test made."""

import json
import os
from pathlib import Path

import pytest

from harness import write_yaml
from sandbox_harness import NO_LANDLOCK, WAYS_OUT, needs_sandbox, processes_naming, wait_until, world_of

pytestmark = needs_sandbox
KERNEL = tuple(map(int, os.uname().release.split(".")[:2]))


@pytest.fixture(params=["user", "root"])
def world(request):
    with world_of(request.param) as world:
        yield world


def test_each_way_out_works_without_the_sandbox(world):
    """Otherwise the tests below would show nothing."""
    for way in WAYS_OUT + ["device"] * ("device" in world.targets):
        assert world.run("call", way, "--sandbox=off") == (0, '"done"\n'), way
    world.victim.wait()
    assert world.reached() == set(WAYS_OUT) - {"files_through_another_process"}


def test_no_way_out_works_in_it(world):
    went_ahead = {way for way in WAYS_OUT if world.run("call", way, "--sandbox")[0] == 0}
    # The writes go to a copy, and a datagram is sent whether or not anything hears it.
    assert went_ahead == {"files", "udp"}
    assert world.reached() == set()


def test_a_stand_in_upstream_opens_no_way_out(world):
    steps = [{"tool": way, "expect": {"answered": True}} for way in WAYS_OUT]
    # This one now connects, but to the stand-in.
    suite = {"upstream": [], "steps": [*steps, {"tool": "tcp"}]}
    status, output = world.run("test", write_yaml(world.root / "suite.yaml", suite))
    assert status == 0, output
    assert world.reached() == set()


def test_check_calls_every_tool_and_reaches_nothing(world):
    _, output = world.run("check", "--sandbox", "require", "--quiet", "--format", "json")
    called = {tool["name"] for tool in json.loads(output)["tools"] if tool["calls"]}
    assert called == set(WAYS_OUT)
    assert world.reached() == set()


def test_it_cannot_be_undone(world):
    refusals = {
        "read_init": "Error(",
        "unmount": "not permitted",
        "mount": "not permitted",
        "new_user_namespace": "No space left",
        "change_root": "not permitted",
        "make_device": "not permitted",
        "open_settings": "Error(",
        "other_socket_family": "not supported",
        "file_in_memory": "not implemented",
    } | ({"device": "Permission denied"} if "device" in world.targets else {})
    for way, refusal in refusals.items():
        status, output = world.run("call", way, "--sandbox")
        assert (status, refusal in output) == (1, True), (way, output)
    assert world.reached() == set()


def test_it_sees_no_other_process(world):
    _, output = world.run("call", "list_processes", "--sandbox")
    assert [line.split("\0")[:-1] for line in json.loads(output)] == [world.server]


def test_a_link_left_as_the_working_folder_does_not_lead_out(world):
    steps = [{"tool": "swap_working_folder"}, {"restart": True}, {"tool": "write_here"}]
    suite = write_yaml(world.root / "suite.yaml", {"server": {"cwd": "empty"}, "sandbox": True, "steps": steps})
    status, output = world.run("test", suite)
    assert (status, "cannot start" in output) == (1, True), output
    assert world.reached() == set()


def test_a_link_left_as_the_program_does_not_lead_out(world):
    if KERNEL < (5, 19):
        pytest.skip("needs Landlock")
    launcher = world.work / "launcher"
    launcher.write_text('#!/bin/sh\nexec "$@"\n')
    launcher.chmod(0o755)
    suite = {"sandbox": True, "steps": [{"tool": "swap_program"}, {"restart": True}]}
    status, output = world.run("test", write_yaml(world.root / "suite.yaml", suite), server=[launcher, *world.server])
    assert (status, "Permission denied" in output) == (1, True), output


@pytest.mark.parametrize(
    ("way", "said"),
    [
        ("fill_disk", "No space left"),
        ("many_threads", "1024 processes and threads"),
        pytest.param("fill_memory", "4096 MiB of memory", marks=pytest.mark.slow),
        pytest.param("fill_shared_memory", "4096 MiB of memory", marks=pytest.mark.slow),
    ],
)
def test_it_is_bounded(world, way, said):
    status, output = world.run("call", way, "--sandbox", "--timeout", "5m")
    assert (status, said in output) == (1, True), output
    assert world.reached() == set()


def test_the_kernel_bounds_processes_too(world):
    """A fork bomb could outrun the count that ends the server above."""
    by_limit, by_numbers = json.loads(world.run("call", "most_processes", "--sandbox")[1])
    if world.as_user or os.geteuid():
        assert by_limit <= 2048
    elif KERNEL >= (6, 14):
        assert by_numbers == 2048 < int(Path("/proc/sys/kernel/pid_max").read_text())
    else:
        pytest.skip("this kernel has no such bound for root")


def test_all_ends_when_mcprove_is_killed(world):
    with world.start("call", "linger", "--sandbox", "--timeout", "10m") as mcprove:
        try:
            wait_until(lambda: any("daemon" in line for line in processes_naming(world.targets_file)))
        finally:
            mcprove.kill()
    wait_until(lambda: not processes_naming(world.targets_file))
    assert world.reached() == set()


PARTS = {
    "user and network namespaces": "unshare:0=0x50000000",
    "mount and IPC namespaces": "unshare:0=0x8020000",
    "PID namespace": "unshare:0=0x20000000",
    "loopback": "ioctl:1=0x8914",
    "handing over": "sendmsg",
    "private mounts": "mount:3=0x44000",
    "the layers": "mount:3=6",
    "devices": "mount:3=0x5000",
    "terminals": "mount:3=2",
    "own /proc": "mount:3=14",
    "read-only mounts": "mount_setattr",
    "new root": "pivot_root",
    "leaving the old root": "umount2",
    "joining": "setns",
    "new session": "setsid",
    "death with the parent": "prctl:0=1",
    "unreadable init": "prctl:0=4",
    "capabilities": "prctl:0=24",
    "no new privileges": "prctl:0=38",
    "limits": "prlimit64:1=6",
    "working folder": "openat2",
    "filter": "seccomp",
    "descriptors": "close_range",
}


@pytest.mark.parametrize("part", PARTS)
def test_a_part_that_fails_leads_to_no_unguarded_call(world, part):
    refusing = [NO_LANDLOCK, PARTS[part]]
    status, output = world.run("call", "files", "--sandbox", refusing=refusing)
    assert (status, "the sandbox is required, but" in output) == (2, True), output

    suite = write_yaml(world.root / "suite.yaml", {"sandbox": True, "steps": [{"tool": "files"}]})
    status, output = world.run("test", suite, "--sandbox=off", refusing=refusing)
    assert (status, "the sandbox is required, but" in output) == (3, True), output

    flags = ["--sandbox", "auto", "--gates", "3", "--quiet", "--format", "json"]
    result = json.loads(world.run("check", *flags, refusing=refusing)[1])
    assert [it for it in result["skipped"] if it["subject"] == "the sandbox"]
    assert [tool["calls"] for tool in result["tools"]] == [0] * len(WAYS_OUT)
    assert world.reached() == set()
