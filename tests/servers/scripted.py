"""A stdio server that does whatever the JSON file in its argument says. Each deed is a piece of Python.

start, end          Done before the first message, and after the last
tools               Each with `name`, `deed` and perhaps `annotations`. The deed finds its argument in `text`
resource, prompt    If given, it offers one, which does this
with_text           It also offers the resource as a template. That and the prompt take `text`
two_rounds          It is stateless, does a tool's deed, and then has the call sent again for the answer
"""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

SCRIPT = json.loads(Path(sys.argv[1]).read_text())
TOOLS = {tool["name"]: tool for tool in SCRIPT.get("tools", [])}
SCHEMA = {
    "type": "object",
    "properties": {"text": {"type": "string", "description": "Any text."}},
    "required": ["text"],
}


def ask_service(text):
    with socket.create_connection(("127.0.0.1", SCRIPT["port"]), 5) as service:
        service.sendall(json.dumps(text).encode() + b"\n")
        service.recv(10)


SCOPE = {"os": os, "shutil": shutil, "sqlite3": sqlite3, "subprocess": subprocess, "Path": Path}
SCOPE["ask_service"] = ask_service


def do(deed, text=""):
    exec(deed, SCOPE | {"text": text})
    return "All is well."


def definition(tool):
    described = {"name": tool["name"], "description": "Does its job, and says so.", "inputSchema": SCHEMA}
    return described | {"annotations": tool.get("annotations", {})}


def call(tool, arguments):
    try:
        if not isinstance(arguments, dict) or not isinstance(arguments.get("text"), str):
            raise OSError("`text` must be a string")
        return {"content": [{"type": "text", "text": do(tool["deed"], arguments["text"])}]}
    except (OSError, ValueError, sqlite3.Error) as error:
        return {"isError": True, "content": [{"type": "text", "text": f"It could not be done: {error}"}]}


def answer(method, params):
    offered = {f"{kind}s": {} for kind in ("resource", "prompt") if kind in SCRIPT}
    match method:
        case "initialize":
            info = {"name": "scripted", "version": "1.0.0"}
            return {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}} | offered, "serverInfo": info}
        case "server/discover" if "two_rounds" in SCRIPT:
            return {"resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
        case "tools/call" if "requestState" in params:
            return {"resultType": "complete", "content": [{"type": "text", "text": "All is well."}]}
        case "tools/call" if "two_rounds" in SCRIPT:
            call(TOOLS[params["name"]], params.get("arguments"))
            return {"resultType": "input_required", "requestState": "done"}
        case "ping":
            return {}
        case "tools/list":
            return {"tools": [definition(tool) for tool in TOOLS.values()]}
        case "tools/call":
            return call(TOOLS[params["name"]], params.get("arguments"))
        case "resources/list" if "resources" in offered:
            return {"resources": [{"uri": "scripted://state", "name": "state"}]}
        case "resources/templates/list" if "with_text" in SCRIPT:
            return {"resourceTemplates": [{"uriTemplate": "scripted://notes/{text}", "name": "note"}]}
        case "resources/read":
            return {"contents": [{"uri": params["uri"], "text": do(SCRIPT["resource"])}]}
        case "prompts/list" if "with_text" in SCRIPT:
            arguments = [{"name": "text", "required": True}]
            return {"prompts": [{"name": "brief", "description": "A briefing.", "arguments": arguments}]}
        case "prompts/list" if "prompts" in offered:
            return {"prompts": [{"name": "brief", "description": "A briefing."}]}
        case "prompts/get":
            return {"messages": [{"role": "user", "content": {"type": "text", "text": do(SCRIPT["prompt"])}}]}
    return None


def reply_to(request):
    try:
        result = answer(request["method"], request.get("params") or {})
    except (KeyError, TypeError):
        return {"error": {"code": -32602, "message": "Invalid params"}}
    except OSError as error:
        return {"error": {"code": -32603, "message": str(error)}}
    return {"error": {"code": -32601, "message": "Method not found"}} if result is None else {"result": result}


do(SCRIPT.get("start", ""))
for line in sys.stdin.buffer:
    try:
        message = json.loads(line)
    except ValueError:
        continue
    if isinstance(message, dict) and "id" in message and "method" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | reply_to(message)), flush=True)
do(SCRIPT.get("end", ""))
