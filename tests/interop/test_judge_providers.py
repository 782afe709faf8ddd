"""How a model is reached: the two APIs and a command, their failures, and what it costs."""

import json
import shlex
import sys
import threading
from pathlib import Path

import pytest

from harness import report
from judge_harness import APIS, KEY, Failure, Stopped, contract, gate, only, reasons, scripted_model, tool, verdict

NOW = {"Retry-After": "0"}
SIX_TOOLS = [tool(f"search_{number}") for number in range(6)]


@pytest.fixture(autouse=True)
def one_question_a_tool(in_empty_folder):
    only("readiness")


def assert_unscored(result, reason):
    judged = result["judgement"]
    assert (judged["score"], judged["evaluations"], gate(result, 4)) == (None, [], "skip")
    assert [finding["rule"] for finding in result["findings"]] == ["nothing-tested"]
    assert reason in reasons(result)


def test_anthropic_request(model):
    assert model.judge(contract(), "--llm-max-tokens", 300, api="anthropic")["judgement"]["score"] == 5
    [request] = model.requests
    body, headers = request.body, request.headers
    assert (request.path, headers["x-api-key"], headers["anthropic-version"]) == ("/v1/messages", KEY, "2023-06-01")
    assert headers["content-type"] == "application/json" and "authorization" not in headers
    assert set(body) == {"model", "max_tokens", "system", "messages", "output_config"}
    assert (body["model"], body["max_tokens"], [it["role"] for it in body["messages"]]) == ("scripted", 300, ["user"])
    form = body["output_config"]["format"]
    assert (form["type"], form["schema"]["additionalProperties"]) == ("json_schema", False)


def test_openai_request(model):
    assert model.judge(contract(), "--llm-max-tokens", 300)["judgement"]["score"] == 5
    [request] = model.requests
    body, headers = request.body, request.headers
    assert (request.path, headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert headers["content-type"] == "application/json" and "x-api-key" not in headers
    assert set(body) == {"model", "max_tokens", "messages", "response_format"}
    assert (body["max_tokens"], [it["role"] for it in body["messages"]]) == (300, ["system", "user"])
    form = body["response_format"]
    assert (form["type"], form["json_schema"]["strict"]) == ("json_schema", True)
    assert form["json_schema"]["schema"]["required"] == ["findings", "score"]


@pytest.mark.parametrize(("api", "path"), [("anthropic", "/v1/messages"), ("openai", "/v1/chat/completions")])
def test_a_base_url_may_have_a_version_and_needs_no_key(model, api, path):
    model.url += "/v1/"
    model.judge(contract(), api=api, env={})
    [request] = model.requests
    assert request.path == path and not {"authorization", "x-api-key"} & set(request.headers)


def test_parameters_that_a_provider_refuses_are_changed(model):
    model.says(Failure(400, "Use max_completion_tokens."), Failure(400, "Unknown response_format."), verdict(4))
    assert model.judge(contract())["judgement"]["score"] == 4
    assert set(model.requests[-1].body) == {"model", "max_completion_tokens", "messages"}


@pytest.mark.parametrize("api", APIS)
def test_a_busy_provider_is_tried_again(model, api):
    past = {"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}
    model.says(Failure(429, headers=NOW), Failure(500, headers=past), Failure(529, headers=NOW), verdict(4))
    assert (model.judge(contract(), api=api)["judgement"]["score"], len(model.requests)) == (4, 4)


@pytest.mark.parametrize(
    ("failure", "requests"),
    [
        (Failure(503, headers=NOW), 4),
        (Failure(429, headers={"Retry-After": "3600"}), 1),
        (Failure(401), 1),
    ],
    ids=["busy", "shut out", "wrong key"],
)
def test_a_hopeless_provider_is_asked_no_more(model, failure, requests):
    model.says(failure)
    result = model.judge(contract(*SIX_TOOLS), "--jobs", 1, status=3)
    assert_unscored(result, f"HTTP {failure.status}")
    assert (len(model.requests), result["judgement"]["unanswered"]) == (requests, 6)


def test_a_redirect_does_not_take_the_key_elsewhere(model):
    with scripted_model() as other:
        model.says(Failure(307, headers={"Location": f"{other.url}/v1/messages"}))
        assert_unscored(model.judge(contract(), api="anthropic", status=3), "HTTP 307")
    assert other.requests == []


@pytest.mark.parametrize(
    ("api", "reply", "reason"),
    [
        *[(api, Stopped("length"), "--llm-max-tokens") for api in APIS],
        *[(api, Stopped("refusal"), "declined") for api in APIS],
        ("anthropic", "I give it a 5.", "no JSON"),
        ("anthropic", verdict(9), "does not fit"),
        ("openai", {"score": 5}, "does not fit"),
    ],
)
def test_a_bad_reply_is_a_skip_and_never_a_score(model, api, reply, reason):
    model.says(reply)
    assert_unscored(model.judge(contract(), "--llm-cache", "cache", api=api, status=3), reason)
    assert list(Path("cache").iterdir()) == []


def test_a_missing_score_matters_only_with_a_threshold(model):
    model.scripts["evaluation"] = lambda request: "Hm." if "search_0" in request.user else verdict(5)
    assert model.judge(contract(*SIX_TOOLS))["judgement"]["unanswered"] == 1
    assert model.judge(contract(*SIX_TOOLS), "--llm-threshold", 3, status=3)["verdict"] == "untested"


def test_budget(model):
    result = model.judge(contract(*SIX_TOOLS), "--llm-budget", 2000, "--llm-max-tokens", 100)
    usage = result["judgement"]["usage"]
    assert 0 < usage["input_tokens"] + usage["output_tokens"] <= 2000 and "--llm-budget" in reasons(result)
    assert len(model.requests) == 6 - result["judgement"]["unanswered"] < 6


def test_questions_at_a_time_are_bounded(model):
    three, crowded, waiting = threading.Barrier(3), threading.Event(), []

    def answer(request):
        waiting.append(request)
        if len(waiting) > 3:
            crowded.set()
        three.wait(60)
        # Gives a fourth the chance to arrive.
        crowded.wait(0.2)
        waiting.remove(request)
        return verdict(5)

    model.scripts["evaluation"] = answer
    assert len(model.judge(contract(*SIX_TOOLS), "--jobs", 3)["judgement"]["evaluations"]) == 6
    assert not crowded.is_set()


def test_the_cache_follows_content(model):
    def cost(*args, **options):
        usage = model.judge(*args, "--llm-cache", "cache", **options)["judgement"]["usage"]
        return usage["requests"], usage["cached"]

    assert cost(contract(tool("one"), tool("two"))) == (2, 0)
    assert cost("contract.json") == (0, 2)
    assert cost(contract(tool("one"), tool("two", "Says something else."))) == (1, 1)
    assert cost("contract.json", "--trials", 2) == (2, 2)
    assert cost("contract.json", api="anthropic") == (2, 0)
    for file in Path("cache").iterdir():
        file.write_text('{"score":')
    assert cost("contract.json") == (2, 0)
    assert len(model.requests) == 9


def ask_command(code, *args, status=0):
    command = shlex.join([sys.executable, "-S", "-c", code, *args])
    return report("check", "--gates", "4", "--llm-command", command, contract(), status=status)


@pytest.mark.parametrize("args", [[], ["{prompt}"]], ids=["stdin", "argument"])
def test_a_command_as_the_model(args, tmp_path):
    reply = f"Here it is:\n```json\n{json.dumps(verdict(4))}\n```"
    note = f"open({str(tmp_path / 'seen')!r}, 'w').write(json.dumps([sys.stdin.read(), sys.argv[1:], os.listdir()]))"
    judged = ask_command(f"import json, os, sys; {note}; print({reply!r})", *args)["judgement"]
    stdin, arguments, files = json.loads(Path("seen").read_text())
    [prompt] = filter(None, [stdin, *arguments])
    assert "search_notes" in prompt and (len(arguments), files) == (len(args), [])
    assert (judged["score"], judged["usage"]["estimated"]) == (4, True)


def test_a_command_that_fails_gives_no_score():
    assert_unscored(
        ask_command(f"import sys; print({json.dumps(verdict(5))!r}); sys.exit('Log in.')", status=3), "Log in"
    )
