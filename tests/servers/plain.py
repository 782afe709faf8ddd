"""A correct stdio server that starts at once. Arguments of the form KEY=VALUE make it large, or make it stall.

size, depth, notifications   Of the answer to a call: its bytes, its nesting, the messages before it
pages, items                 Of the list of resources
stderr                       Writes this many bytes there on a call, and dies
stall                        `start`, `end` or a method. There it makes the file `stalled`, and waits for good
after                        Lets this many of that method pass first
properties                   Those of its tool, as JSON
structured                   All that a call answers, as JSON
false_era                    Agrees to 2026-07-28, and then refuses calls until it gets `initialize`
hangs_up                     Exits on a list that comes before `initialize`
last_words                   Outlives stdin, and prints these on stdout when it gets SIGTERM
work_on_list, work_at_end    Milliseconds of processor time to spend there
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]

OPTIONS = dict(word.split("=", 1) for word in sys.argv[1:])
ECHO = {
    "name": "echo",
    "description": "Gives back the arguments that it was called with.",
    "inputSchema": {"type": "object", "properties": {"word": {"type": "string", "description": "Any word."}}},
    "annotations": {"readOnlyHint": True, "openWorldHint": False},
}
if "properties" in OPTIONS:
    ECHO["inputSchema"] = {"type": "object", "properties": json.loads(OPTIONS["properties"])}


def number(name: str, default: int = 0) -> int:
    return int(OPTIONS.get(name, default))


def stall_at(stage: str) -> None:
    if OPTIONS.get("stall") != stage:
        return
    if number("after"):
        OPTIONS["after"] = str(number("after") - 1)
        return
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    Path("stalled").touch()
    time.sleep(600)


def work(stage: str) -> None:
    done = time.process_time() + number(stage) / 1000
    while time.process_time() < done:
        pass


def send(message: Json) -> None:
    line = json.dumps({"jsonrpc": "2.0"} | message, ensure_ascii=False).encode(errors="replace")
    if "size" in OPTIONS:
        line = line.replace(b"PADDING", b"x" * (number("size") - len(line) + len("PADDING")))
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def call(arguments: Json) -> Json:
    if "stderr" in OPTIONS:
        sys.stderr.write("FIRST" + ("." * 63 + "\n").ljust(number("stderr") - 9, ".") + "LAST")
        sys.stderr.flush()
        os._exit(1)
    if "structured" in OPTIONS:
        return {"content": [], "structuredContent": json.loads(OPTIONS["structured"])}
    for _ in range(number("notifications")):
        send({"method": "notifications/message", "params": {"level": "info", "data": "Working."}})
    text = "PADDING" if "size" in OPTIONS else json.dumps(arguments, ensure_ascii=False)
    # The message, its result and the arguments are three levels.
    for _ in range(number("depth") - 3):
        arguments = {"a": arguments}
    return {"content": [{"type": "text", "text": text}], "structuredContent": arguments}


def resources(page: int) -> Json:
    pages = number("pages", 1)
    share = range(page, number("items", pages), pages)
    more = {"nextCursor": str(page + 1)} if page + 1 < pages else {}
    return {"resources": [{"uri": f"note://{n}", "name": f"note {n}"} for n in share]} | more


def answer(method: str, params: Json) -> Json:
    has_resources = "pages" in OPTIONS or "items" in OPTIONS
    match method:
        case "server/discover" if "false_era" in OPTIONS:
            return {"result": {"supportedVersions": ["2025-11-25", "2026-07-28"], "capabilities": {"tools": {}}}}
        case "tools/call" if "false_era" in OPTIONS:
            return {"error": {"code": -32600, "message": "initialize is required"}}
        case "tools/list" if "hangs_up" in OPTIONS:
            sys.exit(1)
        case "initialize":
            OPTIONS.pop("false_era", None)
            OPTIONS.pop("hangs_up", None)
            capabilities: Json = {"tools": {}, "logging": {}} | ({"resources": {}} if has_resources else {})
            info = {"name": "plain", "version": "1.0.0"}
            return {"result": {"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": info}}
        case "ping" | "logging/setLevel":
            return {"result": {}}
        case "tools/list":
            work("work_on_list")
            return {"result": {"tools": [ECHO]}}
        case "resources/list" if has_resources:
            return {"result": resources(int(params.get("cursor", 0)))}
        case "tools/call":
            arguments = params.get("arguments", {})
            if params.get("name") == "echo" and isinstance(arguments, dict):
                if isinstance(arguments.get("word", ""), str):
                    return {"result": call(arguments)}
            return {"error": {"code": -32602, "message": "Call echo, with a word that is text."}}
    return {"error": {"code": -32601, "message": "There is no such method."}}


stall_at("start")
for line in sys.stdin.buffer:
    try:
        request = json.loads(line)
        stall_at(request["method"])
        if "id" in request:
            send({"id": request["id"]} | answer(request["method"], dict(request.get("params", {}))))
    except (ValueError, KeyError, TypeError, RecursionError):
        send({"id": None, "error": {"code": -32600, "message": "That is no request."}})
if "last_words" in OPTIONS:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    signal.sigwait([signal.SIGTERM])
    print(OPTIONS["last_words"], flush=True)
stall_at("end")
work("work_at_end")
