"""Tool calls, and the answers that they must get."""

import json
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

REVISION = "2025-11-25"
INITIALIZE: Json = {
    "jsonrpc": "2.0",
    "id": 0,
    "method": "initialize",
    "params": {"protocolVersion": REVISION, "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}},
}
INITIALIZED: Json = {"jsonrpc": "2.0", "method": "notifications/initialized"}


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def text_result(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}]}


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Json
    answer: str = ""
    """Text that only the right answer holds."""

    def request(self, number: int = 1) -> str:
        params = {"name": self.tool, "arguments": self.arguments}
        return compact({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params})

    def is_answered_by(self, response: str) -> bool:
        try:
            return bool(json.loads(response)["result"]["content"] == text_result(self.answer)["content"])
        except (ValueError, KeyError, TypeError):
            return False
