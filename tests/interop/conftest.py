import contextlib
import functools
import shutil

import pytest
from playwright.sync_api import sync_playwright

from harness import ENV, PEERS, free_port, serving
from judge_harness import scripted_model

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def token_store(tmp_path_factory, monkeypatch):
    """Keeps every test away from the user's own tokens."""
    store = tmp_path_factory.mktemp("store") / "mcprove/tokens.json"
    monkeypatch.setitem(ENV, "MCPROVE_TOKEN_STORE", str(store))
    return store


@pytest.fixture(scope="session", autouse=True)
def shared_token_store(tmp_path_factory):
    """The same, for fixtures that outlive a test."""
    ENV["MCPROVE_TOKEN_STORE"] = str(tmp_path_factory.mktemp("store") / "tokens.json")


@pytest.fixture(scope="session")
def peer():
    """Gives the TARGET for a peer on a transport. One that listens is started once, when first asked for."""
    with contextlib.ExitStack() as running:

        @functools.cache
        def target(name, transport):
            if transport == "stdio":
                return ["--", *PEERS[name]]
            port = free_port()
            return [running.enter_context(serving([*PEERS[name], f"--{transport}", port], port, transport))]

        yield target


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=OFFLINE) as browser:
        yield browser


@pytest.fixture
def model():
    with scripted_model() as model:
        yield model
