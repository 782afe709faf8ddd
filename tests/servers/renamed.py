"""A stdio server of records in memory. Its first argument is a bug, and each other renames a word: noun=log."""

import json
import sys
from typing import Any

Json = dict[str, Any]

BUG = sys.argv[1]
WORDS = {"noun": "note", "verb": "update", "limit": "limit", "offset": "offset"}
WORDS.update(dict(argument.split("=") for argument in sys.argv[2:]))
TEXT, NUMBER = {"type": "string"}, {"type": "integer", "minimum": 0}

rows: dict[int, Json] = {}
as_made: dict[int, Json] = {}


def create(arguments: Json) -> Json:
    row = {"id": len(as_made) + 1, "title": arguments["title"], "body": arguments.get("body", "")}
    rows[row["id"]], as_made[row["id"]] = row, dict(row)
    return row


def listing(arguments: Json) -> Json:
    start = arguments.get(WORDS["offset"], 0)
    start += BUG == "skips" and start > 0
    shown = [as_made[key] if BUG == "stale_list" else row for key, row in rows.items()]
    return {"items": shown[start : start + arguments.get(WORDS["limit"], 100)]}


def search(arguments: Json) -> Json:
    pool = as_made | rows if BUG == "ghost" else rows
    return {"items": [row for row in pool.values() if arguments["query"] in row["title"]]}


def change(arguments: Json) -> Json:
    target = rows[arguments["id"]]
    new = {field: arguments[field] for field in ("title", "body") if field in arguments}
    if BUG == "ignored":
        new.pop("title", None)
    for row in rows.values() if BUG == "no_where" else [target]:
        row.update(new)
    return {"ok": True}


TOOLS: list[tuple[str, Any, Json, list[str]]] = [
    ("create", create, {"title": TEXT, "body": TEXT}, ["title"]),
    ("get", lambda arguments: rows[arguments["id"]], {"id": NUMBER}, ["id"]),
    ("list", listing, {WORDS["limit"]: NUMBER, WORDS["offset"]: NUMBER}, []),
    ("search", search, {"query": TEXT}, ["query"]),
    (WORDS["verb"], change, {"id": NUMBER, "title": TEXT, "body": TEXT}, ["id"]),
    ("delete", lambda arguments: {"removed": rows.pop(arguments["id"])["id"]}, {"id": NUMBER}, ["id"]),
]
BY_NAME = {f"{verb}_{WORDS['noun']}": rest for verb, *rest in TOOLS}


def call(name: str, arguments: Json) -> Json:
    work, properties, required = BY_NAME[name]
    kinds = {"string": str, "integer": int}
    wrong = [key for key in required if key not in arguments]
    for key, schema in properties.items():
        value = arguments.get(key, kinds[schema["type"]]())
        if type(value) is not kinds[schema["type"]] or (isinstance(value, int) and value < 0):
            wrong.append(key)
    if wrong or ("id" in properties and arguments["id"] not in rows):
        said = f"Give a valid {wrong[0]}." if wrong else f"There is no record {arguments['id']}."
        return {"content": [{"type": "text", "text": said}], "isError": True}
    return {"content": [{"type": "text", "text": json.dumps(work(arguments))}]}


def answer(method: str, params: Json) -> Json:
    if method == "initialize":
        about = {"name": "renamed", "version": "1.0.0"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list":
        tools = [
            {"name": name, "inputSchema": {"type": "object", "properties": properties, "required": required}}
            for name, (_, properties, required) in BY_NAME.items()
        ]
        return {"result": {"tools": tools}}
    if method == "tools/call" and params.get("name") in BY_NAME:
        return {"result": call(params["name"], params.get("arguments") or {})}
    return {"result": {}} if method == "ping" else {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message and "method" in message:
        reply = answer(message["method"], message.get("params") or {})
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
