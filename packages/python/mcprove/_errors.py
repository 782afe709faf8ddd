"""What the library raises. Secrets are redacted from every message."""

from __future__ import annotations

from typing import Any


class McproveError(Exception):
    """The base of all that the library raises."""

    code = ""
    """A name for the kind of error that will never change."""


class ServerConnectionError(McproveError, ConnectionError):
    """The server could not be reached, or went away. The message ends with its stderr."""

    code = "CONNECTION_ERROR"


class ServerTimeoutError(McproveError, TimeoutError):
    """The server did not answer in time."""

    code = "TEST_TIMEOUT"


class ConfigError(McproveError, ValueError):
    """An option, a stub or a file is not valid."""

    code = "INVALID_CONFIG"


class ExpectationError(McproveError, AssertionError):
    """A report did not pass, a claim about a mock does not hold, or the upstream got a request that has no stub."""

    code = "ASSERTION_FAILED"


class NotRunError(McproveError):
    """A task has neither passed nor failed: the provider failed, a call is not allowed, or the recording is stale."""

    code = "NOT_RUN"


class EngineError(McproveError):
    """The mcprove binary is missing, or has died."""

    code = "ENGINE_ERROR"


class RpcError(McproveError):
    """The server answered with a JSON-RPC error. A result with `isError` is an answer, and is not raised."""

    code = "RPC_ERROR"
    rpc_code: int | None = None
    """The server's own code."""
    data: Any = None


_BY_CODE = {kind.code: kind for kind in McproveError.__subclasses__()}


def error_of(failure: dict[str, Any]) -> McproveError:
    message = failure["message"]
    if failure.get("stderr"):
        message += f"\nThe server's stderr:\n{failure['stderr']}"
    error = _BY_CODE.get(failure["code"], McproveError)(message)
    if isinstance(error, RpcError) and isinstance(failure["rpc"], dict):
        error.rpc_code, error.data = failure["rpc"].get("code"), failure["rpc"].get("data")
    return error
