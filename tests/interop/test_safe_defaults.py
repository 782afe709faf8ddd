"""By default, credentials go only where they were meant to, and what may reach outside is spared."""

import contextlib
import json
import shlex
import shutil
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import trustme

from harness import mcprove, report, write_yaml
from judge_harness import contract
from mock_harness import listening
from sandbox_harness import needs_sandbox
from scripted_harness import READS, READS_CLOSED, scripted, tool

SECRET = "made-up-secret-1234"
AUTHORITY = trustme.CA()
COUNT = "open('calls', 'a').write('x')"
BRIEF_LOAD = ["bench", "--tool", "get_status", "--warmup", "0s", "--duration", "200ms"]


def line_of(target):
    return shlex.join(map(str, target[1:]))


class Refuser(BaseHTTPRequestHandler):
    def refuse(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.heard.append(f"{self.path} {self.headers} {body}")
        self.send_response(404 if ".well-known" in self.path else 401)
        self.send_header("WWW-Authenticate", "Bearer")
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_POST = refuse

    def do_CONNECT(self):
        """As a proxy it passes nothing on, but answers for the host itself."""
        self.send_response(200)
        self.end_headers()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        AUTHORITY.issue_cert("peer.invalid").configure_cert(context)
        with context.wrap_socket(self.connection, server_side=True) as tunnel:
            Refuser(tunnel, self.client_address, self.server)


@contextlib.contextmanager
def refuser():
    """Yields its origin, and the requests that it has heard."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Refuser) as server:
        server.heard = []
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", server.heard
        finally:
            server.shutdown()


def test_a_suites_headers_go_only_to_the_origin_that_they_were_written_for():
    with refuser() as (own, own_heard), refuser() as (other, other_heard):
        server = {"url": f"{own}/mcp", "headers": {"Authorization": f"Bearer {SECRET}", "X-Key": SECRET}}
        suite = write_yaml("suite.yaml", {"server": server, "steps": [{"list": "tools"}]})
        mcprove("test", suite, f"{own}/v2", status=3)
        mcprove("test", suite, f"{other}/mcp", "-H", "X-Team: blue", status=3)
    assert own_heard[0].count(SECRET) == 2
    assert "blue" in other_heard[0] and SECRET not in "".join(other_heard)


def test_a_server_inherits_none_of_our_secrets_unless_it_is_given_them():
    names = ["AUTH", "CLIENT_SECRET", "TOKEN_STORE", "INPUT_KEY", "SERVER", "LLM_BASE_URL"]
    names += ["DASHBOARD_TOKEN", "SERVE_TOKEN"]
    env = {f"MCPROVE_{name}": SECRET for name in names} | {"MCPROVE_CLIENT_ID": "robot", "OWL": "barn"}
    target = scripted(start="import json; Path('env.json').write_text(json.dumps(dict(os.environ)))")
    mcprove("list", *target, env=env)
    inherited = json.loads(Path("env.json").read_text())
    assert inherited["OWL"] == "barn" and SECRET not in inherited.values()
    mcprove("list", "--env", "MCPROVE_AUTH=given", *target, env=env)
    assert json.loads(Path("env.json").read_text())["MCPROVE_AUTH"] == "given"


def test_a_server_elsewhere_does_not_choose_who_gets_the_clients_secret():
    AUTHORITY.cert_pem.write_to_path("ca.pem")
    line = ["list", "https://peer.invalid/mcp", "--ca-cert", "ca.pem", "--client-id", "robot"]
    with refuser() as (proxy, heard):
        env = {"HTTPS_PROXY": proxy, "MCPROVE_CLIENT_SECRET": SECRET}
        assert "--issuer" in mcprove(*line, env=env, status=3).stderr
        assert not any(request.startswith("/token") for request in heard)
        mcprove(*line, "--issuer", "https://peer.invalid", env=env, status=3)
        assert any(request.startswith("/token") for request in heard)


@pytest.mark.parametrize("kind", ["resource", "prompt"])
@pytest.mark.parametrize("flags", [[], ["--active"]])
def test_with_no_sandbox_resources_and_prompts_are_attacked_only_on_request(kind, flags):
    target = scripted(with_text=True, **{kind: ""})
    result = report("check", "--gates", "2", "--sandbox", "off", "--save-transcript", "run.jsonl", *flags, *target)
    assert ('"probe":"injection"' in Path("run.jsonl").read_text()) == bool(flags)
    assert any(it["flag"] == "--active" for it in result["skipped"]) != bool(flags)


@pytest.mark.parametrize(
    ("annotations", "flags", "is_spared"),
    [(READS, [], True), (READS, ["--duration", "3s"], True), (READS, ["--runs", 60], False), (READS_CLOSED, [], False)],
)
def test_with_no_sandbox_fuzz_makes_few_calls_that_may_cost_money(annotations, flags, is_spared):
    result = report("fuzz", "--sandbox", "off", *flags, *scripted(tool("get_status", COUNT, annotations)))
    assert (len(Path("calls").read_text()) <= 10) == is_spared
    assert any(it["flag"] == "--runs" for it in result["skipped"]) == is_spared


@pytest.mark.parametrize("command", [BRIEF_LOAD, ["fuzz", "--runs", 5]], ids=["bench", "fuzz"])
@pytest.mark.parametrize("sandbox", ["off", pytest.param("require", marks=needs_sandbox)])
def test_bench_and_fuzz_open_by_saying_that_the_calls_were_real(command, sandbox):
    done = mcprove(*command, f"--sandbox={sandbox}", *scripted(tool("get_status", "", READS_CLOSED)))
    assert done.stdout.startswith("The calls were real") == (sandbox == "off")


def test_a_suite_that_is_wholly_skipped_is_no_pass():
    suite = write_yaml("suite.yaml", {"skip": True, "server": "unused", "steps": [{"list": "tools"}]})
    mcprove("test", suite, "--report", "badge.json", status=3)
    assert json.loads(Path("badge.json").read_text())["message"] == "not tested"
    mcprove("as", "mcp-assert", "run", "--suite", suite)
    mcprove("as", "mcp-assert", "ci", "--suite", suite, status=1)


@pytest.mark.parametrize(("skips_both", "status"), [(False, 0), (True, 3)])
def test_whether_every_test_was_skipped_is_judged_of_all_shards(skips_both, status):
    skips = {"a": True, "b": skips_both}
    tests = [{"name": name, "skip": skip, "steps": [{"list": "tools"}]} for name, skip in skips.items()]
    suite = write_yaml("suite.yaml", {"tests": tests})
    for shard in (1, 2):
        mcprove("test", suite, "--shard", f"{shard}/2", "--report", f"{shard}.json", *scripted())
    mcprove("report", "1.json", "2.json", status=status)


@needs_sandbox
@pytest.mark.parametrize("store", ["settings/mcprove/tokens.json", "named.json"])
def test_a_sandboxed_server_finds_the_token_stores_empty(store):
    Path("settings/mcprove").mkdir(parents=True)
    Path("link.json").symlink_to(Path("named.json").absolute())
    Path(store).write_text("some tokens")
    env = {"XDG_CONFIG_HOME": str(Path("settings").absolute()), "MCPROVE_TOKEN_STORE": "link.json"}
    target = scripted(tool("show", "raise OSError(f'<{Path(text).read_text()}>')"))
    for sandbox, seen in [("require", "<>"), ("off", "<some tokens>")]:
        done = mcprove("call", "show", f"text={store}", f"--sandbox={sandbox}", *target, env=env, status=1)
        assert seen in done.stdout


@needs_sandbox
@pytest.mark.parametrize(
    "line",
    [
        "mcp-assert audit --include-writes --output evals --server {server}",
        "mcp-assert fuzz --runs 3 --server {server}",
        "mcp-assert generate --output evals --server {server}",
        "mcp-assert init --server {server}",
        "mcp-assert lint --call-tools --server {server}",
        "mcpqa run --server-cmd {server}",
        "mcp-tester stdio {words}",
    ],
)
def test_an_old_command_line_makes_its_generated_calls_in_the_sandbox(line):
    words = line_of(scripted(tool("get_status", COUNT, READS_CLOSED)))
    line = shlex.split(line.format(server=shlex.quote(words), words=words.replace(" -S ", " ")))
    mcprove("as", *line, status=(0, 1))
    assert not Path("calls").exists()
    shutil.rmtree("evals", ignore_errors=True)
    mcprove("as", *line, env={"MCPROVE_SANDBOX": "off"}, status=(0, 1))
    assert Path("calls").exists()


@needs_sandbox
def test_another_command_keeps_the_default_targets_sandbox():
    write_yaml("mcprove.yaml", {"targets": {"default": {"command": "unused", "sandbox": "require"}}})
    suite = write_yaml("suite.yaml", {"steps": [{"tool": "count", "args": {"text": "a"}}]})
    target = scripted(tool("count", COUNT))
    mcprove("test", suite, "--server", line_of(target))
    mcprove("call", "count", "text=a", *target)
    assert not Path("calls").exists()
    mcprove("test", suite, "--sandbox=off", *target)
    mcprove("call", "count", "text=a", "--sandbox=off", *target)
    assert Path("calls").read_text() == "xx"


@pytest.mark.parametrize("command", [["list"], ["test", "suite.yaml"]], ids=["list", "test"])
def test_another_command_keeps_the_default_targets_variables_but_not_its_credentials(command):
    target = scripted(start="import json; Path('env.json').write_text(json.dumps(dict(os.environ)))")
    env = {"NOTES_DB": "scratch.db", "LEVEL": "1", "API_KEY": SECRET}
    write_yaml("mcprove.yaml", {"targets": {"default": {"command": "unused", "env": env}, "other": line_of(target)}})
    write_yaml("suite.yaml", {"steps": [{"list": "tools"}]})

    def seen(*words):
        mcprove(*command, "--env", "LEVEL=2", *words, env={"NOTES_DB": "real.db", "API_KEY": "real-key"})
        return [json.loads(Path("env.json").read_text()).get(name) for name in env]

    assert seen(*target) == ["scratch.db", "2", None]
    assert seen("other") == ["real.db", "2", "real-key"]


@pytest.mark.parametrize(
    ("hint", "flags", "is_loaded"),
    [
        (None, [], False),
        (None, ["--args", '{"text": "a"}'], True),
        (True, ["--args", '{"text": "a"}'], False),
        (True, ["--rate", 50], True),
        (True, ["--allow", "get_*"], True),
    ],
)
def test_bench_puts_no_unbounded_load_on_what_may_cost_money(hint, flags, is_loaded):
    annotations = READS if hint is None else READS | {"openWorldHint": hint}
    target = scripted(tool("get_status", COUNT, annotations))
    done = mcprove(*BRIEF_LOAD, *flags, *target, status=(0, 3) if is_loaded else 2)
    assert Path("calls").exists() == is_loaded
    assert is_loaded or "--rate" in done.stderr


def test_a_models_command_gets_its_own_key_and_none_of_our_secrets():
    seen = Path("env.txt").absolute()
    line = ["check", "--gates", "4", "--llm-command", f"sh -c 'env > {seen}'", "--sandbox", "off"]
    env = {"MCPROVE_AUTH": SECRET, "MODEL_KEY": "its-own"}
    mcprove(*line, *scripted(tool("get_status", "", READS)), env=env, status=3)
    assert "its-own" in seen.read_text() and SECRET not in seen.read_text()


def test_a_mock_on_http_journals_only_its_own_run():
    mock = ["mock", contract(tool("greet", "") | {"inputSchema": {"type": "object"}}), "--journal", "calls.jsonl"]
    for run in ("first", "second"):
        with listening(*mock) as url:
            mcprove("call", "greet", f"run={run}", url)
            mcprove(*mock, "--port", urlsplit(url).port, status=2)
        assert json.loads(Path("calls.jsonl").read_text())["args"] == {"run": run}
