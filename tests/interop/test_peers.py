"""`call` and `dump` against the official SDKs, on every transport and in both eras."""

import json
from pathlib import Path

import pytest

from harness import DATA, LEGACY, MODERN, PEER_MODES, REVISIONS, assert_fits, mcprove, needs_data

ERAS = [("ts", LEGACY), ("ts", MODERN), ("ts-modern-only", MODERN)]


def events(kind):
    lines = map(json.loads, Path("run.jsonl").read_text().splitlines())
    return [line for line in lines if line.get("event") == kind]


@pytest.mark.parametrize(("name", "transport"), PEER_MODES)
def test_call_detects_transport_and_era(peer, name, transport):
    done = mcprove("call", "add", "a=1", "b=2", "--save-transcript", "run.jsonl", *peer(name, transport))
    assert json.loads(done.stdout) in (3, {"sum": 3})
    assert events("open")[-1]["transport"] == transport
    if transport != "sse":
        assert events("ready")[-1]["revision"] == MODERN


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize(("name", "transport"), [("ts", "stdio"), ("ts", "http"), ("py", "http")])
def test_call_speaks_each_revision(peer, name, transport, revision):
    flags = ["--protocol", revision, "--save-transcript", "run.jsonl"]
    done = mcprove("call", "add", "a=1", "b=2", *flags, *peer(name, transport))
    assert json.loads(done.stdout) in (3, {"sum": 3})
    assert events("ready")[-1]["revision"] == revision


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_refused_revision_tests_nothing(peer, transport):
    mcprove("call", "add", "a=1", "b=2", "--protocol", LEGACY, *peer("ts-modern-only", transport), status=3)


@pytest.mark.parametrize("zone", ["north", "Zürich 東"])
@pytest.mark.parametrize(("name", "revision"), ERAS)
def test_parameter_is_mirrored_in_a_header(peer, name, revision, zone):
    flags = ["--protocol", revision, "--save-transcript", "run.jsonl"]
    assert mcprove("call", "route", f"zone={zone}", *flags, *peer(name, "http")).stdout.strip() == zone
    call = next(event for event in events("send") if '"tools/call"' in event["text"])
    assert ("mcp-param-zone" in [header.lower() for header, _ in call["http"]["headers"]]) == (revision == MODERN)


# Over HTTP the peer keeps no session, so in the old era it has no way to put a question to the client.
@pytest.mark.parametrize(
    ("name", "revision", "transport"),
    [(*era, transport) for era in ERAS for transport in ("stdio", "http") if (era[1], transport) != (LEGACY, "http")],
)
def test_elicitation_is_answered(peer, name, revision, transport):
    flags = ["--protocol", revision, "--elicitation", '{"name":"x"}']
    assert mcprove("call", "ask_name", *flags, *peer(name, transport)).stdout.strip() == "Hello, x"


@needs_data
@pytest.mark.parametrize(("flags", "version"), [([], "0.8.0"), (["--mcpdesc", "0.7"], "0.7.0")])
@pytest.mark.parametrize("server", ["ts", "ts-modern-only", "py", "fastmcp", "everything"])
def test_dump_is_valid_mcpdesc(peer, server, flags, version):
    target = ["--", "mcp-server-everything"] if server == "everything" else peer(server, "http")
    contract = json.loads(mcprove("dump", *flags, *target).stdout)
    assert_fits(contract, DATA / f"mock/schemas/mcpdesc-{version}.json")
    assert contract["tools"] and contract["resources"] and contract["prompts"]
