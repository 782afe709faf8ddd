"""What gate 4 asks, and what it makes of the answers."""

import json
from pathlib import Path

import pytest

from harness import findings, mcprove, report, write_yaml
from judge_harness import KEYS, RULES, SEARCHES, TWO_TOOLS, Calls, contract, gate, mock, only, reasons, tool, verdict


def test_nothing_is_asked_unless_gate_4_is_named(model):
    env = KEYS | {"MCPROVE_LLM_PROVIDER": "openai", "MCPROVE_LLM_MODEL": "scripted", "MCPROVE_LLM_BASE_URL": model.url}
    assert not report("check", *mock(), env=env).get("judgement")
    mcprove("mock-data", contract(), env=env)
    assert "--gates" in mcprove("check", contract(), *model.flags(), env=KEYS, status=2).stderr
    assert (model.requests, Path(".mcprove").exists()) == ([], False)

    write_yaml("mcprove.yaml", {"gates": [4]})
    assert report("check", contract(), env=env)["judgement"]["score"] == 5


@pytest.mark.parametrize("command", [["check", "--gates", "4"], ["mock-data", "--ai"]])
def test_no_provider_says_how_to_give_one(command):
    said = mcprove(*command, contract(), status=2).stderr
    assert all(word in said for word in ("--llm-provider", "ANTHROPIC_API_KEY", "OPENAI_API_KEY", "--llm-command"))


def test_every_evaluation_is_made_live_and_from_a_transcript(model):
    live = model.judge("--save-transcript", "run.jsonl", *mock(*TWO_TOOLS), gates="1,2,3,4")
    judged = live["judgement"]
    assert {it["rule"] for it in judged["evaluations"]} == {f"judge-{rule}" for rule in RULES[:-1]}
    assert (len(judged["evaluations"]), judged["score"], gate(live, 4)) == (11, 5, "pass")
    assert any("Sourdough loaf" in request.user for request in model.requests)
    count, usage = len(model.requests), judged["usage"]
    assert (usage["requests"], usage["input_tokens"], usage["output_tokens"]) == (count, 400 * count, 50 * count)
    assert model.judge("run.jsonl")["judgement"]["evaluations"] == judged["evaluations"]


def test_gate_4_alone_sees_real_answers(model):
    only("description")
    model.says(verdict(2, "Sourdough loaf"))
    [finding] = model.judge(*mock())["findings"]
    assert finding["rule"] == "judge-description"


def test_a_true_quote_is_kept_and_marked_and_others_are_dropped(model):
    only("readiness")
    model.scripts["evaluation"] = lambda request: (
        verdict(2, "Search the notes for a word", "Deletes every note", "Count the notes that hold")
        if request.data["tool"]["name"] == "search_notes"
        else verdict(5, "", "e")
    )
    result = model.judge(contract(*TWO_TOOLS))
    [finding] = result["findings"]
    assert (finding["rule"], finding["severity"], finding["remedy"]) == (
        "judge-readiness",
        "warning",
        "Say which notes.",
    )
    assert "judged by scripted" in finding["message"]
    assert "Search the notes for a word" in [it["text"] for it in finding["evidence"]]
    assert (result["judgement"]["dropped"], result["verdict"]) == (4, "passed")


def test_objections_to_the_same_words_are_one_finding(model):
    only("description", "readiness")
    model.says(verdict(2, SEARCHES))
    [finding] = model.judge(*mock())["findings"]
    assert [part["rule"] for part in finding["parts"]] == ["judge-description", "judge-readiness"]


def test_the_summary_keeps_only_fixes_for_what_was_found(model):
    only("readiness")
    model.says(verdict(2, SEARCHES))
    model.scripts["summary"] = lambda request: verdict(2, request.data[0]["message"], "It never starts")
    judged = model.judge(contract())["judgement"]
    assert (len(judged["ranked"]), judged["dropped"]) == (1, 1)
    assert "a model's opinion" in mcprove("check", "--gates", "4", *model.flags(), contract()).stdout


@pytest.mark.parametrize(
    ("answer", "severities"),
    [
        (verdict(2, SEARCHES), ["error"]),
        (verdict(2, "Deletes every note"), ["error"]),
        (verdict(3, SEARCHES), ["warning"]),
        (verdict(4, SEARCHES), ["info"]),
    ],
)
def test_threshold(model, answer, severities):
    only("readiness")
    model.says(answer)
    result = model.judge(contract(), "--llm-threshold", 3, status=int("error" in severities))
    assert [finding["severity"] for finding in result["findings"]] == severities


def test_trials(model):
    only("readiness")
    scores = {"steady": [5, 4, 3], "mostly": [5, 1, 4], "once": [1, 5, 2], "never": [1, 1, 2]}
    model.scripts["evaluation"] = lambda request: verdict(scores[request.data["tool"]["name"]].pop())
    judged = model.judge(contract(*map(tool, scores)), "--trials", 3)["judgement"]
    medians = {it["subject"]: it["score"] for it in judged["evaluations"]}
    assert (medians, judged["score"]) == ({"steady": 4, "mostly": 4, "once": 2, "never": 1}, 2.75)
    assert judged["trials"] == pytest.approx({"k": 3, "pass_at_k": 75, "pass_all_k": 25, "agreement": 83.3}, abs=0.1)


def test_tool_choice_is_counted_and_nothing_is_executed_without_a_sandbox(model):
    only("tool-choice")
    picks = {
        "right": ("search_notes", '{"word": "chosen"}'),
        "confused": ("count_notes", '{"word": "chosen"}'),
        "unknown": ("find_notes", "{}"),
        "invalid": ("search_notes", '{"word": ["chosen"]}'),
        "unreadable": ("search_notes", "word=chosen"),
    }
    model.scripts["choice"] = lambda it: Calls([picks[it.data["task"]]])
    tasks = [*({"task": task, "tool": "search_notes"} for task in picks), {"task": "gone", "tool": "old_notes"}]
    flags = ["--llm-tasks", write_yaml("tasks.yaml", {"tasks": tasks}), "--save-transcript", "run.jsonl"]

    result = model.judge(*flags, "--sandbox", "off", *mock(*TWO_TOOLS))

    confusions = [{"wanted": "search_notes", "chosen": name, "count": 1} for name in ("count_notes", "find_notes")]
    assert result["judgement"]["choice"] == dict(asked=5, right_tool=3, valid_arguments=1, confusions=confusions)
    assert {finding["rule"] for finding in findings(result, "warning")} == {"judge-tool-choice"}
    assert "old_notes" in reasons(result) and model.asked("task") == []
    assert "chosen" not in Path("run.jsonl").read_text()


def test_an_empty_task_is_not_held_against_the_server(model):
    only("readiness", "tool-choice")
    model.says({"task": ""}, to="task")
    result = model.judge(contract())
    assert (result["findings"], result["judgement"]["choice"]["asked"]) == ([], 0)


def test_mock_data_takes_what_fits_and_generates_the_rest(model):
    output = {"type": "object", "properties": {"pages": {"type": "integer", "minimum": 1}}, "required": ["pages"]}
    answers = {"good": {"pages": 4321}, "bad": {"pages": -1}, "plain": {"text": "Three notes about bread."}}
    model.scripts["task"] = lambda request: answers[request.data["name"]]
    target = contract(tool("good", outputSchema=output), tool("bad", outputSchema=output), tool("plain"))

    done = mcprove("mock-data", target, "--ai", *model.flags(), env=KEYS)

    good, bad, plain = (json.loads(Path(f"mock-data/{name}.json").read_text()) for name in answers)
    assert (good, plain) == (answers["good"], "Three notes about bread.") and bad["pages"] >= 1
    assert "bad.json has generated data" in done.stderr and "wrote 2 of them" in done.stdout
