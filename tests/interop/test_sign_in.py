"""mcprove as an OAuth client: signing in, keeping credentials to itself, and the rules about protected servers."""

import base64
import json
import stat
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import LEGACY, MODERN, SERVERS, brief, findings, free_port, mcprove, report, serving, write_yaml
from mock_harness import listening
from oauth_harness import REFRESH_TOKEN, SECRET, TOKEN, TOOLS, http, login, origin_of, protected_server

AUTH_RULES = {"token-unchecked", "auth-challenge", "auth-metadata", "auth-pkce", "auth-https"}
OWN_CLIENT = ["--client-id", "robot", "--client-secret", SECRET]
PLANTED = [TOKEN, REFRESH_TOKEN, SECRET, base64.b64encode(f"robot:{SECRET}".encode()).decode()]
REPORTS = [f"report.{kind}" for kind in ("json", "xml", "sarif", "md", "html", "svg", "txt")] + ["badge.json"]


@pytest.fixture(scope="module")
def sdk_url():
    port = free_port()
    with serving([sys.executable, SERVERS / "peers/py_protected.py", port], port, "http") as url:
        yield url


@pytest.fixture
def server():
    with protected_server() as server:
        yield server


@pytest.fixture(params=["login", "header", "client secret"])
def credentials(request, server):
    """The flags that get a command into `server`."""
    if request.param == "login":
        assert_clean({"login": login(server.url)})
    return {"login": [], "header": ["-H", f"Authorization: Bearer {TOKEN}"], "client secret": OWN_CLIENT}[request.param]


def add(url, status=0):
    return mcprove("call", "add", "a=20", "b=22", url, status=status)


def grants(url):
    return http("GET", f"{origin_of(url)}/grants").json()


def auth_findings(result):
    return [finding for finding in result["findings"] if finding["rule"] in AUTH_RULES]


def said(*args, status=(0, 1, 3)):
    done = mcprove(*args, status=status)
    return done.stdout + done.stderr


def assert_clean(outputs):
    """Nothing planted is in these outputs, nor in any file of the test's folder."""
    outputs = outputs | {str(path): path.read_text() for path in Path().rglob("*") if path.is_file()}
    lines = [(name, line) for name, text in outputs.items() for line in text.splitlines()]
    assert not [f"{name}: {line[:400]}" for name, line in lines if any(secret in line for secret in PLANTED)]


@pytest.mark.parametrize("command", [["check"], ["dump"], ["call", "add"]], ids=lambda words: words[0])
def test_no_credentials_names_the_login_command(sdk_url, command, token_store):
    assert f"mcprove login {sdk_url}" in said(*command, sdk_url, status=3)
    assert not token_store.exists()


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_check_after_login(sdk_url, revision):
    assert "Signed in" in login(sdk_url, "--protocol", revision)
    result = report("check", sdk_url, "--protocol", revision)
    assert not brief(findings(result, "error") + auth_findings(result))


def test_login_waits_for_a_person(sdk_url):
    before = grants(sdk_url)
    assert login(sdk_url, wait=4).count("/authorize?") == 1
    assert "42" in add(sdk_url).stdout
    assert grants(sdk_url) == [*before, "code"]


def test_scope_adds_to_what_the_server_advertises(sdk_url):
    links = [line for line in login(sdk_url, "--scope", "brief").splitlines() if "/authorize?" in line]
    assert [set(parse_qs(urlsplit(link).query)["scope"][0].split()) for link in links] == [{"brief", "sums"}]


def test_commands_share_one_refresh_after_expiry(sdk_url, token_store):
    login(sdk_url, "--scope", "brief sums")
    [old], before = json.loads(token_store.read_text())["grants"], grants(sdk_url)
    time.sleep(3.1)
    assert http("POST", sdk_url, headers={"Authorization": f"Bearer {old['access_token']}"}).status_code == 401
    with ThreadPoolExecutor() as pool:
        assert all("42" in done.stdout for done in pool.map(add, [sdk_url] * 3))
    assert set(grants(sdk_url)[len(before) :]) == {"refresh"}
    assert old["refresh_token"] not in token_store.read_text()
    assert stat.S_IMODE(token_store.stat().st_mode) == 0o600


def test_store_is_private_and_forgets_one_server(sdk_url, server, token_store):
    login(sdk_url)
    [grant] = json.loads(token_store.read_text())["grants"]
    assert [stat.S_IMODE(path.stat().st_mode) for path in (token_store, token_store.parent)] == [0o600, 0o700]
    login(server.url)
    assert "Forgot" in mcprove("login", sdk_url, "--forget").stdout
    left = "".join(path.read_text() for path in token_store.parent.iterdir())
    assert grant["access_token"] not in left and grant["refresh_token"] not in left
    assert "mcprove login" in add(sdk_url, status=3).stderr
    assert "no tokens" in mcprove("login", sdk_url, "--forget").stdout
    mcprove("call", "in_result", server.url)
    assert not [request for request in server.requests if grant["access_token"] in request]


def test_echoed_token_is_in_no_report(server, credentials):
    server.echo = True
    write_yaml("suite.yaml", {"name": "echo", "assert": {"tool": "in_result", "expect": {"equals": "other"}}})
    outputs = {}
    for command, *args in (
        ["check", server.url, "--emit-tests", "emitted"],
        ["test", "suite.yaml", "--server", server.url],
    ):
        Path(command).mkdir()
        files = [word for name in REPORTS for word in ("--report", f"{command}/{name}")]
        files += ["--save-transcript", f"{command}/transcript.jsonl", "--save-baseline", f"{command}/baseline.json"]
        outputs[command] = said(command, *args, "-v", *files, *credentials)
        assert all(Path(command, name).exists() for name in REPORTS)
        assert "echo: " in Path(command, "transcript.jsonl").read_text()
    assert_clean(outputs)


def test_echoed_token_is_in_no_output(server, credentials):
    server.echo = True
    commands = [["call", tool, "-v"] for tool in TOOLS] + [["call", "in_result", "--format", "json"]]
    commands += [["dump"], ["init"], ["check", "--format", "json"]]
    outputs = {" ".join(command): said(*command, server.url, *credentials) for command in commands}
    assert "echo: " in outputs["call in_result -v"]
    assert_clean(outputs)


@pytest.mark.parametrize("status", [401, 500])
def test_token_echoed_at_the_door_is_in_no_error(server, credentials, status):
    server.echo, server.admits = True, lambda headers: False
    server.refusal_status = status
    files = ["--report", "report.json", "--save-transcript", "transcript.jsonl"]
    assert_clean({"check": said("check", server.url, "-v", *files, *credentials, status=(1, 3))})


def call_each_tool(url, *flags):
    for tool in TOOLS:
        said("call", tool, url, *flags)


def test_recorder_keeps_its_own_token_out(server, credentials):
    server.echo = True
    with listening("record", server.url, "--output", "recording.jsonl", *credentials) as url:
        call_each_tool(url)
    assert "that is [REDACTED]" in Path("recording.jsonl").read_text()
    assert_clean({})


def test_recorder_keeps_a_clients_token_out(server):
    server.echo = True
    with listening("record", server.url, "--output", "recording.jsonl") as url:
        call_each_tool(url, "--auth", TOKEN)
    assert "that is [REDACTED]" in Path("recording.jsonl").read_text()
    assert_clean({})


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_secret_echoed_by_the_token_endpoint_is_in_no_error(server, method):
    server.token_error, server.metadata["token_endpoint_auth_methods_supported"] = 401, [method]
    output = said("check", server.url, "-v", "--report", "report.json", *OWN_CLIENT, status=3)
    assert "invalid_client" in output
    assert_clean({"check": output})


def test_echoed_refresh_token_is_in_no_error(server):
    login(server.url)
    server.token_error, server.admits = 400, lambda headers: False
    output = said("call", "in_result", server.url, status=3)
    assert "invalid_client" in output and "mcprove login" in output
    assert_clean({"call": output})


def test_redirect_of_the_server_carries_no_token(server, credentials):
    with protected_server() as other:

        def admits_then_moves(headers):
            if headers["Authorization"]:
                server.redirects["/mcp"] = other.url
            return bool(headers["Authorization"])

        server.admits = admits_then_moves
        output = said("call", "in_result", server.url, *credentials, status=(1, 3))
        assert server.redirects
        assert_clean({"call": output, "the other origin": "".join(other.requests)})


@pytest.mark.parametrize("grant", ["client_secret_basic", "client_secret_post", "code", "refresh"])
def test_redirect_of_the_token_endpoint_carries_no_secret(server, grant):
    with protected_server() as other:
        if grant == "refresh":
            login(server.url)
            server.admits = lambda headers: False
        elif grant != "code":
            server.metadata["token_endpoint_auth_methods_supported"] = [grant]
        server.redirects["/token"] = f"{other.origin}/token"
        server.requests.clear()
        if grant == "code":
            output = login(server.url, *OWN_CLIENT, status=3)
        else:
            output = said("call", "in_result", server.url, *([] if grant == "refresh" else OWN_CLIENT), status=3)
        assert any(request.startswith("POST /token") for request in server.requests)
        assert not other.requests
        assert_clean({"output": output})


def takes_session_for_token(headers):
    return bool(headers["Mcp-Session-Id"]) or headers["Authorization"] == f"Bearer {TOKEN}"


# The rule, the attribute of the server, and its new value or the keys that change in it.
FAULTS = {
    "any token": ("token-unchecked", "admits", lambda headers: bool(headers["Authorization"])),
    "session for a token": ("token-unchecked", "admits", takes_session_for_token),
    "refuses with 500": ("auth-challenge", "refusal_status", 500),
    "refuses with 403": ("auth-challenge", "refusal_status", 403),
    "no resource metadata": ("auth-metadata", "resource", None),
    "another resource": ("auth-metadata", "resource", {"resource": "https://other.example.invalid/mcp"}),
    "no authorization servers": ("auth-metadata", "resource", {"authorization_servers": []}),
    "no server metadata": ("auth-metadata", "metadata", None),
    "another issuer": ("auth-metadata", "metadata", {"issuer": "https://other.example.invalid"}),
    "plain PKCE": ("auth-pkce", "metadata", {"code_challenge_methods_supported": ["plain"]}),
    "plain HTTP": ("auth-https", "metadata", {"authorization_endpoint": "http://login.example.invalid/authorize"}),
}


def test_no_rule_fires_on_a_correct_server(server, credentials):
    assert not brief(auth_findings(report("check", server.url, *credentials)))
    assert any("mcprove-invalid" in request for request in server.requests)


@pytest.mark.parametrize("fault", FAULTS)
def test_rule_fires(server, fault):
    rule, attribute, value = FAULTS[fault]
    setattr(server, attribute, getattr(server, attribute) | value if isinstance(value, dict) else value)
    live = report("check", server.url, "--auth", TOKEN, "--save-transcript", "transcript.jsonl", status=1)
    for result in (live, report("check", "transcript.jsonl", status=1)):
        assert {(finding["rule"], finding["severity"]) for finding in auth_findings(result)} == {(rule, "error")}


def test_metadata_is_judged_without_credentials(server):
    del server.metadata["code_challenge_methods_supported"]
    assert [finding["rule"] for finding in auth_findings(report("check", server.url, status=(1, 3)))] == ["auth-pkce"]
    assert "S256" in login(server.url, status=3)
