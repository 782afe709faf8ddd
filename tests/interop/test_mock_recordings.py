"""Traffic of real servers is recorded, then replayed with the server gone."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from harness import (
    BINARY,
    DATA,
    LEGACY,
    MODERN,
    TS_PEER,
    everything_over,
    free_port,
    mcprove,
    needs_data,
    report,
    serving,
)
from mock_harness import call, listening, mocking, text_of, use

TOKEN = "plain-words-that-no-pattern-would-find"
CLIENTS = [("v1", LEGACY), ("v2", MODERN)]


def verdicts(result):
    return {Path(case["file"]).name: case["status"] for case in result["cases"]}


@needs_data
def test_filesystem_suite_gets_the_same_verdicts_from_its_recording(tmp_path):
    suite, recording = DATA / "assert-suites/filesystem", tmp_path / "recording.jsonl"
    test = ["test", suite, "--fixture", suite / "fixtures", "--", BINARY]
    live = verdicts(report(*test, "record", "-o", recording, "--", "mcp-server-filesystem", "{{fixture}}"))
    assert live == json.loads((DATA / "assert-verdicts.json").read_text())["filesystem"]["verdicts"]
    assert verdicts(report(*test, "mock", recording, "--strict")) == live


def requests_for(term):
    return [
        ["tools/list", {}],
        call("add", a=term, b=2),
        call("route", zone=f"zone-{term}"),
        ["resources/read", {"uri": "peer://note"}],
        ["prompts/get", {"name": "greet", "arguments": {"name": f"Reader {term}"}}],
    ]


def essence(seen):
    """The results, less the fields that only one era has."""
    kept = ("tools", "content", "structuredContent", "contents", "messages", "isError", "error")
    return [{key: result[key] for key in kept if key in result} for result in seen["results"]]


def test_http_recording_of_two_eras_outlives_its_recorder(tmp_path):
    recording, port = tmp_path / "recording.jsonl", free_port()
    with (
        serving([*TS_PEER, "--http", port], port, "http") as server,
        listening("record", server, "-o", recording) as recorder,
        ThreadPoolExecutor() as pool,
    ):
        running = [
            pool.submit(use, sdk, recorder, requests_for(term), revision, TOKEN)
            for term, (sdk, revision) in enumerate(CLIENTS)
        ]
        live = [result for client in running for result in essence(client.result())]
    assert [result["structuredContent"] for result in live if "structuredContent" in result] == [{"sum": 2}, {"sum": 3}]
    assert TOKEN not in recording.read_text()

    # Each client also gets what was recorded in the other era.
    for sdk, revision in CLIENTS:
        with mocking("http", recording, "--strict") as mock:
            assert essence(use(sdk, mock, requests_for(0) + requests_for(1), revision)) == live

    mcprove("init", recording)
    [test] = yaml.safe_load(Path("mcp-tests/recorded.yaml").read_text())["tests"]
    assert len(test["steps"]) == 8
    for server in ([BINARY, "mock", recording, "--strict"], TS_PEER):
        report("test", "mcp-tests", "--", *server, status=0)


@pytest.mark.parametrize("transport", ["http", "sse"])
def test_recorder_carries_a_session_and_its_stream(transport, tmp_path):
    recording = tmp_path / "recording.jsonl"
    requests = [["tools/list", {}], call("trigger-long-running-operation", duration=0.6, steps=3)]
    with everything_over(transport) as server, listening("record", server, "-o", recording) as recorder:
        live = use("py", recorder, requests)
    assert live["progress"][:2] == [1, 2]
    with mocking("stdio", recording, "--strict") as mock:
        assert text_of(use("v2", mock, requests, MODERN)["results"][1]) == text_of(live["results"][1])


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_call_that_asked_for_input_is_replayed_to_both_eras(revision, tmp_path):
    recording, requests = tmp_path / "recording.jsonl", [call("ask_name")]
    recorder = [str(word) for word in (BINARY, "record", "-o", recording, "--", *TS_PEER)]
    assert use("v2", recorder, requests, revision)["asked"] == ["Your name?"]
    with mocking("stdio", recording, "--strict") as mock:
        for sdk, era in CLIENTS:
            assert text_of(use(sdk, mock, requests, era)["results"][0]) == "Hello, Ada"


def calls_in(file):
    """Each tool call of an mcptest log or of mcpmock's JSONL, with its recorded result or error."""
    if file.suffix == ".json":
        runs = json.loads(file.read_text())["executions"]
        return [(call(run["toolName"], **run["arguments"]), run["response"]) for run in runs]
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    responses = {line["id"]: line for line in lines if line["direction"] == "response"}
    return [(["tools/call", it["params"]], responses[it["id"]]) for it in lines if it.get("method") == "tools/call"]


@needs_data
@pytest.mark.parametrize(
    "name",
    [
        "execution-logs/merged.json",
        "execution-logs/v0.7.0.json",
        "execution-logs/v0.8.0.json",
        "replay/chess-coach-v0.7.0.jsonl",
        "replay/customer-authored.jsonl",
    ],
)
def test_client_accepts_imported_results(name, tmp_path):
    file, recording = DATA / "mock" / name, tmp_path / "recording.jsonl"
    mcprove("import", file, "--output", recording)
    requests, responses = zip(*calls_in(file), strict=True)
    with mocking("stdio", recording, "--strict") as mock:
        _, *results = use("v1", mock, [["tools/list", {}], *requests])["results"]
    for response, result in zip(responses, results, strict=True):
        recorded = response.get("result")
        if "error" in response:
            assert "error" in result or result["isError"]
        elif isinstance(recorded, str):
            assert text_of(result) == recorded
        elif isinstance(recorded, dict) and "content" in recorded:
            assert result["content"] == recorded["content"]
        else:
            assert json.loads(text_of(result)) == recorded
