"""The Python library and its pytest plugin."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

from evals_harness import GROCERIES, shopper
from harness import ROOT, SERVERS, write_yaml
from library_harness import python
from sandbox_harness import needs_sandbox

PYTEST = ["-m", "pytest", "-p", "no:cacheprovider", "--rootdir", "."]


@pytest.fixture
def example():
    shutil.copytree(ROOT / "examples", "examples", ignore=shutil.ignore_patterns("typescript"))
    return "examples/python"


def test_the_example_passes_with_parallel_workers(example):
    output = python(*PYTEST, example, "--numprocesses", 2).stdout
    assert "6 passed" in output
    assert "called 4 of 4 tools" in output


def test_a_wrong_answer_shows_the_exchange_and_stderr(example):
    server = Path("examples/notes_server.py")
    wrong = "title=title, text=text.upper())\n    print('saving', title, file=__import__('sys').stderr)"
    server.write_text(server.read_text().replace("title=title, text=text)", wrong))
    output = python(*PYTEST, example, "-k", "read_back or joins", status=1).stdout
    for part in ("assert 'RYE' == 'Rye'", "tools/call", "saving Bread", "BUTTER", "2 failed"):
        assert part in output


def test_each_error_of_check_is_a_failing_item():
    Path("test_it.py").write_text(
        "from mcprove.pytest import Check\n"
        f"test_check = Check(command={sys.executable!r}, args=[{str(SERVERS / 'zoo/zoo.py')!r}, 'stdout-banner'])\n"
    )
    assert "FAILED test_it.py::test_check::stdout-" in python(*PYTEST, status=1).stdout


def test_the_plugin_is_silent_in_a_project_that_does_not_use_it():
    Path("test_it.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    output = python(*PYTEST, "-q", env={"MCPROVE_BINARY": "/missing"}).stdout
    assert "1 passed" in output
    assert "mcprove" not in output


def test_callbacks_secrets_effects_and_errors():
    Path("data").mkdir()
    Path("script.py").write_text("""
import mcprove, pytest

asked = []
def sample(params):
    asked.append(params["messages"][0]["content"]["text"])
    return "forty-two"

secret = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
with mcprove.connect("mcp-server-everything", on_sampling=sample, env={"API_TOKEN": secret}) as server:
    assert "forty-two" in server.call("trigger-sampling-request", {"prompt": "How many?"}).text
    assert "How many?" in asked[0]
    assert server.call("get-env").json["API_TOKEN"] == secret
    assert secret not in server.log()
    assert "Oslo" in server.prompt("args-prompt", {"city": "Oslo"}).text
    assert server.read(server.resources()[0]["uri"]).text
    assert [it.text for it in server.call_at_once([("echo", {"message": n}) for n in "ab"])] == ["Echo: a", "Echo: b"]
    with pytest.raises(mcprove.RpcError) as refusal:
        server.request("no/such")
    assert refusal.value.rpc_code == -32601
    with pytest.raises(mcprove.ServerTimeoutError):
        server.call("trigger-long-running-operation", {"duration": 5}, timeout=0.2)

with mcprove.connect(command="mcp-server-filesystem", args=["{{fixture}}"], fixture="data", sandbox="auto") as server:
    answer = server.call("write_file", {"path": f"{server.fixture}/a.txt", "content": "A"})
    assert not answer.is_error, answer.text
    assert not server.sandboxed or any(it["path"].endswith("a.txt") for it in answer.effects), answer.effects

with pytest.raises(mcprove.ConfigError, match="comand"):
    mcprove.connect(comand="python")
""")
    python("script.py")
    assert not list(Path("data").iterdir())


@needs_sandbox
def test_a_model_does_a_task_and_its_recording_is_replayed(model):
    model.scripts["choice"] = shopper
    Path("script.py").write_text(f"""
import asyncio, mcprove, mcprove.aio, pytest

groceries = dict(command={GROCERIES[0]!r}, args={GROCERIES[1:]!r})
llm = dict(provider="anthropic", model="scripted", base_url={model.url!r}, timeout=60)
with mcprove.connect(**groceries, llm=llm, sandbox=True) as server:
    server.call("add_item", dict(name="milk"))
    done = server.agent("Mark the milk as bought", recording="milk.json", record=True)
    assert [it.tool for it in done.calls] == ["list_items", "update_item"] and done.tokens == 1350
    assert "milk" in done.text and server.call("list_items").json[0]["done"]
    with pytest.raises(mcprove.ExpectationError, match="max_calls is 1"):
        server.agent("Again", max_calls=1)

async def replay(**options):
    async with mcprove.aio.connect(**groceries, **options) as server:
        await server.call("add_item", dict(name="milk"))
        await server.agent("Mark the milk as bought", recording="milk.json")
        assert (await server.call("list_items")).json[0]["done"]

asyncio.run(replay(allow=["update_item"]))
with pytest.raises(mcprove.NotRunError, match="no sandbox"):
    asyncio.run(replay())
""")
    python("script.py")


def test_the_plugin_loads_in_a_pytest_that_has_no_stash():
    """As pytest 6 has none."""
    Path("older.py").write_text("import pytest\ndel pytest.StashKey, pytest.Stash\n")
    Path("test_it.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    assert "1 passed" in python(*PYTEST, "-q", env={"PYTEST_PLUGINS": "older,mcprove.pytest.plugin"}).stdout
    assert not any(".stash" in it.read_text() for it in (ROOT / "packages/python").rglob("*.py"))


def test_an_eval_that_is_not_run_does_not_pass_as_skipped():
    write_yaml("eval.yaml", {"server": shlex.join(GROCERIES), "steps": [{"agent": "Add tea"}]})
    Path("test_it.py").write_text("from mcprove.pytest import Suite\ntest_eval = Suite('eval.yaml')\n")
    output = python(*PYTEST, status=1).stdout
    assert "NotRunError" in output and "no recording" in output
