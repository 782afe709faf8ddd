"""What can be said about a server, a run and a mock. The names are those of `mcprove.yaml`."""

from __future__ import annotations

import math
import os
from datetime import timedelta
from typing import Any, Literal, Mapping, Sequence, TypedDict, Union

from ._bridge import Callback, Json

Duration = Union[float, timedelta, str]
"""Seconds, or text such as "500ms"."""
Pathish = Union[str, "os.PathLike[str]"]

_DURATIONS = {"timeout", "start_timeout", "discovery_timeout", "retry_delay", "budget"}
_CALLBACKS = {"on_sampling": "sampling", "on_elicitation": "elicitation"}


class ServerOptions(TypedDict, total=False):
    command: Pathish
    args: Sequence[Pathish]
    env: Mapping[str, Pathish]
    clean_env: bool
    """Gives the server only PATH, HOME and the like."""
    cwd: Pathish
    url: str
    start: str | Sequence[Pathish]
    """The command that makes the server listen at `url`. Both may hold `{{port}}`."""
    headers: Mapping[str, str]
    auth: str
    """A bearer token."""
    identities: Mapping[str, Mapping[Literal["headers", "env"], Mapping[str, str]]]
    """The server's users. A request is made by the first, unless its `as_` names another."""
    ca_cert: Pathish
    transport: Literal["stdio", "http", "sse"]
    protocol: str
    """A revision such as "2025-11-25". By default, the newest that the server speaks."""
    docker: str
    openapi: str
    fixture: Pathish
    """A folder that the server gets a throwaway copy of, as `{{fixture}}`."""
    sandbox: bool | Literal["auto", "require", "off"]
    services: Sequence[str | Json]
    """What runs beside it in the sandbox, such as "postgres:schema.sql" or {command, ready}."""
    disposable: bool
    """With no sandbox: its data may be lost, so `check` calls every tool."""
    reset: str | Sequence[Pathish]
    """With no sandbox: the command that puts its data back."""
    roots: Sequence[Pathish]
    client_capabilities: Json
    """Fixed answers to the server's requests, as in a suite."""
    target: str
    """A target in `mcprove.yaml`, or FILE#NAME in a client's configuration."""
    config: Pathish
    """In place of `mcprove.yaml`."""
    timeout: Duration
    start_timeout: Duration
    discovery_timeout: Duration
    retry: int
    retry_delay: Duration
    strict: bool
    """Findings in the traffic fail the test, and so do warnings."""
    severities: Mapping[str, Literal["error", "warning", "info", "off"]]
    ignore: Sequence[Mapping[str, str]]
    thresholds: Json


class LlmOptions(TypedDict, total=False):
    """As the `--llm-*` flags. MCPROVE_LLM_PROVIDER, MCPROVE_LLM_MODEL and MCPROVE_LLM_BASE_URL are the defaults."""

    provider: Literal["anthropic", "openai"]
    model: str
    base_url: str
    command: str
    """In place of an API."""
    budget: int
    """Tokens in all."""
    max_tokens: int
    """For one reply, as is `timeout`."""
    timeout: Duration


class ModelOptions(TypedDict, total=False):
    """For tasks that are given to a model. All but `llm` say which calls are made outside the sandbox."""

    llm: LlmOptions
    allow: Sequence[str]
    reads: Sequence[str]
    active: bool


class AgentOptions(TypedDict, total=False):
    max_calls: int
    """The model is stopped beyond this, and the task fails. By default, 30."""
    max_tokens: int
    recording: Pathish
    """A file that is replayed where there is no model."""
    record: bool
    """Writes that file."""
    timeout: Duration
    """For each call."""
    as_: str


class ConnectOptions(ServerOptions, ModelOptions, total=False):
    upstream: Sequence[Json]
    """Stubs for the web API that the server wraps, as in a suite."""
    on_sampling: Callback
    """Answers the server's sampling requests, with text or a whole result."""
    on_elicitation: Callback
    """Answers its requests for a form, with `{"action": "accept", "content": {…}}` or another action."""


class CheckOptions(ServerOptions, total=False):
    paths: Sequence[Pathish]
    """Folders, archives and manifests to check, with or without a server."""
    gates: Sequence[int | str]
    clients: Sequence[Literal["claude", "chatgpt", "cursor", "vscode", "gemini"]]
    """What one of these would refuse is an error."""
    tools: Sequence[str]
    """Only tools that match these globs are called."""
    allow: Sequence[str]
    reads: Sequence[str]
    map: str
    stubs: str
    active: bool
    budget: Duration
    seed: int
    min_reach: float
    arguments: Mapping[str, Json]
    values: Json


class SuiteOptions(ServerOptions, ModelOptions, total=False):
    filter: Sequence[str]
    tags: Sequence[str]
    skip_tags: Sequence[str]
    shard: str
    list: bool
    """The tests are only listed."""
    update_snapshots: bool
    trials: int
    record_conversations: bool


class MockOptions(TypedDict, total=False):
    stubs: Sequence[Json]
    stub_files: Sequence[Pathish]
    data: Pathish
    seed: int
    page_size: int
    protocol: str
    """The one revision that it speaks."""
    per_client: bool
    """Each client has its own state and its own place in sequences and recordings."""
    strict: bool
    """A call that no stub and no exact recording answers is refused."""
    in_order: bool
    """So is a recorded call that comes out of its order."""


class Claim(TypedDict, total=False):
    tool: str
    prompt: str
    resource: str
    when: Json
    """A matcher for the arguments."""
    times: int | Json
    """A number or a matcher. By default, at least once."""


def duration(given: Duration | None) -> str | None:
    if given is None or isinstance(given, str):
        return given
    seconds = given.total_seconds() if isinstance(given, timedelta) else given
    return f"{math.ceil(seconds * 1000)}ms"


def for_engine(server: str | None, options: Mapping[str, Any]) -> Json:
    """`server` is a command line or a URL."""
    params = {name: duration(value) if name in _DURATIONS else value for name, value in options.items()}
    if llm := options.get("llm"):
        params["llm"] = {**llm, "timeout": duration(llm.get("timeout"))}
    return {name: value for name, value in {"server": server, **params}.items() if value is not None}


def for_connecting(server: str | None, options: Mapping[str, Any]) -> tuple[Json, dict[str, Callback]]:
    """What the engine is told, and the callbacks, which stay here."""
    params = for_engine(server, options)
    callbacks = {capability: params.pop(name) for name, capability in _CALLBACKS.items() if name in params}
    return {**params, "callbacks": list(callbacks)}, callbacks


def for_task(task: str, options: Mapping[str, Any]) -> Json:
    params = for_engine(None, options)
    user = params.pop("as_", None)
    return {**params, "task": task, "as": user}


def for_request(
    name: str, args: Mapping[str, Any] | None = None, timeout: Duration | None = None, user: str | None = None
) -> Json:
    return {"name": name, "args": dict(args or {}), "timeout": duration(timeout), "as": user}
