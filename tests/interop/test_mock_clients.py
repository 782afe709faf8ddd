"""The official clients use the mock, on each transport and in each era that they speak."""

import json

import jsonschema
import pytest
import yaml

from harness import INSTALLED, LEGACY, MODERN, run
from mock_harness import CLIENTS, call, mocking, text_of, use

CONTRACT = yaml.safe_load((CLIENTS / "library.yaml").read_text())
LIBRARY = [CLIENTS / "library.yaml", "--stubs", CLIENTS / "library-stubs.yaml", "--page-size", 1]
INSPECTOR = INSTALLED / "inspector/node_modules"

LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}
BOTH_ERAS = [(transport, revision) for transport in ("stdio", "http") for revision in (LEGACY, MODERN)]
SDK_MODES = [
    *[("v1", transport, LEGACY) for transport in ("stdio", "http", "sse")],
    *[(sdk, *mode) for sdk in ("v2", "py") for mode in [*BOTH_ERAS, ("sse", LEGACY)]],
]


def assert_is_whole_list(result, key):
    assert [item["name"] for item in result[key]] == [item["name"] for item in CONTRACT[key]]


def assert_is_book(result):
    assert json.loads(text_of(result)) == result["structuredContent"]
    jsonschema.validate(result["structuredContent"], CONTRACT["tools"][-1]["outputSchema"])
    assert result["structuredContent"]["title"] == "Emma"


def contents_of(result, uri):
    [contents] = result["contents"]
    assert contents["uri"] == uri
    return contents


@pytest.mark.parametrize(("sdk", "transport", "revision"), SDK_MODES)
def test_sdk_client(sdk, transport, revision):
    requests = [
        *[[method, {}] for method in LISTS],
        call("get_book", title="Emma"),
        *[["resources/read", {"uri": f"library://{path}"}] for path in ("hours", "logo", "books/7")],
        ["prompts/get", {"name": "review", "arguments": {"title": "Emma"}}],
        call("reindex"),
        call("sign_up"),
    ]
    with mocking(transport, *LIBRARY) as mock:
        seen = use(sdk, mock, requests, revision)
    *lists, book, hours, logo, templated, prompt, reindexed, signed_up = seen["results"]
    for result, key in zip(lists, LISTS.values(), strict=True):
        assert_is_whole_list(result, key)
    assert_is_book(book)
    assert contents_of(hours, "library://hours")["text"]
    assert contents_of(logo, "library://logo")["blob"]
    assert json.loads(contents_of(templated, "library://books/7")["text"])
    assert "Emma" in prompt["messages"][0]["content"]["text"]
    assert (text_of(reindexed), seen["progress"]) == ("Done", [1, 2, 3])
    assert (text_of(signed_up), seen["asked"]) == ("Welcome, Ada", ["Your name?"])


@pytest.mark.parametrize(("transport", "revision"), BOTH_ERAS)
def test_inspector(transport, revision, tmp_path):
    with mocking(transport, *LIBRARY) as mock:

        def inspect(method, *args):
            program = [INSPECTOR / ".bin/node", INSPECTOR / ".bin/mcp-inspector", "--cli"]
            target = [*mock, "--"] if transport == "stdio" else [mock]
            flags = ["--protocol-era", "modern" if revision == MODERN else "legacy", "--format", "json"]
            done = run(*program, *target, *flags, "--method", method, *args, env={"HOME": str(tmp_path)})
            return json.loads(done.stdout)["result"]

        assert_is_whole_list(inspect("tools/list"), "tools")
        assert_is_book(inspect("tools/call", "--tool-name", "get_book", "--tool-arg", "title=Emma"))
        for uri in ("library://hours", "library://books/7"):
            assert contents_of(inspect("resources/read", "--uri", uri), uri)["text"]
        prompt = inspect("prompts/get", "--prompt-name", "review", "--prompt-args", "title=Emma")
        assert "Emma" in prompt["messages"][0]["content"]["text"]
