"""The library for asyncio. Everything is as in `mcprove` itself, but awaited, and callbacks may be coroutines."""

from __future__ import annotations

import asyncio
import inspect
import weakref
from typing import TYPE_CHECKING, Any, Awaitable, Callable, Generator, Generic, Mapping, Sequence, TypeVar

from ._bridge import Bridge, Callback, Json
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

__all__ = ["Mock", "Opening", "Server", "check", "connect", "mock", "run_suite"]

# pytest leaves this module out of its tracebacks.
__tracebackhide__ = True


class Server(Connection):
    """As `mcprove.Server`. Requests may overlap: `asyncio.gather` makes calls at once."""

    async def call(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        *,
        timeout: Duration | None = None,
        as_: str | None = None,
    ) -> Answer:
        return answer_of(await _request(self._bridge, "call", for_request(tool, args, timeout, as_)))

    async def read(self, uri: str, *, timeout: Duration | None = None, as_: str | None = None) -> Answer:
        return answer_of(await _request(self._bridge, "read", for_request(uri, None, timeout, as_)))

    async def prompt(
        self,
        name: str,
        args: Mapping[str, str] | None = None,
        *,
        timeout: Duration | None = None,
        as_: str | None = None,
    ) -> Answer:
        return answer_of(await _request(self._bridge, "prompt", for_request(name, args, timeout, as_)))

    async def agent(self, task: str, **options: Unpack[AgentOptions]) -> Conversation:
        return conversation_of(await _request(self._bridge, "agent", for_task(task, options)))

    async def tools(self) -> list[Json]:
        return list(await _request(self._bridge, "tools"))

    async def resources(self) -> list[Json]:
        return list(await _request(self._bridge, "resources"))

    async def resource_templates(self) -> list[Json]:
        return list(await _request(self._bridge, "templates"))

    async def prompts(self) -> list[Json]:
        return list(await _request(self._bridge, "prompts"))

    async def request(
        self, method: str, params: Json | None = None, *, timeout: Duration | None = None, as_: str | None = None
    ) -> Any:
        return await _request(self._bridge, "request", for_request(method, params, timeout, as_))

    async def subscribe(self, uri: str) -> None:
        await _request(self._bridge, "subscribe", for_request(uri))

    async def unsubscribe(self, uri: str) -> None:
        await _request(self._bridge, "unsubscribe", for_request(uri))

    async def set_log_level(self, level: str) -> None:
        await _request(self._bridge, "set_log_level", for_request(level))

    async def notifications(self, method: str | None = None) -> list[Json]:
        return with_method(await _request(self._bridge, "notifications"), method)

    async def wait_for_notification(self, method: str, *, timeout: Duration | None = None) -> Json:
        wanted = self._next_notification(method, timeout)
        return self._got_notification(await _request(self._bridge, "notification", wanted))

    async def stub_upstream(self, stubs: Sequence[Json]) -> None:
        await _request(self._bridge, "upstream", {"stubs": stubs})

    async def restart(self) -> None:
        self._begin(await _request(self._bridge, "restart"))

    async def stderr(self) -> str:
        return str(await _request(self._bridge, "stderr"))

    async def log(self) -> str:
        return str(await _request(self._bridge, "log"))

    async def report(self) -> Report:
        return Report(await _request(self._bridge, "report"))

    async def close(self) -> None:
        await _in_thread(self._close)

    async def __aenter__(self) -> Server:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class Mock:
    """As `mcprove.Mock`."""

    def __init__(self, bridge: Bridge, url: str) -> None:
        self.url = url
        self._bridge = bridge
        weakref.finalize(self, bridge.close)

    async def stub(self, *stubs: Json) -> None:
        await _request(self._bridge, "stub", {"stubs": stubs})

    async def journal(self) -> list[JournalEntry]:
        return journal_of(await _request(self._bridge, "journal"))

    async def verify(self, **claim: Unpack[Claim]) -> None:
        await _request(self._bridge, "verify", claim)

    async def verify_all_used(self) -> None:
        await _request(self._bridge, "verify_all_used")

    async def reset(self) -> None:
        await _request(self._bridge, "reset")

    async def close(self) -> None:
        await _in_thread(self._bridge.close)

    async def __aenter__(self) -> Mock:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


_Opened = TypeVar("_Opened", Server, Mock)


class Opening(Generic[_Opened]):
    """Await it, or use it in an `async with` block, which also closes what it gives."""

    def __init__(self, start: Callable[[], Awaitable[_Opened]]) -> None:
        self._start: Callable[[], Awaitable[_Opened]] = start

    def __await__(self) -> Generator[Any, None, _Opened]:
        return self._start().__await__()

    async def __aenter__(self) -> _Opened:
        self._opened: _Opened = await self._start()
        return self._opened

    async def __aexit__(self, *_: object) -> None:
        await self._opened.close()


async def _request(bridge: Bridge, method: str, params: Mapping[str, Any] | None = None) -> Any:
    return bridge.unwrap(await asyncio.wrap_future(bridge.send(method, params)))


async def _in_thread(work: Callable[[], None]) -> None:
    await asyncio.get_running_loop().run_in_executor(None, work)


async def _open(bridge: Bridge, method: str, params: Json) -> Any:
    try:
        return await _request(bridge, method, params)
    except BaseException:
        bridge.hang_up()
        raise


async def _run(method: str, params: Json) -> Report:
    bridge = Bridge()
    report = Report(await _open(bridge, method, params))
    await _in_thread(bridge.close)
    return report


def _on_this_loop(callback: Callback) -> Callback:
    loop = asyncio.get_running_loop()

    async def answer(params: Json) -> Any:
        result = callback(params)
        return await result if inspect.isawaitable(result) else result

    return lambda params: asyncio.run_coroutine_threadsafe(answer(params), loop).result()


def connect(server: str | None = None, /, **options: Unpack[ConnectOptions]) -> Opening[Server]:
    async def start() -> Server:
        params, callbacks = for_connecting(server, options)
        bridge = Bridge({name: _on_this_loop(callback) for name, callback in callbacks.items()})
        return Server(bridge, await _open(bridge, "connect", params))

    return Opening(start)


def mock(*files: Pathish, **options: Unpack[MockOptions]) -> Opening[Mock]:
    async def start() -> Mock:
        bridge = Bridge()
        return Mock(bridge, (await _open(bridge, "mock", {**options, "files": files}))["url"])

    return Opening(start)


async def check(server: str | None = None, /, **options: Unpack[CheckOptions]) -> Report:
    return await _run("check", for_engine(server, options))


async def run_suite(suite: Pathish, server: str | None = None, /, **options: Unpack[SuiteOptions]) -> Report:
    return await _run("test", {**for_engine(server, options), "suite": suite})
