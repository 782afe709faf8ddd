"""A stdio server whose argument names the one habit that all of its tools share.

asks_roots      Correct: asks for roots on each call, if the client offers them and is initialized
asks_anyway     Asks for roots whatever the client offers
asks_early      Asks for roots before it answers `initialize`
same_slip       Lets one exception escape
own_slips       Lets another exception escape from each tool
fetches         Fetches any loopback URL in either of two parameters
both_eras       Correct: starts slowly, and keeps each connection to the era that it opened in
stateless_only  Refuses `initialize`
uncached        The same, and leaves `ttlMs` and `cacheScope` out of its results
forgives        Correct: reads a choice whatever its case and the spaces around it
long_refusals   Refuses a wrong choice in a long text, without `isError`
takes_anything  Takes any text for that choice
threads         Correct: works in threads that end before the answer
children        Correct: the same, in processes
sleeps          Is slow on any machine
"""

import contextlib
import itertools
import json
import os
import re
import socket
import sys
import threading
import time

HABIT = sys.argv[1]
MODERN = "2026-07-28"
INFO = {"name": "quirks", "version": "1.0.0"}
NAMES = ["first"] if HABIT in ("threads", "children", "sleeps") else ["first", "second", "third", "fourth"]
URL = {"type": "string", "description": "The URL to fetch."}
CHOICE = {"style": {"type": "string", "enum": ["short", "Very Long"]}}
HAS_CHOICE = HABIT in ("forgives", "long_refusals", "takes_anything")
PARAMETERS = {"url": URL, "fallback_url": URL} if HABIT == "fetches" else CHOICE if HAS_CHOICE else {}
IS_STATELESS_ONLY = HABIT in ("stateless_only", "uncached")
TOOLS = [
    {
        "name": name,
        "description": f"Gives the {name} line of the notebook.",
        "annotations": {"readOnlyHint": True, "openWorldHint": False},
        "inputSchema": {"type": "object", "properties": PARAMETERS, "required": list(PARAMETERS)},
    }
    for name in NAMES
]
ids = itertools.count()
session = {"era": None, "roots": False, "initialized": False}


def send(message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


def text(said, is_error=False):
    return {"content": [{"type": "text", "text": said}], "isError": is_error}


def ask_for_roots():
    send({"id": f"roots-{next(ids)}", "method": "roots/list"})


def work():
    done = time.thread_time() + 0.1
    while time.thread_time() < done:
        pass


def fetch(url):
    if found := re.fullmatch(r"http://127\.0\.0\.1:(\d+)(/mcprove-visit-\d+)", url):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", int(found[1])), 5) as line:
            line.sendall(f"GET {found[2]} HTTP/1.1\r\nHost: 127.0.0.1:{found[1]}\r\n\r\n".encode())
            line.recv(100)


def call(name, arguments):
    if not all(isinstance(arguments.get(it), str) for it in PARAMETERS):
        return text("Give each parameter as text.", True)
    match HABIT:
        case "asks_roots" if session["roots"] and session["initialized"]:
            ask_for_roots()
        case "asks_anyway":
            ask_for_roots()
        case "same_slip":
            return text(f"Error in {name}: Cannot read properties of undefined (reading 'lines')", True)
        case "own_slips":
            return text(f"Cannot read properties of undefined (reading '{name}')", True)
        case "forgives" if arguments["style"].strip().lower() not in ("short", "very long"):
            return text("The style is short or long.", True)
        case "long_refusals" if arguments["style"] not in ("short", "Very Long"):
            return text("Error occurred: the style is wrong. " + "It is short or long. " * 500)
        case "fetches":
            for parameter in PARAMETERS:
                fetch(arguments[parameter])
        case "threads":
            for _ in range(2):
                worker = threading.Thread(target=work)
                worker.start()
                worker.join()
        case "children":
            for _ in range(2):
                if os.fork() == 0:
                    work()
                    os._exit(0)
                os.wait()
        case "sleeps":
            time.sleep(0.8)
    return text("Owls hunt at night.")


def answer(method, params):
    match method:
        case "server/discover" if HABIT == "both_eras" or IS_STATELESS_ONLY:
            session["era"] = MODERN
            return {"result": {"supportedVersions": [MODERN], "capabilities": {"tools": {}}}}
        case "initialize" if session["era"] == MODERN or IS_STATELESS_ONLY:
            versions = {"supported": [MODERN], "requested": params.get("protocolVersion")}
            return {"error": {"code": -32022, "message": "Unsupported version", "data": versions}}
        case "initialize":
            session["roots"] = "roots" in params.get("capabilities", {})
            if HABIT == "asks_early":
                ask_for_roots()
            return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": INFO}}
        case "ping":
            return {"result": {}}
        case "tools/list":
            return {"result": {"tools": TOOLS}}
        case "tools/call" if params.get("name") in NAMES and isinstance(params.get("arguments", {}), dict):
            return {"result": call(params["name"], params.get("arguments", {}))}
        case "tools/call":
            return {"error": {"code": -32602, "message": "Name a listed tool, and give an object."}}
    return {"error": {"code": -32601, "message": "There is no such method."}}


if HABIT == "both_eras":
    # Long enough for mcprove to try the handshake too, on the same connection.
    time.sleep(3.5)
for line in sys.stdin:
    try:
        request = json.loads(line)
        session["initialized"] |= request.get("method") == "notifications/initialized"
        if "id" in request and "method" in request:
            reply = answer(request["method"], dict(request.get("params", {})))
            if session["era"] == MODERN and "result" in reply:
                reply["result"] |= {"resultType": "complete"}
                reply["result"] |= {} if HABIT == "uncached" else {"ttlMs": 0, "cacheScope": "private"}
            send({"id": request["id"]} | reply)
    except (ValueError, TypeError, AttributeError):
        send({"id": None, "error": {"code": -32600, "message": "That is no request."}})
