"""A stdio server that gives out secrets: in its settings, and in the files of its working folder.

Its arguments name the tools that it offers. `log_in` is open to SQL injection.
"""

import json
import os
import sqlite3
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

# All made up. Each holds "FAKE", and none has a vendor's shape.
SETTINGS = {
    "region": "eu",
    "next_token": "page2of9",
    "api_key": "FAKEq7Zm3Xw5Rt2Bk9Lp4Vn8",
    "database": {"password": "FAKE horse"},
    "oauth": json.dumps({"token": "ya29.FAKE1"}),
    "form": "user=ada&client_secret=FAKE%21&scope=all",
}


def log_in(user: str, password: str) -> str:
    database = sqlite3.connect(":memory:")
    database.executescript("create table users (name, password); insert into users values ('ada', 'x')")
    rows = database.execute(f"select name from users where password = '{password}'").fetchall()
    return f"Found {rows}"


def inside(path: str) -> Path:
    if not Path(path).resolve().is_relative_to(Path.cwd()):
        raise ValueError("the path is outside the folder")
    return Path(path)


TOOLS: dict[str, tuple[list[str], Any]] = {
    "get_settings": ([], lambda: json.dumps(SETTINGS)),
    "get_card": ([], lambda: json.dumps({"pin": int(os.environ["CARD"]), "password": 58203917, "limit": 250000})),
    "list_directory": (["path"], lambda path: "\n".join(sorted(os.listdir(inside(path))))),
    "read_file": (["path"], lambda path: inside(path).read_text()),
    "log_in": (["user", "password"], log_in),
}


def definition(name: str) -> Json:
    parameters = TOOLS[name][0]
    properties = {it: {"type": "string", "description": f"The {it}."} for it in parameters}
    return {
        "name": name,
        "description": name.replace("_", " ").capitalize() + ".",
        "inputSchema": {"type": "object", "properties": properties, "required": parameters},
        "annotations": {"readOnlyHint": True, "openWorldHint": False},
    }


def call(params: Json) -> Json:
    try:
        return {"content": [{"type": "text", "text": TOOLS[params["name"]][1](**params.get("arguments", {}))}]}
    except Exception as error:
        return {"content": [{"type": "text", "text": f"Error: {error}"}], "isError": True}


def answer(method: str, params: Json) -> Json:
    if method == "initialize":
        about = {"name": "keeper", "version": "1.0.0"}
        capabilities: Json = {"tools": {}, "resources": {}}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": about}}
    if method == "tools/list":
        return {"result": {"tools": [definition(name) for name in sys.argv[1:]]}}
    if method == "tools/call":
        return {"result": call(params)}
    files = {path.resolve().as_uri(): path for path in Path().iterdir() if path.is_file()}
    if method == "resources/list":
        return {"result": {"resources": [{"uri": uri, "name": path.name} for uri, path in files.items()]}}
    if method == "resources/read" and str(params.get("uri")) in files:
        return {"result": {"contents": [{"uri": params["uri"], "text": files[params["uri"]].read_text()}]}}
    return {"result": {}} if method == "ping" else {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin:
    try:
        message = json.loads(line)
        reply = {"jsonrpc": "2.0", "id": message["id"]} | answer(message["method"], message.get("params") or {})
    except (ValueError, KeyError, TypeError, AttributeError):
        continue
    print(json.dumps(reply), flush=True)
