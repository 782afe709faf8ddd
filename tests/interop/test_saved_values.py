"""Large integers and text of any script come out as they went in, and a cut recording loses only its last line."""

import json
from pathlib import Path

import pytest
import yaml

from files_harness import (
    WORD,
    answers,
    as_json,
    contract,
    mcpmock_recording,
    piped,
    plain,
    request,
    save,
    transcript,
)
from harness import BINARY, mcprove, report

INTEGERS = [2**53 + 1, -(2**53) - 1, 2**63 - 1, -(2**63), 2**63, 2**64 - 1]
TEXTS = [WORD, "e\u0301 é", "שלום", "👩\u200d🔬", "a\u2028b\u0085c", "\ufeffa\ufffd", "\u00a0"]
VALUES = {"integers": INTEGERS, "texts": TEXTS, "clé": {"東京": 2**53 + 1}}
TOO_LARGE = [2**64 + 1, -(2**63) - 1, 10**40 + 1]


def assert_exact(value, expected=VALUES):
    """Python finds a float equal to an integer, so the two are compared as they are written."""
    assert json.dumps(value, sort_keys=True) == json.dumps(expected, sort_keys=True)


def mocked(*args, arguments=VALUES):
    done = piped(*args, requests=[request(arguments, 2**64 - 1)])
    reply = json.loads(done.stdout)
    assert reply["id"] == 2**64 - 1
    return reply["result"]


def test_call_sends_and_prints_values_unchanged():
    result = json.loads(mcprove("call", "echo", "--args", json.dumps(VALUES), "--format", "json", *plain()).stdout)
    assert_exact(result["structuredContent"])
    assert_exact(json.loads(result["content"][0]["text"]))
    shown = mcprove("call", "echo", f"word={WORD}", f"n={2**64 - 1}", *plain()).stdout
    assert WORD in shown and str(2**64 - 1) in shown


@pytest.mark.parametrize("write", [yaml.safe_dump, json.dumps], ids=["yaml", "json-with-escapes"])
def test_a_suite_sends_captures_and_snapshots_values_unchanged(write):
    expect = {"equals": json.dumps({"all": VALUES}, sort_keys=True, ensure_ascii=False), "snapshot": True}
    steps = [
        {"tool": "echo", "args": dict(sorted(VALUES.items())), "capture": {"all": "$.integers"}},
        {"tool": "echo", "args": {"all": dict(sorted(VALUES.items()))}, "expect": expect},
        {"tool": "echo", "args": {"all": "{{all}}"}, "expect": {"equals": json.dumps({"all": INTEGERS})}},
    ]
    save("t.yaml", write({"steps": steps}))
    mcprove("test", "t.yaml", "--update-snapshots", *plain())
    mcprove("test", "t.yaml", *plain())
    [snapshot] = [path.read_text() for path in Path("__snapshots__").rglob("*") if path.is_file()]
    assert all(str(number) in snapshot for number in INTEGERS) and "東京" in snapshot


def test_expectations_tell_neighbouring_integers_apart():
    def forms(n):
        matchers = [n, {"$eq": n}, {"$in": [n]}, {"$gte": n, "$lte": n}]
        schemas = [{"const": n}, {"minimum": n, "maximum": n}]
        return [
            *({"json": {"n": matcher}} for matcher in matchers),
            *({"schema": {"properties": {"n": schema}}} for schema in schemas),
            {"json_path": {"$.n": n}},
        ]

    tests = [
        {"name": f"{status} {sent} {expect}", "steps": [{"tool": "echo", "args": {"n": sent}, "expect": expect}]}
        for sent in (2**53 + 1, 2**64 - 1)
        for status, expected in (("pass", sent), ("fail", sent - 1))
        for expect in forms(expected)
    ]
    result = report("test", save("t.yaml", yaml.safe_dump({"tests": tests})), "--reuse-server", *plain())
    assert len(result["cases"]) == len(tests)
    assert [case["name"] for case in result["cases"] if not case["name"].startswith(case["status"])] == []


@pytest.mark.parametrize("source", ["stub", "template", "data", "example"])
def test_the_mock_answers_with_values_unchanged(source):
    example = {"examples": {"one": {"input": {}, "result": {"content": [], "structuredContent": VALUES}}}}
    served = save(
        "c.json", as_json(contract(outputSchema={"type": "object"}, **example if source == "example" else {}))
    )
    reply = {name: f"{{{{args.{name}}}}}" for name in VALUES} if source == "template" else VALUES
    save("s.yaml", yaml.safe_dump({"stubs": [{"tool": "echo", "when": VALUES, "json": reply}]}))
    save("data/echo.json", as_json(VALUES))
    flags = {"data": ["--data", "data"], "example": []}.get(source, ["--stubs", "s.yaml"])
    assert_exact(mocked("mock", served, "--journal", "calls.jsonl", *flags)["structuredContent"])
    assert_exact(json.loads(Path("calls.jsonl").read_text())["args"])


def test_a_contract_keeps_its_values_through_yaml():
    tool = contract(inputSchema={"type": "object", "default": VALUES})
    mcprove("dump", save("c.json", as_json(tool)), "--output", "c.yaml")
    assert_exact(json.loads(mcprove("dump", "c.yaml").stdout)["tools"], tool["tools"])


def test_recording_and_replay_keep_values_and_tell_neighbouring_integers_apart():
    assert_exact(mocked("record", "--output", "r.jsonl", *plain())["structuredContent"])
    assert_exact(mocked("mock", "r.jsonl", "--strict")["structuredContent"])
    near = VALUES | {"clé": {"東京": 2**53}}
    assert "error" in json.loads(piped("mock", "r.jsonl", "--strict", requests=[request(near)]).stdout)


@pytest.mark.parametrize("number", TOO_LARGE)
def test_an_integer_past_64_bits_is_recorded_unchanged(number):
    result = mocked("record", "--output", "r.jsonl", *plain(), arguments={"n": number})
    assert_exact(result["structuredContent"], {"n": number})
    assert str(number) in Path("r.jsonl").read_text()


@pytest.mark.parametrize("form", ["text", "json"])
def test_call_prints_integers_past_64_bits_unchanged(form):
    data = {"n": [*TOO_LARGE, 2**64 + 2, 1.5]}
    shown = json.loads(mcprove("call", "echo", "--format", form, *plain(structured=json.dumps(data))).stdout)
    assert_exact(shown.get("structuredContent", shown), data)


@pytest.mark.parametrize("number", TOO_LARGE)
@pytest.mark.parametrize("place", ["suite", "args", "stub", "data"])
def test_an_integer_past_64_bits_that_a_user_wrote_is_never_rounded_in_silence(place, number):
    save("t.yaml", f"steps: [{{tool: echo, args: {{n: {number}}}, expect: {{equals: shown}}}}]")
    save("s.yaml", f"stubs: [{{tool: echo, json: {{n: {number}}}}}]")
    save("data/echo.json", as_json({"n": number}))
    mock = ["mock", save("c.json", as_json(contract()))]
    command = {
        "suite": ["test", "t.yaml", *plain()],
        "args": ["call", "echo", "--args", json.dumps({"n": number}), *plain()],
        "stub": [*mock, "--stubs", "s.yaml"],
        "data": [*mock, "--data", "data"],
    }[place]
    done = piped(*command, requests=[request({})])
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    assert "64 bits" in done.stderr


def cuts(text, every):
    """The file, ending inside its last line: at each such byte, and at each in or next to a multi-byte character."""
    whole = text.encode()
    start = whole.rindex(b"\n", 0, -1) + 1
    wide = range(whole.rindex("東".encode()), whole.rindex("🦉".encode()) + 5)
    return [whole[:end] for end in sorted({*range(start, len(whole) - 1, every), *wide, len(whole) - 2})]


RECORDINGS = pytest.mark.parametrize("recording", [transcript, mcpmock_recording])


@RECORDINGS
@pytest.mark.parametrize("every", [23, pytest.param(1, marks=pytest.mark.slow)])
def test_a_recording_cut_in_its_last_line_loses_only_that_line(recording, every):
    for cut in cuts(recording("café", WORD), every):
        assert answers("mock", save("r.jsonl", cut), "--strict", words=["café", WORD]) == ["café", None], cut


def test_a_recording_cut_inside_a_character_can_be_added_to_and_judged():
    whole = transcript("café", WORD).encode()
    save("r.jsonl", whole[: whole.rindex("🦉".encode()) + 2])
    later = answers("record", "--output", "r.jsonl", *plain(), words=["later"])
    assert answers("mock", "r.jsonl", "--strict", words=["café", WORD, "later"]) == ["café", None, *later]
    mcprove("check", "r.jsonl", status=(0, 1))
    mcprove("call", "echo", "word=café", "--", BINARY, "mock", "r.jsonl")
