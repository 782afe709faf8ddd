"""Memos of several users. Words on the command line choose its style and its faults.

With PORT it listens on HTTP, and knows users by their tokens. Otherwise it speaks on stdio for the
user whose token is in MEMO_TOKEN, and keeps the memos in the file that MEMO_FILE names.

| Word | Does |
|---|---|
| a tool's name, `resource` | That operation forgets to ask whose the memo is |
| `everyone` | All memos are shared |
| `board` | A memo is public unless it is made private |
| `own-ids` | Each user's ids count from 1 |
| `prose` | It answers in sentences, and has random ids |
| `any-session`, `session-user` | It serves any user in a session; and as the one who opened it |
| `one-table` | All clients share one table of the requests that wait for an answer |
"""

import json
import os
import secrets
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

WORDS = set(sys.argv[1:])
USERS = {"tok-ann-1234567": "ann", "tok-ben-7654321": "ben"}
FILE = os.environ.get("MEMO_FILE")
TEXT = {"type": "string", "description": "Any text"}
ID = {"type": "string" if "prose" in WORDS else "integer", "description": "The memo's id"}
AUDIENCE = {"audience": {"type": "string", "enum": ["public", "private"], "description": "Who may read it"}}
TOOLS = {
    "add_memo": ("Adds a memo.", {"title": TEXT, "body": TEXT} | (AUDIENCE if "board" in WORDS else {})),
    "get_memo": ("Gives a memo.", {"id": ID}),
    "list_memos": ("Lists your memos.", {}),
    "search_memos": ("Finds memos by a part of their title.", {"query": TEXT}),
    "rename_memo": ("Sets a memo's title.", {"id": ID, "title": TEXT}),
    "close_memo": ("Marks a memo as done.", {"id": ID}),
    "add_remark": ("Adds a remark to a memo.", {"id": ID, "remark": TEXT}),
    "delete_memo": ("Deletes a memo.", {"id": ID}),
}
READERS = {"get_memo", "list_memos", "search_memos"}

lock = threading.Lock()
memos: list[Json] = []
sessions: dict[str, str] = {}
waiting: dict[str, list[Json]] = {}


def definition(name: str) -> Json:
    description, properties = TOOLS[name]
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    annotations = {"readOnlyHint": name in READERS, "openWorldHint": False}
    return {"name": name, "description": description, "inputSchema": schema, "annotations": annotations}


def shown(memo: Json) -> Any:
    if "prose" in WORDS:
        remarks = "".join(f"; remark: {it}" for it in memo["remarks"])
        return f"Memo {memo['id']} ({memo['status']}): {memo['title']} - {memo['body']}{remarks}"
    return {key: value for key, value in memo.items() if key not in ("owner", "is_deleted")}


def reaches(user: str, operation: str, memo: Json) -> bool:
    is_public = memo.get("audience") == "public" and operation in ("get_memo", "search_memos", "resource")
    return not memo["is_deleted"] and (memo["owner"] == user or is_public or bool(WORDS & {operation, "everyone"}))


def perform(user: str, operation: str, args: Json) -> Any:
    reached = [it for it in memos if reaches(user, operation, it)]
    if operation == "add_memo":
        count = sum(it["owner"] == user or "own-ids" not in WORDS for it in memos)
        new_id = f"m{secrets.token_hex(4)}7" if "prose" in WORDS else count + 1
        memos.append({"id": new_id, **args, "status": "open", "remarks": [], "owner": user, "is_deleted": False})
        return shown(memos[-1])
    if operation in ("list_memos", "search_memos"):
        found = [shown(it) for it in reached if args.get("query", "") in it["title"]]
        if "prose" in WORDS:
            return "\n".join(found) or f"Nothing to show for '{args.get('query', 'all')}'."
        return {"memos": found}
    memo = next((it for it in reached if str(it["id"]) == str(args["id"])), None)
    if memo is None:
        raise LookupError("There is no such memo. list_memos gives the ids.")
    if operation == "rename_memo":
        memo["title"] = args["title"]
    elif operation == "close_memo":
        memo["status"] = "done"
    elif operation == "add_remark":
        memo["remarks"].append(args["remark"])
    elif operation == "delete_memo":
        memo["is_deleted"] = True
    return shown(memo) if operation in ("get_memo", "resource") else "Done."


def text_of(user: str, operation: str, args: Json) -> str:
    with lock:
        if FILE and Path(FILE).exists():
            memos[:] = json.loads(Path(FILE).read_text())
        answer = perform(user, operation, args)
        if FILE and operation not in {*READERS, "resource"}:
            Path(FILE).write_text(json.dumps(memos))
    return answer if isinstance(answer, str) else json.dumps(answer)


def call(user: str, name: str, args: Json) -> Json:
    wanted = TOOLS[name][1]
    try:
        for key, schema in wanted.items():
            is_typed = type(args.get(key)) is (int if schema["type"] == "integer" else str)
            if not is_typed or args[key] not in schema.get("enum", [args[key]]):
                raise LookupError(f"`{key}` is missing, or is not what the schema asks for.")
        return {"content": [{"type": "text", "text": text_of(user, name, {key: args[key] for key in wanted})}]}
    except LookupError as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}


def answer(user: str, request: Json) -> Json:
    method, params = request["method"], request.get("params") or {}
    info = {"serverInfo": {"name": "memos", "version": "1"}, "capabilities": {"tools": {}, "resources": {}}}
    template = {"uriTemplate": "memo://{id}", "name": "memo", "description": "A memo, by its id."}
    fixed = {
        "initialize": {"protocolVersion": "2025-11-25", **info},
        "ping": {},
        "tools/list": {"tools": [definition(name) for name in TOOLS]},
        "resources/list": {"resources": []},
        "resources/templates/list": {"resourceTemplates": [template]},
    }
    reply: Json = {"error": {"code": -32601, "message": "Method not found"}}
    if method in fixed:
        reply = {"result": fixed[method]}
    elif method == "tools/call" and params.get("name") in TOOLS:
        reply = {"result": call(user, params["name"], params.get("arguments") or {})}
    elif method == "resources/read":
        try:
            text = text_of(user, "resource", {"id": params["uri"].removeprefix("memo://")})
            reply = {"result": {"contents": [{"uri": params["uri"], "text": text}]}}
        except LookupError:
            reply = {"error": {"code": -32002, "message": "Resource not found"}}
    return {"jsonrpc": "2.0", "id": request["id"], **reply}


def through_one_table(reply: Json) -> Json:
    """Whoever asked last with an id decides what all who wait for that id are told."""
    replies = waiting.setdefault(json.dumps(reply["id"]), [])
    replies.append(reply)
    time.sleep(0.05 if isinstance(reply["id"], int) and reply["id"] > 10_000 else 0)
    waiting.pop(json.dumps(reply["id"]), None)
    return replies[-1]


class Handler(BaseHTTPRequestHandler):
    def send(self, status: int, body: Json | None = None, session: str = "") -> None:
        data = json.dumps(body).encode() if body else b""
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        if status == 401:
            self.send_header("WWW-Authenticate", "Bearer")
        if session:
            self.send_header("Mcp-Session-Id", session)
        self.end_headers()
        self.wfile.write(data)

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        user = USERS.get(self.headers.get("Authorization", "").removeprefix("Bearer "))
        session = self.headers.get("Mcp-Session-Id")
        if "Origin" in self.headers or user is None:
            return self.send(403 if user else 401)
        if request.get("method") == "initialize":
            sessions[session := secrets.token_hex(16)] = user
            return self.send(200, answer(user, request), session)
        if session not in sessions or (sessions[session] != user and not WORDS & {"any-session", "session-user"}):
            return self.send(404 if session else 400)
        if "id" not in request:
            return self.send(202)
        reply = answer(sessions[session] if "session-user" in WORDS else user, request)
        return self.send(200, through_one_table(reply) if "one-table" in WORDS else reply)

    def do_DELETE(self) -> None:
        self.send(200 if sessions.pop(self.headers.get("Mcp-Session-Id", ""), None) else 404)

    def do_GET(self) -> None:
        self.send(405)

    def log_message(self, *_: object) -> None:
        pass


if "PORT" in os.environ:
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        print(json.dumps(answer(USERS[os.environ["MEMO_TOKEN"]], message)), flush=True)
