"""The official clients, and mcprove itself, sign in to a mock that demands a token."""

import asyncio
import time
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import AuthorizationRequiredError, BearerAuth, BrowserAuth, ClientCredentialsAuth
from mcp.client.streamable_http import streamable_http_client

from harness import LEGACY, MODERN, brief, findings, mcprove, report
from mock_harness import CLIENTS, call, listening, mocking, text_of, use
from oauth_harness import SECRET, TOKEN, http, login, origin_of

LIBRARY = CLIENTS / "library.yaml"
SCOPED = [LIBRARY, "--oauth", "--require-scope", "books"]


class Person:
    """Follows each link that the SDK would open in a browser."""

    def __init__(self):
        self.visits = []

    async def open(self, link):
        self.visits.append(asyncio.create_task(asyncio.to_thread(http, "GET", link, follow_redirects=True)))


def get_books(url, auth, revision=LEGACY, pauses=(0,)):
    """Makes a call with the Python SDK after each pause, and gives the bearer tokens that the mock took."""
    taken = set()

    async def note(response):
        if response.is_success and (token := response.request.headers.get("Authorization")):
            taken.add(token)

    async def session():
        async with (
            httpx2.AsyncClient(auth=auth, trust_env=False, event_hooks={"response": [note]}) as web,
            Client(streamable_http_client(url, http_client=web), mode="auto" if revision == MODERN else "legacy") as it,
        ):
            assert it.protocol_version == revision
            for pause in pauses:
                await asyncio.sleep(pause)
                assert (await it.call_tool("get_book", {"title": "Emma"})).structured_content["title"] == "Emma"

    asyncio.run(session())
    return taken


def direct():
    return httpx2.AsyncClient(trust_env=False)


def robot(url, scopes):
    client = {"client_id": "robot", "client_secret": SECRET}
    return ClientCredentialsAuth(url, issuer=origin_of(url), scopes=scopes, http_client_factory=direct, **client)


def knock(url, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return http("POST", url, headers=headers, json={"jsonrpc": "2.0", "id": 1, "method": "ping"})


def test_challenge_leads_to_the_metadata():
    with mocking("http", *SCOPED) as url:
        place = f"{origin_of(url)}/.well-known/oauth-protected-resource/mcp"
        bare, wrong = knock(url), knock(url, "unknown")
        assert (bare.status_code, wrong.status_code) == (401, 401)
        assert bare.headers["WWW-Authenticate"] == f'Bearer resource_metadata="{place}", scope="books"'
        assert 'error="invalid_token"' in wrong.headers["WWW-Authenticate"]
        resource = http("GET", place).json()
        assert (resource["resource"], resource["scopes_supported"]) == (url, ["books"])
        [issuer] = resource["authorization_servers"]
        assert http("GET", f"{issuer}/.well-known/oauth-authorization-server").json()["issuer"] == issuer


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_sdk_signs_in_once_and_refreshes(revision):
    person = Person()
    auth = BrowserAuth("test", open_url=person.open, http_client_factory=direct)
    with mocking("http", *SCOPED, "--token-lifetime", "1s") as url:
        assert len(get_books(url, auth, revision, pauses=(0, 1.1))) >= 2
    assert len(person.visits) == 1


def test_sdk_with_client_credentials():
    with mocking("http", *SCOPED) as url:
        assert len(get_books(url, robot(url, ["books"]))) == 1


@pytest.mark.parametrize("way", ["browser", "client secret"])
def test_sdk_signs_in_through_the_recorder(way):
    with (
        mocking("http", *SCOPED, "--token-lifetime", "1s") as server,
        listening("record", server, "--output", "recording.jsonl") as url,
    ):
        browser = BrowserAuth("test", open_url=Person().open, http_client_factory=direct)
        tokens = get_books(url, browser if way == "browser" else robot(url, ["books"]), pauses=(0, 1.1))
    recording = Path("recording.jsonl").read_text()
    assert len(tokens) >= 2 and "Emma" in recording
    assert not [it for it in [SECRET, *tokens] if it.removeprefix("Bearer ") in recording]


def test_insufficient_scope():
    with mocking("http", *SCOPED) as url:
        form = {"grant_type": "client_credentials", "resource": url, "scope": "other"}
        token = http("POST", f"{origin_of(url)}/token", data=form, auth=("robot", SECRET)).json()["access_token"]
        refusal = knock(url, token)
        assert refusal.status_code == 403
        assert 'scope="books", error="insufficient_scope"' in refusal.headers["WWW-Authenticate"]
        wants_scope = pytest.RaisesExc(AuthorizationRequiredError, check=lambda it: it.reason == "insufficient_scope")
        with pytest.RaisesGroup(wants_scope, flatten_subgroups=True, allow_unwrapped=True):
            get_books(url, BearerAuth(token))
        assert "lacks a scope" in mcprove("dump", url, "--auth", token, status=3).stderr


@pytest.mark.parametrize(("sdk", "transport"), [("v1", "sse"), ("v2", "http")])
def test_sdk_with_a_required_token(sdk, transport):
    with mocking(transport, LIBRARY, "--require-token", TOKEN) as url:
        assert knock(url, "unknown").status_code == 401
        [book] = use(sdk, url, [call("get_book", title="Emma")], token=TOKEN)["results"]
    assert "Emma" in text_of(book)


def test_required_token_expires_from_its_first_use():
    with mocking("http", LIBRARY, "--require-token", TOKEN, "--token-lifetime", "300ms") as url:
        time.sleep(0.4)
        assert knock(url, TOKEN).status_code != 401
        time.sleep(0.4)
        assert "expired" in knock(url, TOKEN).json()["error_description"]


@pytest.mark.parametrize("transport", ["http", "sse"])
@pytest.mark.parametrize("way", ["login", "client secret"])
def test_mcprove_finds_no_error_in_the_mock(transport, way, token_store):
    with mocking(transport, *SCOPED) as url:
        if way == "login":
            login(url)
        flags = [] if way == "login" else ["--client-id", "robot", "--client-secret", SECRET]
        result = report("check", url, "--gates", "1,2", *flags)
    about_auth = [finding for finding in result["findings"] if finding["rule"].startswith(("auth-", "token-unchecked"))]
    assert not brief(findings(result, "error") + about_auth)
    assert token_store.exists() == (way == "login")
