import contextlib
import datetime
import os
import random
import time
import uuid

CHANGES = os.environ.get("CHANGE", "").split()
TOOLS = {}
ORDERS = {}
ID = {"type": "string", "description": "The order's id"}
NOTE = {"type": "string", "description": "Free text"}


class Refusal(Exception):
    pass


def tool(description, reads, required, **properties):
    def register(handler):
        definition = {
            "name": handler.__name__,
            "description": description,
            "inputSchema": {"type": "object", "properties": properties, "required": required},
            "annotations": {"readOnlyHint": reads, "openWorldHint": False},
        }
        if f"no_{handler.__name__}" not in CHANGES:
            TOOLS[handler.__name__] = definition, handler
        return handler

    return register


def call(name, arguments):
    definition, handler = TOOLS[name]
    schema = definition["inputSchema"]
    kinds = {key: {"string": str, "integer": int}[it["type"]] for key, it in schema["properties"].items()}
    if set(schema["required"]) - set(arguments) or any(type(it) is not kinds.get(key) for key, it in arguments.items()):
        raise Refusal("The arguments do not fit the schema.")
    return handler(**arguments)


def find(id):
    try:
        return ORDERS[id]
    except KeyError:
        raise Refusal("That order is unknown." if "reworded" in CHANGES else f"No order has the id {id}.") from None


@tool(
    "Create an order.",
    False,
    ["title", "cents", *(["note"] if "needs_note" in CHANGES else [])],
    title={"type": "string", "description": "What it is for"},
    cents={"type": "integer", "minimum": 0, "maximum": 10000, "description": "Its price"},
    discount={"type": "integer", "minimum": 0, "maximum": 100, "description": "In percent"},
    due={"type": "string", "format": "date", "description": "When it is due"},
    note=NOTE,
)
def create_order(title, cents, discount=0, due=None, note=None):
    try:
        day = due and datetime.date.fromisoformat(due) - datetime.timedelta("day_early" in CHANGES)
    except (ValueError, OverflowError):
        raise Refusal("`due` must be a date.") from None
    if "caps_discount" in CHANGES and discount > 50:
        raise Refusal("The discount is too large.")
    total = cents - discount if "flat_discount" in CHANGES else cents * (100 - discount) // 100
    id = str(uuid.uuid4())
    ORDERS[id] = {"id": id, "title": title, "total": total, "due": day and str(day), "note": note, "made": time.time()}
    return {"id": id}


@contextlib.contextmanager
def retrying():
    try:
        yield
    except LookupError:
        yield


@tool("Get one order.", True, ["id"], id=ID)
def get_order(id):
    order = find(id) | {"tags": random.sample(["shop", "web", "new"], 3)}
    if "slip" in CHANGES:
        order["words"] = len(order["note"].split())
    if "masked" in CHANGES:
        with retrying():
            raise LookupError("what went wrong first")
    return order | ({"currency": "EUR"} if "currency" in CHANGES else {})


@tool("List all orders.", True, [])
def list_orders():
    shown = [it for it in ORDERS.values() if it["total"] or "hides_free" not in CHANGES]
    return [{key: order[key] for key in ("id", "title", "note")} for order in shown]


@tool("Change the title of an order.", False, ["id", "title"], id=ID, title=NOTE)
def rename_order(id, title):
    if "needs_title" in CHANGES and not title:
        raise Refusal("The title is empty.")
    find(id).update({"title": title} | ({"note": None} if "drops_note" in CHANGES else {}))
    return {"renamed": True}


def never_called():
    return "a line that does not run"
