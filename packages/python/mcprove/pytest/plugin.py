"""The hooks and fixtures that pytest loads. They do nothing until a test uses mcprove.

Every pytest beside the wheel loads them, so they use nothing that pytest 6 lacks, such as the stash.
"""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator

import pytest

import mcprove

from .._connection import before_closing
from . import _workers
from ._items import Check, CheckGroup, Suite, SuiteGroup
from ._reviews import PLUGIN_NAME, Reviews, reviews_of


def pytest_configure(config: pytest.Config) -> None:
    reviews = Reviews()
    config.pluginmanager.register(reviews, PLUGIN_NAME)
    before_closing.append(reviews.review)


def pytest_unconfigure(config: pytest.Config) -> None:
    if reviews := reviews_of(config):
        before_closing.remove(reviews.review)
    _workers.clean_up(config)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    _workers.tell_worker(node)


def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> pytest.Collector | None:
    # `isinstance` would wake any lazy proxy that a test module has imported.
    for kind, group in ((Suite, SuiteGroup), (Check, CheckGroup)):
        if type(obj) is kind:
            return group.from_parent(collector, name=name, params=vars(obj)["params"])
    return None


@pytest.fixture
def mcp_server_options() -> mcprove.ConnectOptions:
    """What `mcp_server` connects with. Override it, or name a target in `mcprove.yaml`."""
    return {}


@pytest.fixture
def mcp_server(mcp_server_options: mcprove.ConnectOptions) -> Iterator[mcprove.Server]:
    """A server of this test's own."""
    with mcprove.connect(**mcp_server_options) as server:
        yield server


@pytest.fixture
def mcp_mock() -> Iterator[Callable[..., mcprove.Mock]]:
    """Takes what `mcprove.mock` does, and closes each mock at the test's end."""
    with contextlib.ExitStack() as mocks:
        yield lambda *files, **options: mocks.enter_context(mcprove.mock(*files, **options))
