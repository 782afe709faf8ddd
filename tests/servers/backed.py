"""A stdio server with no dependencies, whose data is elsewhere.

Its tools `sql` and `redis` use those databases' own clients. With `--notes FILE` it has tools for the
notes in that file instead. With `--needs PORT` it starts only if something listens there.
"""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

OPTIONS = dict(zip(sys.argv[1::2], sys.argv[2::2], strict=True))


def client(*words: str) -> str:
    done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise LookupError(done.stderr)
    return done.stdout.strip()


def sql(text: str) -> str:
    return client("psql", "-XAtqc", text, os.environ["DATABASE_URL"])


def redis(text: str) -> str:
    return client("redis-cli", "-u", os.environ["REDIS_URL"], *text.split())


def load() -> dict[str, Any]:
    stored: dict[str, Any] = json.loads(Path(OPTIONS["--notes"]).read_text())
    return stored


def create_note(text: str) -> str:
    stored = load()
    stored["last"] += 1
    stored["notes"][str(stored["last"])] = text
    Path(OPTIONS["--notes"]).write_text(json.dumps(stored))
    return json.dumps({"id": str(stored["last"]), "text": text})


def get_note(note_id: str) -> str:
    return json.dumps({"id": note_id, "text": load()["notes"][note_id]})


def delete_note(note_id: str) -> str:
    stored = load()
    del stored["notes"][note_id]
    Path(OPTIONS["--notes"]).write_text(json.dumps(stored))
    return "Deleted."


TOOLS: dict[str, Callable[[str], str]] = {
    tool.__name__: tool for tool in ([create_note, get_note, delete_note] if "--notes" in OPTIONS else [sql, redis])
}


def parameter_of(name: str) -> str:
    return TOOLS[name].__code__.co_varnames[0]


def definition(name: str) -> dict[str, Any]:
    parameter = parameter_of(name)
    return {
        "name": name,
        "description": name.replace("_", " a "),
        "inputSchema": {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]},
        "annotations": {"readOnlyHint": name == "get_note", "openWorldHint": False},
    }


def call(params: dict[str, Any]) -> dict[str, Any]:
    try:
        value = params["arguments"][parameter_of(params["name"])]
        if not isinstance(value, str):
            raise TypeError("it must be text")
        return {"content": [{"type": "text", "text": TOOLS[params["name"]](value)}]}
    except (LookupError, TypeError, ValueError) as error:
        return {"content": [{"type": "text", "text": f"Not found or not valid: {error}"}], "isError": True}


def answer(request: dict[str, Any]) -> dict[str, Any]:
    match request.get("method"):
        case "initialize":
            info = {"name": "backed", "version": "1"}
            return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}}
        case "tools/list":
            return {"result": {"tools": [definition(name) for name in TOOLS]}}
        case "tools/call":
            return {"result": call(request["params"])}
        case "ping":
            return {"result": {}}
    return {"error": {"code": -32601, "message": "Method not found"}}


if "--needs" in OPTIONS:
    socket.create_connection(("127.0.0.1", int(OPTIONS["--needs"]))).close()
for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | answer(message)), flush=True)
