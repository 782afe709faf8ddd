"""What `login` must not go along with."""

from urllib.parse import parse_qs, urlsplit

import pytest

from harness import mcprove
from oauth_harness import SECRET, http, login, protected_server


@pytest.fixture
def server():
    with protected_server() as server:
        yield server


def token_requests(server):
    return [request for request in server.requests if request.startswith("POST /token")]


def test_a_visit_with_another_state_is_ignored(server):
    def visit(link):
        [back] = parse_qs(urlsplit(link).query)["redirect_uri"]
        assert "not the sign-in" in http("GET", f"{back}?code=foreign&state=other").text

    login(server.url, first=visit)
    [request] = token_requests(server)
    assert "code=c&" in request


@pytest.mark.parametrize(
    ("consent", "reason"),
    [({"error": "access_denied"}, "access_denied"), ({"code": "c", "iss": "http://127.0.0.1:1"}, "came from")],
)
def test_a_refusal_or_another_issuer_ends_the_sign_in(server, token_store, consent, reason):
    server.consent = consent
    output = login(server.url, status=3)
    assert reason in output and output.count("/authorize?") == 1
    assert not token_requests(server) and not token_store.exists()


def test_no_sign_in_without_pkce(server):
    server.metadata["code_challenge_methods_supported"] = ["plain"]
    output = login(server.url, status=3)
    assert "S256" in output and "/authorize?" not in output


def test_a_secret_goes_only_to_the_named_issuer(server):
    dump = ["dump", server.url, "--client-id", "robot", "--client-secret", SECRET, "--issuer"]
    assert "--issuer" in mcprove(*dump, "http://127.0.0.1:1", status=3).stderr
    assert not token_requests(server)
    mcprove(*dump, server.origin)


@pytest.mark.parametrize(
    ("content", "reason"), [("{", "damaged"), ('{"mcprove_tokens": 2}', "newer"), ("{}", "some other file")]
)
def test_an_unusable_store_is_named_and_left_alone(server, token_store, content, reason):
    token_store.parent.mkdir(parents=True, exist_ok=True)
    token_store.write_text(content)
    assert reason in login(server.url, status=2)
    assert token_store.read_text() == content
