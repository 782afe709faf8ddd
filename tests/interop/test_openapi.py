"""The stand-in answers from an API's description, or from stubs, for a whole run."""

import json
import sys
from pathlib import Path

import pytest

from harness import ROOT, SERVERS, assert_fits, brief, findings, mcprove, report, write_yaml
from sandbox_harness import needs_sandbox
from upstream_harness import run_suite

DESK = SERVERS / "desk.yaml"
COMMAND = [sys.executable, "-S", str(SERVERS / "desk.py")]
POINTED = ["--env", "DESK_API={{upstream}}/desk/v1"]


def check(*flags, faults=""):
    return report("check", "--gates", "3", "--budget", "10m", "--env", f"FAULTS={faults}", *flags, "--", *COMMAND)


def raw_server(description=DESK):
    env = {"DESK_API": "{{upstream}}", "FAULTS": "raw"}
    return {"command": COMMAND[0], "args": COMMAND[1:], "env": env, "openapi": str(description)}


def step(method, path, sent=None, **expected):
    arguments = {"method": method, "path": path} | ({} if sent is None else {"body": sent})
    return {"tool": "send", "args": arguments, "expect": {"json": expected}}


@needs_sandbox
def test_a_correct_wrapper_signs_in_answers_and_is_counted_apart():
    result = check("--openapi", DESK)
    assert brief(findings(result, "error", "warning")) == []
    assert [(it["answered"], it["answered_from_stand_in"]) for it in result["tools"]] == [(False, True)] * 5
    assert (result["reach"]["answered"], result["reach"]["answered_a_probe"]) == (0, 5)
    assert_fits(result, ROOT / "schemas/report.json")


@needs_sandbox
def test_each_fault_is_found_and_found_again_offline():
    faults = "first-page,null,absent,empty,wrong-name,wrong-choice"
    live = check("--openapi", DESK, "--save-transcript", "calls.jsonl", faults=faults)
    for result in (live, report("check", "--gates", "3", "calls.jsonl")):
        found = sorted((it["rule"], it["subject"], it["message"]) for it in findings(result, "error", "warning"))
        expected = [
            ("upstream-page-dropped", "list_tickets", "second page of GET /tickets"),
            ("upstream-reply-fails", "get_ticket", "`assignee` is null"),
            ("upstream-reply-fails", "get_ticket", "`priority` is absent"),
            ("upstream-reply-fails", "get_ticket", "`watchers` is empty"),
            ("upstream-request-invalid", "create_ticket", "'prio' was unexpected"),
            ("upstream-request-invalid", "list_tickets", '"pending" is not one of'),
        ]
        assert [it[:2] for it in found] == [it[:2] for it in expected]
        assert all(words in message for (*_, message), (*_, words) in zip(found, expected, strict=True))


def test_a_tool_that_fails_on_the_example_itself_is_found():
    schema = '          schema: {$ref: "#/components/schemas/Ticket"}\n'
    example = "          example: {id: T-1, subject: Lamp, status: open, watchers: [], assignee: null}\n"
    Path("api.yaml").write_text(DESK.read_text().replace(schema, schema + example))
    result = check("--openapi", "api.yaml", "--sandbox", "off", "--reads", "get_ticket", *POINTED, faults="null")
    [found] = findings(result, "error", "warning")
    assert (found["rule"], "`assignee` is null" in found["message"]) == ("upstream-reply-fails", True)


def test_init_writes_a_suite_that_passes_with_the_description():
    mcprove("init", "--openapi", DESK, "--sandbox", "off", "--reads", "[lg]*", *POINTED, "--", *COMMAND)
    assert "pass" in [it["status"] for it in report("test", status=0)["cases"]]


def test_it_remembers_pages_and_forgets_between_tests():
    made = {"id": "T-7601", "subject": "Lamp", "priority": "low"}
    first, second = {"id": "T-1"}, {"id": "T-7101"}
    tests = {
        "writes": {
            "steps": [
                step("POST", "/v1/tickets", {"subject": "Lamp", "priority": "low"}, code=201, body=made),
                step("GET", "/desk/v1/tickets/T-7601", body=made),
                step("GET", "/tickets?per_page=2", body={"items": [first, second], "next_page": 2}),
                step("GET", "/tickets?per_page=2&page=2", body={"items": [made], "next_page": None}),
                step("DELETE", "/tickets/T-1", code=204),
                step("GET", "/tickets/T-1", code=404),
                step("GET", "/tickets", body={"items": [second, made]}),
            ]
        },
        "starts afresh": {"steps": [step("GET", "/tickets", body={"items": [first, second]})]},
        "a stub comes first": {
            "upstream": [{"request": {"path": "/tickets/T-9"}, "json": {"id": "stubbed"}}],
            "steps": [
                step("GET", "/tickets/T-9", body={"id": "stubbed"}),
                step("GET", "/tickets/T-8", body={"id": "T-8"}),
            ],
        },
    }
    assert not any(run_suite(raw_server(), tests, status=0).values())


def test_a_request_that_breaks_the_description_is_refused_and_fails_its_test():
    broken = {
        "'prio' was unexpected": step("POST", "/tickets", {"subject": "a", "prio": "low"}, code=400),
        '"subject" is a required property': step("POST", "/tickets", code=400),
        "the query parameter `per_page`": step("GET", "/tickets?per_page=51", code=400),
        "no PUT for /tickets": step("PUT", "/tickets", code=405),
        "no such path": step("GET", "/tickets/1/notes", code=404),
    }
    failed = run_suite(raw_server(), {words: {"steps": [it]} for words, it in broken.items()}, status=1)
    for words in broken:
        assert words in failed[words] and "$.code" not in failed[words]


def test_openapi_3_1_in_json_with_examples_cursors_and_links():
    def replies(schema, **media):
        return {"200": {"description": "", "content": {"application/json": {"schema": schema, **media}}}}

    pet = {"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}, "tag": {"type": "string"}}}
    pets = {"type": "array", "items": pet}
    cursor = {"type": ["string", "null"]}
    envelope = {"properties": {"data": pets, "has_more": {"type": "boolean"}, "next_cursor": cursor}}
    paging = [{"name": name, "in": "query", "schema": {}} for name in ("limit", "cursor")]
    example = [{"id": 1, "tag": "cat"}, {"id": 2, "tag": "dog"}]
    paths = {
        "/pets": {"get": {"parameters": paging, "responses": replies(envelope)}},
        "/pets/all": {"get": {"parameters": paging, "responses": replies(pets, examples={"two": {"value": example}})}},
        "/pets/{pet_id}": {"get": {"responses": replies(pet, example={"id": "stale", "tag": "owl"})}},
    }
    Path("pets.json").write_text(json.dumps({"openapi": "3.1.0", "paths": paths}))
    steps = [
        step("GET", "/pets?limit=1", body={"has_more": True, "next_cursor": "mcprove-from-1"}),
        step("GET", "/pets?limit=1&cursor=mcprove-from-1", body={"data": [{"id": 7101}], "next_cursor": None}),
        step("GET", "/pets/all", body=example, link=None),
        step("GET", "/pets/all?limit=1", body=example[:1], link={"$contains": 'cursor=mcprove-from-1>; rel="next"'}),
        step("GET", "/pets/42", body={"id": 42, "tag": "owl"}),
    ]
    assert not any(run_suite(raw_server("pets.json"), {"pets": {"steps": steps}}, status=0).values())


@pytest.mark.parametrize("kind", ["list", "recording"])
def test_stubs_or_a_recording_serve_check(kind):
    ticket = {"id": "T-3", "subject": "Lamp", "watchers": [], "assignee": {"name": "Roy"}}
    stubs = [
        {"request": {"method": "GET", "path": "/desk/v1/tickets", "query": {"status": "any"}}, "json": {"items": []}},
        {"request": {"method": "GET", "path": "/desk/v1/tickets/T-3"}, "json": ticket},
    ]
    Path("api.json").write_text(json.dumps(stubs if kind == "list" else {"mcprove_upstream": 1, "tests": {"a": stubs}}))
    outside = ["--sandbox", "off", "--reads", "[lg]*", *POINTED]
    result = check("--stubs", "api.json", "--env", "DESK_SIGN_IN=/token", *outside)
    assert brief(findings(result, "error", "warning")) == []
    answered = [it["name"] for it in result["tools"] if it.get("answered_from_stand_in")]
    assert answered == ["list_tickets", "get_ticket", "get_assignee"]


def test_a_target_finds_its_description_beside_the_configuration():
    Path("project").mkdir()
    Path("project/api.yaml").write_text(DESK.read_text())
    write_yaml("project/mcprove.yaml", {"targets": {"default": raw_server("api.yaml")}})
    said = mcprove("call", "send", "method=GET", "path=/tickets/T-5", "--config", "project/mcprove.yaml").stdout
    assert "Printer on fire" in said


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("#/components/responses/Ticket", "https://desk.test/common.yaml#/Ticket", 'api.yaml:35:15: $ref "https://desk'),
        ("#/components/responses/Ticket", "common.yaml#/Ticket", "bundle the description into one file"),
        ("#/components/schemas/Status", "#/components/schemas/State", "points at nothing"),
        ("openapi: 3.0.3", "swagger: '2.0'", "this is Swagger 2"),
        ("openapi: 3.0.3", "", "it has no `openapi` key"),
        ("paths:", "routes:", "no operation under `paths`"),
    ],
)
def test_a_description_that_cannot_be_used_is_refused_before_the_server_starts(old, new, message):
    Path("api.yaml").write_text(DESK.read_text().replace(old, new))
    server = ["--openapi", "api.yaml", *POINTED, "--sandbox=off", "--", "touch", "started"]
    write_yaml("suite.yaml", {"steps": [{"tool": "any"}]})
    for command in (["check"], ["test", "suite.yaml"]):
        assert message in mcprove(*command, *server, status=2).stderr
    assert not Path("started").exists()


def test_a_server_that_would_reach_the_real_api_is_not_started():
    said = mcprove("check", "--openapi", DESK, "--sandbox", "off", "--", "touch", "started", status=2).stderr
    assert "would reach the real API" in said and not Path("started").exists()
