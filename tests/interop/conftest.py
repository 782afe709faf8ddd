import contextlib
import functools

import pytest

from harness import PEERS, free_port, serving


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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
