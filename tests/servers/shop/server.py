"""A shop with random ids and time stamps. Each word of CHANGE makes it another version of itself."""

import json
import sys

import orders


def answer(message):
    method, params = message["method"], message.get("params") or {}
    if method == "initialize":
        info = {"name": "shop", "version": "1.0.0"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}}
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        return {"result": {"tools": [definition for definition, _ in orders.TOOLS.values()]}}
    if method != "tools/call":
        return {"error": {"code": -32601, "message": "Method not found"}}
    if not isinstance(params, dict) or str(params.get("name")) not in orders.TOOLS:
        return {"error": {"code": -32602, "message": "Unknown tool"}}
    try:
        said, is_error = json.dumps(orders.call(params["name"], params.get("arguments") or {})), False
    except orders.Refusal as refusal:
        said, is_error = str(refusal), True
    except Exception:
        said, is_error = "Something went wrong.", True
    return {"result": {"content": [{"type": "text", "text": said}], "isError": is_error}}


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | answer(message)), flush=True)
