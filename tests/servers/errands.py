"""A stdio server that starts at once. Its argument chooses what it offers.

charts      Twelve tools that take no arguments and a second each
orders      Order lines, whose `sku` only a list of products gives
notes       A correct store of notes
bad-notes   The same, but an edit changes every note, and a removal none
cards       Correct cards, which two tools make, and which count their reviews and the right ones
addresses   Correct contacts, which are found only by a whole address
files       Reads the files of the folder that the next argument names
jobs        `stop_job`, which signals nothing and crashes whatever its `pid`
"""

import json
import os
import sys
import time

MODE = sys.argv[1]
TYPES = {"string": str, "integer": int, "boolean": bool}
PRODUCTS = [{"sku": "KET-1", "name": "Kettle"}, {"sku": "MUG-1", "name": "Mug"}]
tools, deeds, records = [], {}, {}


def offer(name, deed, reads=False, **parameters):
    properties = {key: {"type": kind} for key, kind in parameters.items()}
    tools.append(
        {
            "name": name,
            "description": name.replace("_", " ").capitalize() + ".",
            "inputSchema": {"type": "object", "properties": properties, "required": list(parameters)},
            "annotations": {"readOnlyHint": reads, "openWorldHint": False},
        }
    )
    deeds[name] = deed, parameters


def draw():
    time.sleep(1)
    return "<svg/>"


def make(**fields):
    key = max(records, default=0) + 1
    records[key] = {"id": key, **fields}
    return records[key]


def find(key):
    if not records.get(key):
        raise LookupError(f"{key} was not found.")
    return records[key]


def add_line(order_id, sku):
    order = find(order_id)
    if sku not in [it["sku"] for it in PRODUCTS]:
        raise LookupError("Unknown SKU. Use list_products.")
    order["lines"].append({"sku": sku})
    return order


def edit(note_id, text):
    note = find(note_id)
    for changed in filter(None, records.values()) if MODE == "bad-notes" else [note]:
        changed["text"] = text
    return note


def remove(note_id):
    find(note_id)
    if MODE != "bad-notes":
        records[note_id] = None
    return {"deleted": note_id}


def make_card(full_name, text):
    return make(full_name=full_name, text=text, reviews=0, correct=0)


def review(card_id, correct):
    card = find(card_id)
    card.update(reviews=card["reviews"] + 1, correct=card["correct"] + correct)
    return {"reviewed": card_id}


def address(text):
    if "@" not in text:
        raise LookupError("Give an email address, such as name@example.com.")
    return text.lower()


def make_contact(full_name, email):
    return make(full_name=full_name, email=address(email))


def find_contacts(query):
    wanted = address(query)
    return [it for it in records.values() if it["email"] == wanted]


def read(path):
    if not path.startswith(sys.argv[2] + "/") or ".." in path or not os.path.isfile(path):
        raise LookupError(f"There is no such file. Give a full path inside {sys.argv[2]}")
    return {"bytes": os.path.getsize(path)}


if MODE == "charts":
    for number in range(12):
        offer(f"draw_chart_{number}", draw)
elif MODE == "orders":
    offer("list_products", lambda: {"products": PRODUCTS}, reads=True)
    offer("create_order", lambda: make(lines=[]))
    offer("add_order_line", add_line, order_id="integer", sku="string")
elif MODE == "cards":
    offer("create_card", make_card, full_name="string", text="string")
    offer("import_card", make_card, full_name="string", text="string")
    offer("list_cards", lambda: [it for it in records.values() if it], reads=True)
    offer("get_card", lambda card_id: find(card_id), reads=True, card_id="integer")
    offer("review_card", review, card_id="integer", correct="boolean")
    offer("delete_card", lambda card_id: remove(card_id), card_id="integer")
elif MODE == "addresses":
    offer("create_contact", make_contact, full_name="string", email="string")
    offer("find_contacts_in_any_case", find_contacts, reads=True, query="string")
elif MODE == "files":
    offer("read_file", read, reads=True, path="string")
elif MODE == "jobs":
    offer("stop_job", lambda pid: os._exit(1), pid="integer")
else:
    offer("create_note", make, text="string")
    offer("get_note", lambda note_id: find(note_id), reads=True, note_id="integer")
    offer("update_note", edit, note_id="integer", text="string")
    offer("delete_note", remove, note_id="integer")


def call(deed, parameters, arguments):
    try:
        for name, kind in parameters.items():
            if type(arguments.get(name)) is not TYPES[kind]:
                raise LookupError(f"{name} must be of the type {kind}.")
        said, is_error = json.dumps(deed(**{name: arguments[name] for name in parameters})), False
    except LookupError as refusal:
        said, is_error = str(refusal), True
    return {"content": [{"type": "text", "text": said}], "isError": is_error}


def answer(method, params):
    if method == "initialize":
        info = {"name": "errands", "version": "1.0.0"}
        return {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}}
    if method == "tools/list":
        return {"result": {"tools": tools}}
    if method == "tools/call":
        name, arguments = params.get("name"), params.get("arguments", {})
        if name in deeds and isinstance(arguments, dict):
            return {"result": call(*deeds[name], arguments)}
        return {"error": {"code": -32602, "message": "Unknown tool, or arguments that are not an object"}}
    return {"result": {}} if method == "ping" else {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin:
    try:
        request = json.loads(line)
    except ValueError:
        continue
    if isinstance(request, dict) and "id" in request and "method" in request:
        reply = answer(request["method"], request.get("params") or {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
