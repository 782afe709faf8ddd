"""`login` against the SDKs' own authorization servers, and against the habits of hosted ones."""

import socket
import sys
import time

import pytest

from harness import INSTALLED, SERVERS, free_port, mcprove, serving
from oauth_harness import REFRESH_TOKEN, SECRET, TOKEN, login, protected_server


@pytest.fixture
def server():
    with protected_server() as server:
        yield server


@pytest.mark.parametrize(
    "command",
    [[sys.executable, SERVERS / "peers/py_protected.py"], ["node", INSTALLED / "ts-protected.mjs"]],
    ids=["py", "ts"],
)
def test_an_sdks_authorization_server_signs_us_in_again_after_it_restarts(command):
    port = free_port()
    for _ in range(2):
        with serving([*command, port], port, "http") as url:
            login(url)
            assert mcprove("call", "add", "a=20", "b=22", url).stdout == "42\n"


def test_a_token_may_come_with_text_for_a_number_and_a_list_for_text(server):
    server.token_extras = {"expires_in": "3600", "scope": ["a", "b"]}
    login(server.url)
    assert mcprove("call", "in_result", server.url).stdout == "nothing\n"


def test_an_error_that_comes_with_http_200_is_shown(server):
    server.token_error = 200
    assert "invalid_client" in login(server.url, status=3)


def test_metadata_may_have_moved(server):
    server.redirect_status, server.redirects = 302, {"/.well-known/oauth-authorization-server": "/moved"}
    assert "Signed in" in login(server.url)


def test_pkce_can_be_assumed_only_where_it_is_not_mentioned(server):
    server.metadata["code_challenge_methods_supported"] = ["plain"]
    assert "does not offer PKCE" in login(server.url, "--assume-pkce", status=3)
    del server.metadata["code_challenge_methods_supported"]
    assert "pass --assume-pkce" in login(server.url, status=3)
    login(server.url, "--assume-pkce")
    assert any("code_challenge_method=S256" in request for request in server.requests)


def test_the_time_out_covers_registering(server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        server.metadata["registration_endpoint"] = f"http://127.0.0.1:{silent.getsockname()[1]}/register"
        began = time.monotonic()
        assert "timed out" in login(server.url, "--timeout", "1s", status=3)
    # Without the flag it waits for 20 s.
    assert time.monotonic() - began < 15


@pytest.mark.parametrize(
    ("client", "proof"),
    [([], "client_id=registered"), (["--client-id", "mine", "--client-secret", SECRET], "Basic bWluZTpw")],
)
def test_forgetting_revokes_both_tokens_where_they_were_issued(server, client, proof):
    server.metadata["revocation_endpoint"] = f"{server.origin}/revoke"
    login(server.url, *client)
    server.resource["authorization_servers"] = [f"{server.origin}/another"]
    assert "revoked them" in mcprove("login", server.url, "--forget").stdout
    first, second = [request for request in server.requests if request.startswith("POST /revoke")]
    assert f"token={REFRESH_TOKEN}" in first and f"token={TOKEN}" in second
    assert proof in first and proof in second


@pytest.mark.parametrize(("path", "said"), [(None, "offers no revocation"), ("/gone", "HTTP 404")])
def test_tokens_that_cannot_be_revoked_are_forgotten_all_the_same(server, token_store, path, said):
    server.metadata["revocation_endpoint"] = path and server.origin + path
    login(server.url)
    assert said in mcprove("login", server.url, "--forget").stdout
    assert TOKEN not in token_store.read_text()
