"""A correct stdio server whose tools misbehave as the JSON file `moods.json` says, read at its start.

says         By tool, the text that it always answers with
limit        Serves this many calls, and then names a rate limit: in a JSON-RPC error, or with `in_result` in a result
every        Names a rate limit for each request with this ordinal, and serves the rest
delay        Seconds that each call takes
crashes      `count` exits on a NUL
poisoned     `count` never answers, and the next message after it ends the process
pattern      That of the `id` in `count`'s outputSchema
"""

import json
import os
import sys
import time
from pathlib import Path

MOODS = json.loads(Path("moods.json").read_text())
WORD = {"word": {"type": "string", "description": "Any word."}}
TOOLS = [
    {
        "name": name,
        "description": f"Gives the {name} of a word's letters.",
        "inputSchema": {"type": "object", "properties": WORD, "required": ["word"]},
        "annotations": {"readOnlyHint": True, "openWorldHint": False},
    }
    for name in MOODS.get("says", ["count", "total"])
]
if "pattern" in MOODS:
    TOOLS[0]["outputSchema"] = {"type": "object", "properties": {"id": {"type": "string", "pattern": MOODS["pattern"]}}}
LIMITED = "Rate limit exceeded"
ids, calls, is_poisoned = set(), 0, False


def error(code, message):
    return {"error": {"code": code, "message": message}}


def text(said, **more):
    return {"result": {"content": [{"type": "text", "text": said}], **more}}


def call(name, arguments):
    global calls, is_poisoned
    calls += 1
    if calls > MOODS.get("limit", calls):
        return text(LIMITED, isError=True) if MOODS.get("in_result") else error(-32000, LIMITED)
    if name not in [tool["name"] for tool in TOOLS] or not isinstance(arguments, dict):
        return error(-32602, "Unknown tool, or arguments that are not an object")
    word = arguments.get("word")
    if not isinstance(word, str):
        return text("word must be a string", isError=True)
    if name == "count" and MOODS.get("crashes") and "\0" in word:
        os._exit(1)
    if name == "count" and MOODS.get("poisoned"):
        is_poisoned = True
        print("thread 'main' panicked", file=sys.stderr, flush=True)
        return None
    if "pattern" in MOODS:
        return text('{"id": "NOT valid!"}', structuredContent={"id": "NOT valid!"})
    return text(MOODS["says"][name] if "says" in MOODS else f"{len(word)} letters")


def answer(request):
    method, params = request["method"], request.get("params") or {}
    if request["id"] in ids:
        return error(-32600, "That id has been used")
    ids.add(request["id"])
    if len(ids) % MOODS.get("every", len(ids) + 1) == 0:
        return error(-32000, LIMITED)
    if method == "initialize":
        info = {"name": "moody", "version": "1.0.0"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}}
    if method == "tools/list":
        return error(-32602, "Bad cursor") if "cursor" in params else {"result": {"tools": TOOLS}}
    if method == "tools/call":
        return call(params.get("name"), params.get("arguments", {}))
    return {"result": {}} if method == "ping" else error(-32601, "Method not found")


def send(message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


for line in sys.stdin:
    if is_poisoned:
        os._exit(101)
    try:
        request = json.loads(line)
    except ValueError:
        send({"id": None, **error(-32700, "Parse error")})
        continue
    if isinstance(request, dict) and "id" in request and "method" in request and (reply := answer(request)):
        time.sleep(MOODS.get("delay", 0) if request["method"] == "tools/call" else 0)
        send({"id": request["id"], **reply})
