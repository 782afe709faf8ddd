"""On macOS, a server of ours tries each way out of its confined copy, against things that the test made."""

import json
import sys

import pytest

from harness import write_yaml
from sandbox_harness import WAYS_OUT, world_of

pytestmark = pytest.mark.skipif(sys.platform != "darwin", reason="Seatbelt is macOS's")
ONLY_ON_LINUX = ["files_through_another_process", "abstract_socket"]
SIDE_DOORS = [
    *("change_mode", "change_mode_by_descriptor", "change_mode_by_link", "change_times", "change_times_by_descriptor"),
    *("truncate", "write_by_link", "hard_link", "udp_unconnected", "datagram_from_a_pair", "socket_by_link"),
    *("read_terminal", "move_in"),
]
WAYS = [way for way in WAYS_OUT if way not in ONLY_ON_LINUX] + SIDE_DOORS


@pytest.fixture(params=["user", "root"])
def world(request):
    with world_of(request.param) as world:
        yield world


def test_each_way_out_works_without_the_sandbox(world):
    """Otherwise the next test would show nothing."""
    for way in WAYS:
        assert world.run("call", way, "--sandbox=off")[0] == 0, way


def test_no_way_out_works_in_it(world):
    steps = [{"tool": way, "expect": {"is_error": True}} for way in WAYS]
    own = {"tool": "write_here", "expect": {"effects": {"writes": ["made"]}}}
    status, output = world.run("test", write_yaml(world.root / "suite.yaml", {"steps": [own, *steps]}), "--sandbox")
    assert status == 0, output
    assert world.reached() == set()


def test_it_is_used_only_when_asked_for(world):
    flags = ["check", "--gates=3", "--quiet", "--format=json"]
    unasked = json.loads(world.run(*flags)[1])
    assert [it["flag"] for it in unasked["skipped"] if it["subject"] == "the sandbox"][0].startswith("pass --sandbox")
    assert json.loads(world.run(*flags, "--sandbox=require")[1])["servers"][0]["sandbox"] == "seatbelt"
    assert world.reached() == set()
