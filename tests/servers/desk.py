"""A stdio server that starts at once, signs in, and wraps the API of desk.yaml at DESK_API.

FAULTS is a list of these, with commas. With `raw`, its one tool sends any request and tells what came.

first-page    Lists only the first page
null          Takes an assignee for granted
absent        Takes a priority for granted
empty         Takes a watcher for granted
wrong-name    Sends `prio` for `priority`
wrong-choice  Offers a status that the API does not know
"""

import json
import os
import sys
from collections.abc import Callable
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

Json = dict[str, Any]

FAULTS = os.environ.get("FAULTS", "").split(",")
API = urlsplit(os.environ.get("DESK_API", "http://api.desk.test/desk/v1"))
HEADERS = {"content-type": "application/json"}


class Refusal(Exception):
    pass


def send(method: str, path: str, body: Any = None) -> Json:
    connection = HTTPConnection(API.netloc, timeout=3)
    try:
        connection.request(method, API.path + path, None if body is None else json.dumps(body), HEADERS)
        reply = connection.getresponse()
        return {"code": reply.status, "link": reply.getheader("link"), "body": json.loads(reply.read() or "null")}
    except (OSError, HTTPException, ValueError):
        raise Refusal("The desk is out of reach. Try later.") from None
    finally:
        connection.close()


def ask(method: str, path: str, body: Any = None) -> Any:
    reply = send(method, path, body)
    if reply["code"] >= 400:
        raise Refusal(f"The desk refused that, with status {reply['code']}. Check the arguments.")
    return reply["body"]


def path_of(ticket_id: str) -> str:
    if ticket_id in ("", ".", ".."):
        raise Refusal("Give a ticket's id as ticket_id.")
    return "/tickets/" + quote(ticket_id, safe="", errors="replace")


def list_tickets(status: str = "open") -> list[Json]:
    tickets, page = [], 1
    while page:
        reply = ask("GET", "/tickets?" + urlencode({"status": status, "page": page}))
        tickets += [{"id": it["id"], "subject": it["subject"]} for it in reply["items"]]
        page = 0 if "first-page" in FAULTS else reply.get("next_page")
    return tickets


def get_ticket(ticket_id: str) -> Json:
    ticket = ask("GET", path_of(ticket_id))
    assignee = ticket.get("assignee", {}) if "null" in FAULTS else ticket.get("assignee") or {}
    return {
        "id": ticket["id"],
        "subject": ticket["subject"],
        "assignee": assignee.get("name"),
        "priority": ticket["priority"] if "absent" in FAULTS else ticket.get("priority"),
        "watcher": ticket["watchers"][0] if "empty" in FAULTS or ticket["watchers"] else None,
    }


def get_assignee(ticket_id: str) -> Json:
    if assignee := ask("GET", path_of(ticket_id)).get("assignee"):
        return dict(assignee)
    raise Refusal("This ticket has no assignee.")


def create_ticket(subject: str, priority: str | None = None) -> Json:
    optional = {"prio" if "wrong-name" in FAULTS else "priority": priority} if priority else {}
    return {"id": ask("POST", "/tickets", {"subject": subject, **optional})["id"]}


def delete_ticket(ticket_id: str) -> str:
    ask("DELETE", path_of(ticket_id))
    return "Deleted."


TEXT = {"type": "string", "description": "Any text."}
STATUS = TEXT | {"enum": ["pending" if "wrong-choice" in FAULTS else "open", "closed"]}
TOOLS: dict[str, tuple[Callable[..., Any], Json, list[str]]] = {
    "list_tickets": (list_tickets, {"status": STATUS}, []),
    "get_ticket": (get_ticket, {"ticket_id": TEXT}, ["ticket_id"]),
    "get_assignee": (get_assignee, {"ticket_id": TEXT}, ["ticket_id"]),
    # The API takes only three priorities, and a generated one is not the tool's fault.
    "create_ticket": (create_ticket, {"subject": TEXT, "priority": TEXT}, ["subject"]),
    "delete_ticket": (delete_ticket, {"ticket_id": TEXT}, ["ticket_id"]),
}
if "raw" in FAULTS:
    TOOLS = {"send": (send, {"method": TEXT, "path": TEXT, "body": {}}, ["method", "path"])}


def call(name: str, arguments: Json) -> Json:
    handler, properties, required = TOOLS[name]
    try:
        for key, schema in properties.items():
            value = arguments.get(key)
            is_sent = key in arguments or key in required
            if schema and is_sent and (not isinstance(value, str) or value not in schema.get("enum", [value])):
                raise Refusal(f"Give {key} as its schema says.")
        answer = handler(**{key: value for key, value in arguments.items() if key in properties})
        return {"content": [{"type": "text", "text": json.dumps(answer)}]}
    except (Refusal, KeyError, IndexError, AttributeError) as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}


def definition(name: str) -> Json:
    _, properties, required = TOOLS[name]
    schema = {"type": "object", "properties": properties, "required": required}
    return {"name": name, "description": f"Asks the help desk to {name.replace('_', ' ')}.", "inputSchema": schema}


def answer(method: str, params: Json) -> Json:
    match method:
        case "initialize":
            info = {"name": "desk", "version": "1.0.0"}
            return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}}
        case "ping":
            return {"result": {}}
        case "tools/list":
            return {"result": {"tools": [definition(name) for name in TOOLS]}}
        case "tools/call" if params.get("name") in TOOLS and isinstance(params.get("arguments", {}), dict):
            return {"result": call(params["name"], params.get("arguments", {}))}
        case "tools/call":
            return {"error": {"code": -32602, "message": "Name a tool, and give its arguments as an object."}}
    return {"error": {"code": -32601, "message": "There is no such method."}}


if "raw" not in FAULTS:
    HEADERS["authorization"] = "Bearer " + ask("POST", os.environ.get("DESK_SIGN_IN", "/grant"))["access_token"]
for line in sys.stdin.buffer:
    request = json.loads(line)
    if "id" in request:
        reply = {"jsonrpc": "2.0", "id": request["id"]} | answer(request["method"], request.get("params", {}))
        print(json.dumps(reply), flush=True)
