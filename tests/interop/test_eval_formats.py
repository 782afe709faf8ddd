"""Evals that were written for mcp-builder and for MCPJam."""

from pathlib import Path

import pytest

from evals_harness import evaluate, in_turn, statuses, told
from harness import mcprove, write_yaml
from judge_harness import Calls
from sandbox_harness import needs_sandbox

XML = """<?xml version="1.0" encoding="UTF-8"?>
<!-- <qa_pair> in a comment -->
<evaluation>
  <qa_pair id="1">
    <question>
      Tea &amp; <![CDATA[<rice>]]>, caf&#233;?
    </question>
    <answer>3 &lt; 4</answer>
  </qa_pair>
  <qa_pair><question>How many?</question><answer>0</answer></qa_pair>
  <qa_pair><question>How many?</question><answer>10</answer></qa_pair>
</evaluation>
"""


@needs_sandbox
def test_the_answers_of_mcp_builder_are_compared_exactly(model):
    Path("evals").mkdir()
    Path("evals/questions.xml").write_bytes(XML.replace("\n", "\r\n").encode("utf-8-sig"))
    Path("evals/junit.xml").write_text("<testsuites/>")
    first = "Tea & <rice>, café?"
    replies = {
        first: ["<response>no</response> or <response> 3 < 4 </response>"],
        "How many?": ["<response>10</response>"],
    }
    model.scripts["choice"] = in_turn(replies)
    result = evaluate(Path("evals"), *model.flags(), status=1)
    assert statuses(result) == {first: "pass", "How many?": "fail", "How many? #3": "pass"}
    assert [case["line"] for case in result["cases"]] == [4, 10, 11] and "<response>" in model.requests[0].system


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("&amp;", "&", ":6:"),
        ("</evaluation>", "", "<evaluation> is never closed"),
        ("<answer>0</answer>", "", "10:3: this <qa_pair> has no <answer>"),
        ("qa_pair", "pair", "there is no <qa_pair> here"),
    ],
)
def test_a_slip_in_the_xml_is_named(old, new, message):
    Path("questions.xml").write_text(XML.replace(old, new))
    assert message in mcprove("test", "questions.xml", "--list", status=2).stderr


def case(title, *assertions, **more):
    steps = [{"id": "p", "kind": "prompt", "prompt": "Add tea"}]
    steps += [{"id": f"a{place}", "kind": "assert", "assertion": it} for place, it in enumerate(assertions)]
    return {"id": title, "title": title, "steps": steps} | more


def called_with(args, **more):
    return {"type": "toolCalledWith", "toolName": "add_item", "args": {"args": args, **more}}


@needs_sandbox
def test_the_assertions_of_mcpjam_hold_and_fail(model):
    calls = Calls([("add_item", {"name": "tea"}), ("delete_item", {"id": "1"}), ("update_item", {})])
    model.scripts["choice"] = lambda it: "Added TEA." if it.results else calls
    right = [
        called_with({"name": "string"}),
        called_with({"name": "tea"}, argumentMatching="exact"),
        {"type": "firstToolWas", "toolName": "add_item"},
        {"type": "toolNeverCalled", "toolName": "list_items"},
        {"type": "responseContains", "needle": "tea."},
        {"type": "responseMatches", "pattern": "^Added"},
        {"type": "finalAssistantMessageNonEmpty"},
        {"type": "tokenBudgetUnder", "tokens": 901},
        {"type": "turnCountUnder", "turns": 2},
        {"type": "noToolErrors", "role": "advisory"},
    ]
    wrong = {
        "args": called_with({"name": "number"}),
        "count": called_with({}) | {"minCount": 2},
        "first": {"type": "firstToolWas", "toolName": "delete_item"},
        "case": {"type": "responseContains", "needle": "tea", "caseSensitive": True},
        "errors": {"type": "noToolErrors"},
        "tokens": {"type": "tokenBudgetUnder", "tokens": 900},
    }
    pinned = {"id": "c", "kind": "toolCall", "serverName": "list", "toolName": "list_items", "arguments": {}}
    two_prompts = case("two prompts", assertions=[{"type": "toolCalledAtLeastOnce", "toolName": "add_item"}])
    two_prompts["steps"] *= 2
    cases = [
        case("right", *right, iterations=2),
        two_prompts,
        case("pinned", steps=[pinned], assertions=[{"type": "toolCalledAtLeastOnce", "toolName": "list_items"}]),
        *(case(title, assertion) for title, assertion in wrong.items()),
        case("negative", isNegativeTest=True),
        case("widget", {"kind": "textVisible", "toolName": "add_item", "text": "tea"}),
        case("judged", expectedOutput="Tea is added"),
        case("off", *right, disabled=True),
    ]
    defaults = {"model": "any", "iterations": 1, "passThreshold": 1, "systemPrompt": "Be brief."}
    defaults["toolPolicy"] = {"mode": "default"}
    file = {"schemaVersion": "2", "target": {"servers": [{"name": "list"}]}, "defaults": defaults, "cases": cases}

    result = evaluate(write_yaml("jam.yaml", file), *model.flags(), status=1)

    assert list(statuses(result).values()) == ["pass"] * 3 + ["fail"] * 7 + ["skip"] * 3
    assert result["cases"][0]["trials"] == [True, True] and "textVisible" in told(result, "widget")
    assert model.requests[0].system == "Be brief." and "may not be used" in model.requests[1].results[1]
    newer = write_yaml("jam.yaml", file | {"schemaVersion": "3"})
    assert "versions 1 and 2" in mcprove("test", newer, status=2).stderr
