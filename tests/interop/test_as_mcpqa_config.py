"""`mcprove as mcpqa`: the keys of Gatekeeper's YAML."""

from pathlib import Path

import pytest

from harness import write_yaml
from judge_harness import KEY, KEYS, verdict
from mcpqa_harness import WARNS, configured, gates, mcpqa, nameless, skill, validators, verdicts
from mock_harness import listening
from switching_harness import (
    TOKEN,
    calls,
    load,
    mock_args,
    said,
    script,
    server,
    silent_server,
    starts,
    text_under,
)

OFF = {"enabled": False}


def test_settings_at_their_old_defaults_are_valid():
    defaults = validators(1, description_quality={"enabled": True, "minLength": 20, "maxLength": 2000})
    defaults |= validators(3, idempotency={"repeatCount": 3}) | validators(4, llm={"temperature": 0})
    config = {"pipeline": {"mode": "lenient"}, "server": {"transport": "stdio"}, "gates": defaults}
    assert "lenient" in mcpqa("validate-config", write_yaml("qa.yaml", config)).stdout


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"pipelin": {}}, "pipelin"),
        ({"pipeline": {"mode": "gentle"}}, "gentle"),
        ({"pipeline": {"enabledGates": [11]}}, "11"),
        ({"server": {"sessionId": "one"}}, "sessionId"),
        ({"server": {"transport": "mock"}}, "mock"),
        ({"reporting": {"formats": ["pdf"]}}, "sarif"),
        ({"gates": validators(1, tool_nam=OFF)}, "tool-nam"),
        ({"gates": validators(1, description_quality={"minLength": 5})}, "minLength"),
        ({"gates": validators(1, description_quality={"maxLength": 50})}, "maxLength"),
        ({"gates": validators(3, idempotency={"repeatCount": 5})}, "repeatCount"),
        ({"gates": validators(4, llm={"temperature": 0.5})}, "temperature"),
        ({"gates": validators(4, llm=OFF)}, "llm"),
        ({"gates": validators(4, holistic_summary=OFF)}, "holistic-summary"),
        ({"gates": validators(5, review_submission=OFF)}, "review-submission"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused_by_name(config, named):
    assert named in mcpqa("validate-config", write_yaml("qa.yaml", config), status=1).stderr
    assert named in mcpqa("run", "--config", "qa.yaml", status=1).stderr


def test_the_file_gives_the_server_and_the_gates_and_its_secrets_stay_out_of_the_reports():
    command = server(first='echo "$NOTES_TOKEN" | tee seen >&2')
    target = {"command": command, "args": ["a", "b"], "env": {"NOTES_TOKEN": TOKEN}}
    formats = {"formats": ["console", "json", "html", "sarif"], "outputDir": "out"}
    done = configured("--debug", server=target, pipeline={"enabledGates": [1, 3]}, gates={3: OFF}, reporting=formats)
    assert (starts()[0], Path("seen").read_text().strip(), list(gates("out"))) == ("a b", TOKEN, [1])
    assert TOKEN not in said(done) + text_under("out")
    assert load("out/latest.sarif")["version"] == "2.1.0" and "<html" in Path("out/latest.html").read_text()


def test_only_the_named_formats_are_written():
    configured(server={"transport": "null", "skillPath": skill()}, reporting={"formats": ["html"]})
    assert [path.suffix for path in Path("reports").iterdir()] == [".html", ".html"]


def test_the_file_gives_the_url_its_transport_and_its_headers():
    with listening(*mock_args(), "--require-token", TOKEN) as url:
        target = {"url": url.removesuffix("mcp") + "sse", "headers": {"Authorization": f"Bearer {TOKEN}"}}
        configured("--gates", 1, server=target | {"transport": "sse"})
        assert TOKEN not in text_under("reports")
        configured("--gates", 1, server=target | {"transport": "http"}, status=1)


def test_the_file_beats_the_defaults_and_flags_beat_the_file():
    paths = {"skillPath": skill("Bad Name"), "extensionPath": nameless("extension", "manifest.json")}
    paths["packagePath"] = nameless("package", "package.json")
    config = dict(
        server=paths, pipeline={"mode": "lenient", "enabledGates": [6, 7, 8]}, reporting={"outputDir": "file"}
    )
    configured(**config, status=1)
    assert list(gates("file")) == [6, 7, 8] and not {"pass", "skip"} & set(gates("file").values())
    configured("--mode", "strict", "--output-dir", "flag", "--gates", "6,7", **config, status=1)
    assert {number for number, severity in gates("flag").items() if severity != "skip"} == {6}
    assert load("flag/latest.json")["configSnapshot"]["pipeline"] == {"mode": "strict", "enabledGates": [6, 7]}


@pytest.mark.parametrize(
    ("gate", "status", "severity"),
    [({"failOnWarn": True}, 1, "fail"), ({"failOnWarn": True, "validators": {"tool-name": OFF}}, 0, "skip")],
)
def test_a_warning_fails_with_fail_on_warn_unless_its_validator_is_off(gate, status, severity):
    configured("--gates", 1, server={"command": server(tools=[WARNS])}, gates={1: gate}, status=status)
    assert verdicts()["tool-name"] == severity


def test_no_payload_is_sent_with_both_injection_validators_off():
    line = ["--gates", 2, "--server-cmd", server()]
    configured(*line, gates=validators(2, dynamic_injection=OFF, ssrf_detector=OFF))
    assert "$(" not in str(calls()) and "../" not in str(calls())
    configured(*line, gates=validators(2, ssrf_detector=OFF))
    assert "$(" in str(calls())


def test_connect_timeout_bounds_the_start():
    done = configured(server={"command": silent_server(), "connectTimeout": 123}, status=1)
    assert "123" in done.stdout and list(gates()) == [0]


@pytest.mark.parametrize(
    ("target", "options"), [({"requestTimeout": 321}, {}), ({}, validators(3, timeout={"timeoutMs": 321}))]
)
def test_each_request_timeout_bounds_a_call(target, options):
    command = server({"tool": "search_notes", "fault": "hang"})
    done = configured("--gates", 3, server={"command": command} | target, gates=options, status=1)
    assert "321" in done.stdout and verdicts()["timeout"] == "fail"


@pytest.mark.parametrize("key", ["timeoutSeconds", "gateTimeoutSeconds"])
def test_a_run_that_outlasts_its_time_fails(key):
    slow = script("slow", f"sleep 5; exec {server()}")
    configured("--gates", 1, server={"command": slow}, pipeline={key: 1}, status=1)
    assert load("reports/latest.json")["overallSeverity"] in ("fail", "error")


def judging(model, provider="openai", **more):
    llm = {"provider": provider, "model": "scripted", "baseUrl": model.url} | more
    return validators(4, llm=llm)


@pytest.mark.parametrize(("provider", "path"), [("openai", "/chat/completions"), ("anthropic", "/messages")])
def test_gate_4_asks_the_configured_model_and_leaves_a_transcript_without_the_key(model, provider, path):
    options = judging(model, provider, apiKey=KEY, maxTokens=777)
    done = configured("--gates", 4, "--debug", server={"command": server()}, gates=options)
    asked = model.asked("evaluation")[0]
    assert asked.path.endswith(path) and KEY in str(asked.headers)
    assert asked.body["model"] == "scripted" and 777 in asked.body.values()
    transcript = load("reports/transcripts/latest-gate4.json")
    assert transcript == load(f"reports/transcripts/gate4-{load('reports/latest.json')['pipelineId']}.json")
    assert transcript["entryCount"] == len(transcript["entries"]) == len(model.requests)
    [entry] = [it for it in transcript["entries"] if it["validator"] == "description-accuracy"]
    assert (entry["tool"], entry["score"], entry["verdict"], entry["fixes"]) == ("search_notes", 5, "pass", [])
    assert {"timestamp", "reasoning", "durationMs", "prompt", "rawResponse"} <= set(entry)
    assert KEY not in said(done) + text_under("reports")


@pytest.mark.parametrize(("flags", "trials"), [([], 2), (["--trials", 3], 3)])
def test_trials_repeat_each_question(model, flags, trials):
    config = dict(server={"command": server()}, semantic={"trials": 2}, reporting={"transcriptDir": "said"})
    configured("--gates", 4, *flags, **config, gates=judging(model), env=KEYS)
    entries = load("said/latest-gate4.json")["entries"]
    # Gatekeeper counts trials from 0.
    assert sorted(it["trial"] for it in entries if it["validator"] == "description-accuracy") == list(range(trials))


@pytest.mark.parametrize(("options", "status"), [({}, 0), ({"threshold": 3}, 1)])
def test_a_low_score_fails_only_with_a_threshold(model, options, status):
    model.says(verdict(2, "Search the notes"))
    config = judging(model)
    config[4]["validators"]["description-accuracy"] = options
    configured("--gates", 4, server={"command": server()}, gates=config, env=KEYS, status=status)
    assert verdicts()["description-accuracy"] == ["warn", "fail"][status]


@pytest.mark.parametrize(
    ("semantic", "status"), [pytest.param({}, 1, marks=pytest.mark.slow), ({"autoApproveThreshold": 4}, 0)]
)
def test_a_review_is_approved_at_the_configured_score(model, semantic, status):
    model.says(verdict(4, "Search the notes"))
    config = dict(server={"command": server()}, gates=judging(model), semantic=semantic)
    configured("--gates", "1,2,3,4,5", **config, env=KEYS, status=status)
    assert verdicts()["review-submission"] == ["pass", "warn"][status]


def test_gate_4_asks_for_a_model_where_none_is_named(model):
    gates = validators(4, llm={"provider": "openai", "baseUrl": model.url})
    done = configured("--gates", 4, server={"command": server()}, gates=gates, env=KEYS, status=1)
    assert "gate 4 needs a model" in done.stderr and model.requests == []
