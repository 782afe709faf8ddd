"""Test, audit and mock Model Context Protocol servers.

    with mcprove.connect(command="python", args=["server.py"]) as server:
        assert server.call("add", {"a": 1, "b": 2}).text == "3"

`mcprove.aio` has the same for asyncio, and `mcprove.pytest` makes items of YAML tests and of findings.
"""

from ._blocking import Mock, Server, check, connect, mock, run_suite
from ._errors import (
    ConfigError,
    EngineError,
    ExpectationError,
    McproveError,
    NotRunError,
    RpcError,
    ServerConnectionError,
    ServerTimeoutError,
)
from ._options import AgentOptions, CheckOptions, ConnectOptions, LlmOptions, MockOptions, ServerOptions, SuiteOptions
from ._results import Answer, Case, Conversation, Finding, JournalEntry, Report, ToolCall, UpstreamRequest

__all__ = [
    "AgentOptions",
    "Answer",
    "Case",
    "CheckOptions",
    "ConfigError",
    "ConnectOptions",
    "Conversation",
    "EngineError",
    "ExpectationError",
    "Finding",
    "JournalEntry",
    "LlmOptions",
    "McproveError",
    "Mock",
    "MockOptions",
    "NotRunError",
    "Report",
    "RpcError",
    "Server",
    "ServerConnectionError",
    "ServerOptions",
    "ServerTimeoutError",
    "SuiteOptions",
    "ToolCall",
    "UpstreamRequest",
    "check",
    "connect",
    "mock",
    "run_suite",
]
