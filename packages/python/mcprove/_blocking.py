"""The library for code that blocks. `aio` has the same for code that awaits."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any, Iterable, Mapping, Sequence

from ._bridge import Bridge, Json, request_once
from ._connection import Connection, with_method
from ._options import (
    AgentOptions,
    CheckOptions,
    Claim,
    ConnectOptions,
    Duration,
    MockOptions,
    Pathish,
    SuiteOptions,
    for_connecting,
    for_engine,
    for_request,
    for_task,
)
from ._results import Answer, Conversation, JournalEntry, Report, answer_of, conversation_of, journal_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

# pytest leaves this module out of its tracebacks.
__tracebackhide__ = True


class Server(Connection):
    """Use it in a `with` block, or call `close`. Any thread may make requests."""

    def call(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        *,
        timeout: Duration | None = None,
        as_: str | None = None,
    ) -> Answer:
        """A result with `isError` is an answer. A JSON-RPC error is raised as an `RpcError`."""
        return answer_of(self._bridge.request("call", for_request(tool, args, timeout, as_)))

    def call_at_once(self, calls: Iterable[tuple[str, Mapping[str, Any]]]) -> list[Answer]:
        """Sends every call before it waits for any. The answers are in the order of the calls."""
        replies = [self._bridge.send("call", for_request(tool, args)) for tool, args in calls]
        return [answer_of(self._bridge.unwrap(reply.result())) for reply in replies]

    def read(self, uri: str, *, timeout: Duration | None = None, as_: str | None = None) -> Answer:
        return answer_of(self._bridge.request("read", for_request(uri, None, timeout, as_)))

    def prompt(
        self,
        name: str,
        args: Mapping[str, str] | None = None,
        *,
        timeout: Duration | None = None,
        as_: str | None = None,
    ) -> Answer:
        return answer_of(self._bridge.request("prompt", for_request(name, args, timeout, as_)))

    def agent(self, task: str, **options: Unpack[AgentOptions]) -> Conversation:
        """A model does the task with the server's tools. Where that could not be tried, `NotRunError` is raised."""
        return conversation_of(self._bridge.request("agent", for_task(task, options)))

    def tools(self) -> list[Json]:
        """From every page, as are the other lists."""
        return list(self._bridge.request("tools"))

    def resources(self) -> list[Json]:
        return list(self._bridge.request("resources"))

    def resource_templates(self) -> list[Json]:
        return list(self._bridge.request("templates"))

    def prompts(self) -> list[Json]:
        return list(self._bridge.request("prompts"))

    def request(
        self, method: str, params: Json | None = None, *, timeout: Duration | None = None, as_: str | None = None
    ) -> Any:
        """Makes any request, and gives its result."""
        return self._bridge.request("request", for_request(method, params, timeout, as_))

    def subscribe(self, uri: str) -> None:
        self._bridge.request("subscribe", for_request(uri))

    def unsubscribe(self, uri: str) -> None:
        self._bridge.request("unsubscribe", for_request(uri))

    def set_log_level(self, level: str) -> None:
        self._bridge.request("set_log_level", for_request(level))

    def notifications(self, method: str | None = None) -> list[Json]:
        """All that the server has sent so far, or those with this method."""
        return with_method(self._bridge.request("notifications"), method)

    def wait_for_notification(self, method: str, *, timeout: Duration | None = None) -> Json:
        """The first one with this method that has not been waited for yet. It may have come already."""
        wanted = self._next_notification(method, timeout)
        return self._got_notification(self._bridge.request("notification", wanted))

    def stub_upstream(self, stubs: Sequence[Json]) -> None:
        """Replaces the stubs that `upstream` gave."""
        self._bridge.request("upstream", {"stubs": stubs})

    def restart(self) -> None:
        """Ends the server, and starts it again on the state that it left."""
        self._begin(self._bridge.request("restart"))

    def stderr(self) -> str:
        return str(self._bridge.request("stderr"))

    def log(self) -> str:
        """The latest frames and the end of the server's stderr, redacted, for a failure's message."""
        return str(self._bridge.request("log"))

    def report(self) -> Report:
        """What the rules make of the traffic so far, and which tools it has covered."""
        return Report(self._bridge.request("report"))

    def close(self) -> None:
        """Ends the session, and any process that was started for it."""
        self._close()

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Mock:
    """A mock server for testing a client. Use it in a `with` block, or call `close`."""

    def __init__(self, bridge: Bridge, url: str) -> None:
        self.url = url
        """Its Streamable HTTP endpoint, on loopback."""
        self._bridge = bridge
        weakref.finalize(self, bridge.close)

    def stub(self, *stubs: Json) -> None:
        """Each has the keys of a stub in a file. They come before all earlier stubs."""
        self._bridge.request("stub", {"stubs": stubs})

    def journal(self) -> list[JournalEntry]:
        """The latest calls, oldest first."""
        return journal_of(self._bridge.request("journal"))

    def verify(self, **claim: Unpack[Claim]) -> None:
        """Raises an `ExpectationError` that shows the calls, unless the claim holds."""
        self._bridge.request("verify", claim)

    def verify_all_used(self) -> None:
        """Raises unless every recorded call was made, and `strict` has refused none."""
        self._bridge.request("verify_all_used")

    def reset(self) -> None:
        """Makes it as it was at its start: no journal, no state, and no stubs from `stub`."""
        self._bridge.request("reset")

    def close(self) -> None:
        self._bridge.close()

    def __enter__(self) -> Mock:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _open(bridge: Bridge, method: str, params: Json) -> Any:
    try:
        return bridge.request(method, params)
    except BaseException:
        bridge.close()
        raise


def connect(server: str | None = None, /, **options: Unpack[ConnectOptions]) -> Server:
    """Starts or reaches a server. `server` is a command line or a URL; by default, the target in `mcprove.yaml`."""
    params, callbacks = for_connecting(server, options)
    bridge = Bridge(callbacks)
    return Server(bridge, _open(bridge, "connect", params))


def mock(*files: Pathish, **options: Unpack[MockOptions]) -> Mock:
    """Starts a mock on a free port, from a contract and recordings. Without any, the stubs say what there is."""
    bridge = Bridge()
    return Mock(bridge, _open(bridge, "mock", {**options, "files": files})["url"])


def check(server: str | None = None, /, **options: Unpack[CheckOptions]) -> Report:
    """Audits a server, as `mcprove check` does. A fault of the server's is in the report, and is not raised."""
    return Report(request_once("check", for_engine(server, options)))


def run_suite(suite: Pathish, server: str | None = None, /, **options: Unpack[SuiteOptions]) -> Report:
    """Runs a file or a folder of YAML tests, as `mcprove test` does. A server that is given replaces theirs."""
    return Report(request_once("test", {**for_engine(server, options), "suite": suite}))
