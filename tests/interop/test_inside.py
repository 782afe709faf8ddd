"""Seeing inside Node and Python servers: exceptions, places in the source, and the lines that ran."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from harness import ROOT, SERVERS, brief, findings, mcprove, report, run, write_yaml

CALLS = [
    {"tool": "create_order", "args": {"title": "Tea", "cents": 1}, "capture": {"id": "$.id"}},
    {"tool": "get_order", "args": {"id": "{{id}}"}, "expect": {"is_error": True}},
    {"tool": "get_order", "args": {"id": "unknown"}, "expect": {"is_error": True}},
]
TYPESCRIPT = """
interface Order { address?: { city: string } }
const handlers: Record<string, () => string> = {
  slip: () => (({} as Order).address as { city: string }).city,
  thrown: () => { throw new TypeError("on purpose"); },
  parsed: () => new URL("no address").href,
  unused: () => {
    return "never";
  },
};
const tools = Object.keys(handlers).map((name) => ({ name, inputSchema: { type: "object" } }));
function answer({ method, params }: { method: string; params: { name: string } }): object {
  if (method === "initialize") {
    return { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "typed", version: "1" } };
  }
  if (method !== "tools/call") return { tools };
  try {
    return { content: [{ type: "text", text: handlers[params.name]() }] };
  } catch {
    return { isError: true, content: [{ type: "text", text: "Please try again later." }] };
  }
}
declare const require: any, process: any;
require("node:readline").createInterface({ input: process.stdin }).on("line", (line: string) => {
  const message = JSON.parse(line);
  if ("id" in message) console.log(JSON.stringify({ jsonrpc: "2.0", id: message.id, result: answer(message) }));
});
"""


def line_with(file, text):
    return next(number for number, line in enumerate(Path(file).read_text().splitlines(), 1) if text in line)


def place(finding):
    return finding["location"]["file"], finding["location"]["line"]


def pythons():
    """Python 3.12 is watched in another way than the earlier ones."""
    others = [shutil.which(f"python3.{minor}") for minor in (12, 13, 14)]
    return [sys.executable, *[it for it in others if it and run(it, "-V", status=(0, 1, 127)).returncode == 0][:1]]


@pytest.fixture
def shop():
    shutil.copytree(SERVERS / "shop", "shop")
    write_yaml("suite.yaml", {"steps": [{"list": "tools"}, *CALLS]})


@pytest.mark.parametrize("python", pythons())
def test_python_tells_of_a_swallowed_slip_and_of_the_lines_that_ran(shop, python):
    reports = ["--report", "lines.lcov", "--report", "r.html", "--report", "r.sarif"]
    result = report("test", "suite.yaml", *reports, "--", python, "shop/server.py", env={"CHANGE": "slip"}, status=0)
    [found] = result["findings"]
    slip = line_with("shop/orders.py", '"words"')
    assert (found["rule"], found["subject"]) == ("swallowed-exception", "get_order")
    assert place(found) == ("shop/orders.py", slip) and "AttributeError" in found["message"]
    assert f'"startLine": {slip}' in Path("r.sarif").read_text()

    coverage, idle = result["code_coverage"], line_with("shop/orders.py", "does not run")
    assert [it["file"] for it in coverage["files"]] == ["shop/orders.py", "shop/server.py"]
    assert 0 < coverage["covered"] < coverage["total"]
    own = Path("lines.lcov").read_text().split("end_of_record")[0].splitlines()
    assert {"SF:shop/orders.py", f"DA:{slip},1", f"DA:{idle},0"} <= set(own)
    assert "a line that does not run" in Path("r.html").read_text()


@pytest.mark.parametrize("python", pythons())
def test_a_misused_context_manager_that_hides_an_error_is_a_slip(shop, python):
    result = report("test", "suite.yaml", "--", python, "shop/server.py", env={"CHANGE": "masked"}, status=0)
    [found] = result["findings"]
    assert found["rule"] == "swallowed-exception" and "generator didn't stop" in found["message"]
    assert place(found) == ("shop/orders.py", line_with("shop/orders.py", "with retrying"))


def test_a_finding_points_at_the_handler_in_another_file(shop):
    flags = ["--gates", "behaviour", "--budget", "10m", "--allow", "*"]
    result = report("check", *flags, "--", sys.executable, "shop/server.py", env={"CHANGE": "drops_note"}, status=1)
    [found] = [it for it in findings(result, "error") if it["rule"] == "update-wrong"]
    assert place(found) == ("shop/orders.py", line_with("shop/orders.py", "def rename_order"))
    assert "swallowed-exception" not in {it["rule"] for it in result["findings"]}


def test_a_python_that_cannot_be_watched_says_so_and_its_traces_are_read(shop):
    server = Path("shop/server.py")
    logs = "except Exception:\n        __import__('traceback').print_exc()\n        __import__('time').sleep(0.2)"
    server.write_text(server.read_text().replace("except Exception:", logs))
    result = report("test", "suite.yaml", "--", sys.executable, "-E", server, env={"CHANGE": "slip"}, status=0)
    assert [place(it) for it in result["findings"]] == [("shop/orders.py", line_with("shop/orders.py", '"words"'))]
    assert "code_coverage" not in result
    assert "it did not load the script that watches" in [it["reason"] for it in result["skipped"]]


def test_the_users_own_sitecustomize_still_runs(shop):
    Path("own").mkdir()
    Path("own/sitecustomize.py").write_text("import os\nos.environ['CHANGE'] = 'slip'\n")
    result = report("test", "suite.yaml", "--env", "PYTHONPATH=own", "--", sys.executable, "shop/server.py", status=0)
    assert brief(result["findings"])[0].startswith("swallowed-exception")


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typed")
    (folder / "server.ts").write_text(TYPESCRIPT)
    options = {"sourceMap": True, "outDir": "dist", "rootDir": ".", "target": "es2022", "types": [], "noCheck": True}
    (folder / "tsconfig.json").write_text(json.dumps({"compilerOptions": options}))
    run(ROOT / "packages/npm/node_modules/.bin/tsc", "--project", folder)
    steps = [{"tool": name, "expect": {"is_error": True}} for name in ("slip", "thrown", "parsed")]
    write_yaml(folder / "suite.yaml", {"steps": [{"list": "tools"}, *steps]})
    return folder


def test_node_is_followed_through_a_source_map_and_a_launcher(typed):
    os.chdir(typed)
    Path("start.js").write_text("require('child_process').spawn('node', ['dist/server.js'], { stdio: 'inherit' });")
    result = report("test", "suite.yaml", "--", "node", "start.js", status=0)
    assert [(it["subject"], place(it)) for it in result["findings"]] == [
        ("slip", ("server.ts", line_with("server.ts", "slip:")))
    ]
    [file] = result["code_coverage"]["files"]
    assert (file["file"], file["missed"]) == ("server.ts", str(line_with("server.ts", '"never"')))


ON_HTTP = """
const results = {
  initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "web", version: "1" } },
  "tools/list": { tools: [] },
};
require("node:http").createServer(async (request, response) => {
  const { id, method } = await require("node:stream/consumers").json(request).catch(() => ({}));
  const reply = results[method] ? { result: results[method] } : { error: { code: -32601, message: "No." } };
  response.writeHead(id === undefined ? 202 : 200, { "Content-Type": "application/json" });
  response.end(id === undefined ? "" : JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
}).listen(process.env.PORT, "127.0.0.1");
"""


def test_lines_are_told_although_the_launcher_kills_the_server_as_soon_as_it_is_asked_to_end():
    Path("server.js").write_text(ON_HTTP)
    Path("start.sh").write_text("node server.js & trap 'kill -9 $!' TERM; wait")
    write_yaml("suite.yaml", {"steps": [{"list": "tools"}]})
    result = report("test", "suite.yaml", "--start", "sh start.sh", "http://127.0.0.1:{{port}}/mcp", status=0)
    assert [it["file"] for it in result["code_coverage"]["files"]] == ["server.js"]


def test_a_node_that_refuses_the_script_runs_without_it(typed):
    os.chdir(typed)
    flag = "--experimental-permission" if run("node", "-v").stdout < "v22.13" else "--permission"
    server = ["--", "node", flag, f"--allow-fs-read={typed}/*", "dist/server.js"]
    result = report("test", "suite.yaml", *server, status=0)
    assert brief(result["findings"]) == []
    assert "refuses to load the script" in result["skipped"][0]["reason"]
    assert "lines" not in mcprove("test", "suite.yaml", "--no-instrument", "--", "node", "dist/server.js").stdout
