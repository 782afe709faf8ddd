"""A stdio server of customers, which it keeps in the SQLite file DB, or else in memory.

With SUMMARY set, an answer's text is only a summary of its structuredContent. VARIANT switches on a bug.
Its arguments name the tools that it offers. With none, it offers all.
"""

import json
import os
import sqlite3
import sys
from typing import Any

Json = dict[str, Any]

VARIANT = os.environ.get("VARIANT")
database = sqlite3.connect(os.environ.get("DB", ":memory:"), isolation_level=None, timeout=60)
database.row_factory = sqlite3.Row
database.execute("pragma synchronous = off")
database.execute("create table if not exists customers (id integer primary key autoincrement, name, email unique)")


def create_customer(name: str, email: str) -> Json:
    return {"id": database.execute("insert into customers (name, email) values (?, ?)", (name, email)).lastrowid}


def get_customer(id: int) -> Json:
    row = database.execute("select * from customers where id = ?", (id,)).fetchone()
    if row is None:
        raise ValueError("no such customer")
    return dict(row)


def update_customer(id: int, name: str) -> Json:
    if VARIANT != "updates_nobody":
        get_customer(id)
    if VARIANT != "update_ignored":
        database.execute("update customers set name = ? where id = ?", (name, id))
    return {"updated": True}


def list_customers() -> Json:
    return {"customers": [dict(row) for row in database.execute("select * from customers order by id desc")]}


def get_company() -> Json:
    (today,) = database.execute("select date()").fetchone()
    return {"founding_date": os.environ.get("FOUNDED", "2020-02-29"), "date": today}


TOOLS: dict[str, Any] = {
    it.__name__: it for it in (create_customer, get_customer, update_customer, list_customers, get_company)
}


def definition(name: str) -> Json:
    types = {key: kind for key, kind in TOOLS[name].__annotations__.items() if key != "return"}
    properties = {key: {"type": "integer" if kind is int else "string"} for key, kind in types.items()}
    return {
        "name": name,
        "description": name.replace("_", " ").capitalize() + ".",
        "inputSchema": {"type": "object", "properties": properties, "required": list(properties)},
        "annotations": {"readOnlyHint": name.startswith(("get", "list")), "openWorldHint": False},
    }


def call(params: Json) -> Json:
    try:
        tool, arguments = TOOLS[params["name"]], params.get("arguments", {})
        if any(type(value) is not tool.__annotations__.get(key) for key, value in arguments.items()):
            raise ValueError("an argument is unknown, or of the wrong type")
        data = tool(**arguments)
    except Exception as error:
        return {"content": [{"type": "text", "text": f"Error: {error}"}], "isError": True}
    if os.environ.get("SUMMARY"):
        return {"content": [{"type": "text", "text": "Done."}], "structuredContent": data}
    return {"content": [{"type": "text", "text": json.dumps(data)}]}


def answer(method: str, params: Json) -> Json:
    if method == "initialize":
        about = {"name": "ledger", "version": "1.0.0"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
    if method == "tools/list":
        return {"result": {"tools": [definition(name) for name in sys.argv[1:] or TOOLS]}}
    if method == "tools/call":
        return {"result": call(params)}
    return {"result": {}} if method == "ping" else {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        reply = answer(message["method"], message.get("params") or {})
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
