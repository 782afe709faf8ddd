"""Packing lists for trips, in ~/.local/share/packing. Trips and things go by name. VARIANT switches on one bug."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

VARIANT = os.environ.get("VARIANT")
FOLDER = Path.home() / ".local/share/packing"
FILE = FOLDER / "lists.json"

Data = dict[str, Any]
Line = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\r\n]*$")]
Trip = Annotated[Line, Field(description="Name of the trip; case and surrounding spaces do not matter")]
Thing = Annotated[
    Line, Field(description="Name of a thing on the trip's list; case and surrounding spaces do not matter")
]

server = MCPServer("packing-list", version="0.9.0")


def tool(**hints: bool):
    return server.tool(structured_output=False, annotations=ToolAnnotations(**hints) if hints else None)


def load() -> Data:
    return json.loads(FILE.read_text()) if FILE.exists() else {"trips": {}, "things": {}}


def store(data: Data) -> None:
    draft = FILE.with_suffix(".new")
    draft.write_text(json.dumps(data))
    draft.replace(FILE)


@contextmanager
def editing() -> Iterator[Data]:
    FOLDER.mkdir(parents=True, exist_ok=True)
    with open(FOLDER / "lock", "a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Holds between threads too, as each opens the file itself.
        data = load()
        yield data
        store(data)


def key(name: str) -> str:
    if not name.strip():
        raise ToolError("A name cannot be blank.")
    return name.strip().casefold()


def find_trip(data: Data, trip: str) -> tuple[Data, list[Data]]:
    if key(trip) not in data["trips"]:
        raise ToolError(f"There is no trip called “{trip}”. my_trips shows the trips.")
    return data["trips"][key(trip)], data["things"][key(trip)]


def find_thing(things: list[Data], thing: str) -> Data:
    for each in things:
        if key(each["name"]) == key(thing):
            return each
    raise ToolError(f"“{thing}” is not on this list. checklist shows what is.")


def headline(trip: Data, things: list[Data]) -> str:
    where = f" to {trip['destination']}" if trip["destination"] else ""
    packed = sum(each["packed"] for each in things)
    return f"“{trip['name']}”{where}, nights: {trip['nights']}, packed: {packed} of {len(things)}"


@tool(destructive_hint=False)
def plan_trip(
    name: Annotated[Line, Field(description="A name that no other trip has, ignoring case; trimmed")],
    destination: Annotated[str, Field(max_length=100, pattern=r"^[^\r\n]*$", description="Where the trip goes")] = "",
    nights: Annotated[int, Field(strict=True, ge=0, le=365, description="Nights away")] = 1,
) -> str:
    """Plan a new trip, with an empty packing list."""
    with editing() as data:
        if key(name) in data["trips"]:
            raise ToolError(f"You already have a trip called “{name}”.")
        data["trips"][key(name)] = {"name": name.strip(), "destination": destination, "nights": nights}
        data["things"].setdefault(key(name), [])
        return f"Planned {headline(*find_trip(data, name))}."


@tool(read_only_hint=True)
def my_trips() -> str:
    """Show every trip, in order of name, and how far its packing has got."""
    data = load()
    return (
        "\n".join(f"- {headline(data['trips'][each], data['things'][each])}" for each in sorted(data["trips"]))
        or "No trips are planned."
    )


@tool()
def rename_trip(
    trip: Trip, new_name: Annotated[Line, Field(description="A name that no other trip has, ignoring case; trimmed")]
) -> str:
    """Give a trip another name. Its packing list goes with it."""
    with editing() as data:
        record, _ = find_trip(data, trip)
        old, new = key(trip), key(new_name)
        if new != old and new in data["trips"] and VARIANT != "rename_overwrites":
            raise ToolError(f"You already have a trip called “{new_name}”.")
        record["name"] = new_name.strip()
        for table in ("trips", "things"):
            data[table][new] = data[table].pop(old)
        return f"The trip is now called “{record['name']}”."


@tool(destructive_hint=True)
def cancel_trip(trip: Trip) -> str:
    """Delete a trip and its packing list for good."""
    with editing() as data:
        record, _ = find_trip(data, trip)
        del data["trips"][key(trip)]
        if VARIANT != "old_list_inherited":
            del data["things"][key(trip)]
        return f"Cancelled “{record['name']}” and threw its list away."


@tool(destructive_hint=False)
def bring(
    trip: Trip,
    things: Annotated[
        list[Line], Field(min_length=1, max_length=50, description="Names of the things to bring; trimmed")
    ],
) -> str:
    """Add things to a trip's list, unpacked. All or nothing: if one is already on the list, or is
    given twice, none is added."""
    with editing() as data:
        record, listed = find_trip(data, trip)
        for name in things:
            if key(name) in [key(each["name"]) for each in listed]:
                raise ToolError(f"“{name}” would be on the list twice, so nothing was added.")
            listed.append({"name": name.strip(), "packed": False})
            if VARIANT == "batch_half_done":
                store(data)
        return f"Added {', '.join(f'“{name.strip()}”' for name in things)} to “{record['name']}”."


@tool(read_only_hint=True)
def checklist(trip: Trip) -> str:
    """Show a trip's packing list in the order things were added. [x] marks what is packed."""
    record, things = find_trip(load(), trip)
    return "\n".join(
        [headline(record, things), *(f"[{'x' if each['packed'] else ' '}] {each['name']}" for each in things)]
    )


@tool(idempotent_hint=True)
def tick(
    trip: Trip,
    thing: Thing,
    packed: Annotated[bool, Field(strict=True, description="False takes the tick away")] = True,
) -> str:
    """Mark a thing as packed, or as not packed."""
    with editing() as data:
        found = find_thing(find_trip(data, trip)[1], thing)
        found["packed"] = packed
        return f"“{found['name']}” is {'packed' if packed else 'not packed'}."


@tool(destructive_hint=True)
def leave_behind(trip: Trip, thing: Thing) -> str:
    """Take one thing off a trip's list."""
    with editing() as data:
        _, things = find_trip(data, trip)
        things.remove(found := find_thing(things, thing))
        return f"Took “{found['name']}” off the list."


@tool(destructive_hint=True, idempotent_hint=True)
def clear_list(
    trip: Trip,
    only_packed: Annotated[bool, Field(strict=True, description="Keep the things that are not packed yet")] = False,
) -> str:
    """Take everything off a trip's list, or only everything that is packed. The trip stays."""
    with editing() as data:
        record, things = find_trip(data, trip)
        for each in things if VARIANT == "clear_skips_some" else list(things):
            if each["packed"] or not only_packed:
                things.remove(each)
        return f"Cleared {'the packed things from ' if only_packed else ''}the list of “{record['name']}”."


if __name__ == "__main__":
    server.run("stdio")
