"""Serves plain functions as tools on stdio, each call in a thread. A ValueError is a refusal."""

import inspect
import json
import sys
import threading
from collections.abc import Callable
from typing import Any, Literal, get_args, get_origin

Json = dict[str, Any]
Tool = Callable[..., object]

TYPES = {str: "string", int: "integer", list: "array"}
writing = threading.Lock()


def schema_of(kind: Any) -> Json:
    if get_origin(kind) is Literal:
        return {"type": "string", "enum": list(get_args(kind))}
    if get_origin(kind) is list:
        return {"type": "array", "items": schema_of(get_args(kind)[0])}
    if type(None) in get_args(kind):
        return schema_of(get_args(kind)[0])
    return {"type": TYPES[kind]} | ({"minimum": 0} if kind is int else {})


def fits(value: Any, schema: Json) -> bool:
    if TYPES.get(type(value)) != schema["type"] or value not in schema.get("enum", [value]):
        return False
    if isinstance(value, list):
        return all(fits(item, schema["items"]) for item in value)
    return not isinstance(value, int) or value >= 0


def definition(tool: Tool) -> Json:
    parameters = inspect.signature(tool).parameters.values()
    schema = {
        "type": "object",
        "properties": {it.name: schema_of(it.annotation) for it in parameters},
        "required": [it.name for it in parameters if it.default is it.empty],
    }
    return {"name": tool.__name__, "description": inspect.getdoc(tool), "inputSchema": schema}


def call(tool: Tool, arguments: Json) -> Json:
    schema = definition(tool)["inputSchema"]
    known = {name: value for name, value in arguments.items() if name in schema["properties"]}
    try:
        wrong = [name for name, value in known.items() if not fits(value, schema["properties"][name])]
        for name in wrong + [name for name in schema["required"] if name not in known]:
            raise ValueError(f"Give a proper {name}.")
        said = tool(**known)
        return {"content": [{"type": "text", "text": said if isinstance(said, str) else json.dumps(said)}]}
    except ValueError as refusal:
        return {"content": [{"type": "text", "text": str(refusal)}], "isError": True}


def reply(tools: dict[str, Tool], request: Json) -> None:
    method, params = request["method"], request.get("params") or {}
    answer: Json = {"error": {"code": -32601, "message": "Method not found"}}
    if method == "initialize":
        about = {"name": "signatures", "version": "1.0.0"}
        answer = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
    elif method == "ping":
        answer = {"result": {}}
    elif method == "tools/list":
        answer = {"result": {"tools": [definition(tool) for tool in tools.values()]}}
    elif method == "tools/call" and params.get("name") in tools:
        answer = {"result": call(tools[params["name"]], params.get("arguments") or {})}
    with writing:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)


def serve(*tools: Tool, is_parallel: bool = False) -> None:
    by_name = {tool.__name__: tool for tool in tools}
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request and "method" in request:
            thread = threading.Thread(target=reply, args=(by_name, request))
            thread.start()
            if not is_parallel:
                thread.join()
