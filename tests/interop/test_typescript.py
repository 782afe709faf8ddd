"""The npm package's library, from its tarball, on the example project."""

import json
import re
from pathlib import Path

import pytest

from evals_harness import GROCERIES, shopper
from harness import run
from library_harness import make_typescript_project

VITEST = ["node", "node_modules/vitest/vitest.mjs", "run", "--no-color"]


@pytest.fixture(autouse=True)
def project(in_empty_folder, tmp_path_factory):
    make_typescript_project(tmp_path_factory)


def spoil(old, new):
    server = Path("server.js")
    assert old in server.read_text()
    server.write_text(server.read_text().replace(old, new))


def test_the_example_type_checks_and_a_wrong_option_does_not():
    Path("wrong.ts").write_text("import { connect } from 'mcprove';\nawait connect({ comand: 'node' });\n")
    errors = run("node", "node_modules/typescript/bin/tsc", status=(1, 2)).stdout
    assert re.findall(r"^(\S+)\(\d+,\d+\): error", errors, re.MULTILINE) == ["wrong.ts"], errors


def test_the_example_passes_under_vitest():
    output = run(*VITEST).stdout
    assert "8 passed" in output
    assert "the tests called 2 of 3 tools" not in output, "a mock's tools are not the server's"
    assert "mcprove: the tests called 2 of 2 tools" in output


def test_a_wrong_answer_shows_the_exchange_and_stderr_under_vitest():
    spoil("String(a + b)", "String(a - b)")
    done = run(*VITEST, "server.test.ts", "--testNamePattern", "^adds$|negative", status=1)
    for part in ("expected '-1' to be '3'", "tools/call", "adding 1 and 2", "adds negative numbers", "2 failed"):
        assert part in done.stdout + done.stderr


def test_each_error_of_check_is_a_failing_test_under_vitest():
    spoil("console.error(", "console.log(")
    done = run(*VITEST, "server.test.ts", "--testNamePattern", "mcprove check", status=1)
    assert "mcprove check > stdout-" in done.stderr


def test_the_example_passes_and_fails_under_nodes_runner():
    assert "# pass 2" in run("node", "--test", "node-test").stdout
    spoil("String(a + b)", "String(a - b)")
    assert (
        "'-1' !== '3'" in run("node", "--test", "--test-name-pattern=adds", "node-test/server.test.js", status=1).stdout
    )


def test_a_script_for_mcp_tester_passes_and_fails():
    assert ", 0 failed" in run("node", "mcp-tester.cjs").stdout
    assert len(list(Path("test-results").glob("mcp-test-report-*.json"))) == 1
    spoil("String(a + b)", "String(a - b)")
    assert "'-1' !== '3'" in run("node", "mcp-tester.cjs", status=1).stdout


def test_errors_have_types():
    Path("errors.js").write_text("""
        import { connect } from 'mcprove';
        const nameOf = (promise) => promise.then(() => 'none', (error) => error.name);
        const onElicitation = () => new Promise(() => {});
        const server = await connect({ command: 'node', args: ['server.js'], onElicitation });
        console.log(await nameOf(server.request('no/such')));
        console.log(await nameOf(server.call('greet', {}, { timeout: 200 })));
        console.log(await nameOf(connect({ command: 'node', args: ['missing.js'] })));
        console.log(await nameOf(connect({ comand: 'node' })));
        await server.close();
    """)
    assert run("node", "errors.js").stdout.split() == ["RpcError", "TimeoutError", "ConnectionError", "ConfigError"]


def test_a_model_does_a_task(model):
    model.scripts["choice"] = shopper
    llm = {"provider": "openai", "model": "scripted", "baseUrl": model.url, "budget": 90_000, "timeout": 60_000}
    options = {"command": GROCERIES[0], "args": GROCERIES[1:], "llm": llm, "allow": ["update_item"]}
    Path("task.mjs").write_text(f"""
import assert from 'node:assert/strict';
import {{ NotRunError, connect }} from 'mcprove';

const server = await connect({json.dumps(options)});
await server.call('add_item', {{ name: 'milk' }});
const {{ calls, text }} = await server.agent('Mark the milk as bought', {{ maxCalls: 2 }});
assert.deepEqual(calls.map((it) => [it.tool, it.isError]), [['list_items', false], ['update_item', false]]);
assert.match(text, /milk/);
await server.close();
const keyless = await connect({json.dumps(options | {"llm": None})});
await assert.rejects(keyless.agent('Anything', {{ recording: 'none.json' }}), NotRunError);
await keyless.close();
""")
    run("node", "task.mjs")
