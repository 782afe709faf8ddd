"""What is in which closet.   python wardrobe.py FOLDER

Closets and garments are kept in one JSON file in FOLDER. VARIANT switches on one bug.
"""

import json
import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field, StringConstraints

VARIANT = os.environ.get("VARIANT")
FILE = Path(sys.argv[1] if len(sys.argv) > 1 else ".") / "wardrobe.json"
Record = dict[str, Any]
Kind = Literal["top", "bottom", "dress", "coat", "shoes", "accessory"]
Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=120, pattern=r"^[^\r\n]*$")]
ClosetKey = Annotated[str, Field(min_length=1, max_length=60, description="Key of the closet, such as hall-closet")]
Tag = Annotated[str, Field(pattern=r"^G[0-9]{4,9}$", description="Tag of the garment, such as G0007")]
LOOK = ToolAnnotations(read_only_hint=True)

server = MCPServer("wardrobe", version="1.1.0")
lock = threading.Lock()


@contextmanager
def wardrobe(save: bool = False) -> Iterator[Record]:
    """Reads the file afresh. With save, writes it back unless the block raises."""
    with lock:
        data = json.loads(FILE.read_text()) if FILE.exists() else {"issued": 0, "retired_keys": [], "closets": {}}
        yield data
        if save:
            draft = FILE.with_suffix(".tmp")
            draft.write_text(json.dumps(data, indent=1))
            draft.replace(FILE)


def closet_of(data: Record, key: str) -> Record:
    if key not in data["closets"]:
        raise ToolError(f"no closet has the key '{key}'; list_closets shows the keys")
    return data["closets"][key]


def locate(data: Record, tag: str) -> tuple[str, Record]:
    for key, closet in data["closets"].items():
        for garment in closet["garments"]:
            if garment["tag"] == tag:
                return key, garment
    raise ToolError(f"no garment has the tag {tag}")


def block(**fields: object) -> str:
    return "\n".join(f"{name}: {value}" for name, value in fields.items())


def card(key: str, garment: Record) -> str:
    return block(
        tag=garment["tag"],
        name=garment["name"],
        kind=garment["kind"],
        color=garment["color"] or "-",
        times_worn=garment["times_worn"],
        closet=key,
    )


@server.tool(structured_output=False)
def add_closet(name: Annotated[Line, Field(description="Name of the closet, on one line; trimmed")]) -> str:
    """Add an empty closet, drawer or box. Its key is made from the name, with a number added if that key has been
    used."""
    stem = re.sub(r"[^a-z0-9]+", "-", name.lower())[:40].strip("-") or "closet"
    with wardrobe(save=True) as data:
        taken = (
            set(data["retired_keys"])
            if VARIANT == "key_clash_overwrites"
            else {*data["retired_keys"], *data["closets"]}
        )
        key, number = stem, 1
        while key in taken:
            number += 1
            key = f"{stem}-{number}"
        data["closets"][key] = {"name": name, "garments": []}
    return block(key=key, name=name, garments=0)


@server.tool(structured_output=False, annotations=LOOK)
def list_closets() -> str:
    """List the closets, oldest first, with the number of garments in each."""
    with wardrobe() as data:
        blocks = [
            block(key=key, name=closet["name"], garments=len(closet["garments"]))
            for key, closet in data["closets"].items()
        ]
    return "\n\n".join([block(closets=len(blocks)), *blocks])


@server.tool(structured_output=False, annotations=ToolAnnotations(destructive_hint=True))
def remove_closet(closet: ClosetKey) -> str:
    """Remove a closet. One that still holds garments is refused."""
    with wardrobe(save=True) as data:
        if held := len(closet_of(data, closet)["garments"]):
            raise ToolError(f"closet '{closet}' still holds {held} garment(s); move or give them away first")
        del data["closets"][closet]
        data["retired_keys"].append(closet)
    return block(removed=closet)


@server.tool(structured_output=False)
def put_garment(
    closet: ClosetKey,
    name: Annotated[Line, Field(description="What it is, such as Linen shirt; trimmed")],
    kind: Annotated[Kind, Field(description="Kind of garment")],
    color: Annotated[Line | None, Field(description="Its main color; trimmed")] = None,
) -> str:
    """Put a new garment in a closet and give it a tag."""
    with wardrobe(save=True) as data:
        garments = closet_of(data, closet)["garments"]
        data["issued"] += 1
        garments.append({"tag": f"G{data['issued']:04}", "name": name, "kind": kind, "color": color, "times_worn": 0})
        return card(closet, garments[-1])


@server.tool(structured_output=False, annotations=LOOK)
def inspect_garment(tag: Tag) -> str:
    """Show one garment and the closet that it is in."""
    with wardrobe() as data:
        return card(*locate(data, tag))


@server.tool(structured_output=False, annotations=LOOK)
def list_garments(
    closet: Annotated[
        str | None, Field(min_length=1, max_length=60, description="Only garments in the closet with this key")
    ] = None,
    kind: Annotated[Kind | None, Field(description="Only garments of this kind")] = None,
) -> str:
    """List garments, closet by closet."""
    with wardrobe() as data:
        closets = {closet: closet_of(data, closet)} if closet else data["closets"]
        cards = [
            card(key, garment)
            for key, each in closets.items()
            for garment in each["garments"]
            if kind in (None, garment["kind"])
        ]
    return "\n\n".join([block(garments=len(cards)), *cards])


@server.tool(structured_output=False, annotations=ToolAnnotations(idempotent_hint=True))
def move_garment(tag: Tag, to_closet: ClosetKey) -> str:
    """Move a garment from its closet to another. Nothing changes if it is already there."""
    with wardrobe(save=True) as data:
        key, garment = locate(data, tag)
        target = closet_of(data, to_closet)
        if key != to_closet:
            target["garments"].append(garment)
            if VARIANT != "move_leaves_original":
                data["closets"][key]["garments"].remove(garment)
        return card(to_closet, garment)


@server.tool(structured_output=False)
def wear_garment(tag: Tag) -> str:
    """Note that a garment was worn once more: times_worn goes up by one."""
    with wardrobe(save=VARIANT != "wear_not_saved") as data:
        key, garment = locate(data, tag)
        garment["times_worn"] += 1
        return card(key, garment)


@server.tool(structured_output=False, annotations=ToolAnnotations(destructive_hint=True))
def give_away(
    tags: Annotated[list[Tag], Field(min_length=1, max_length=50, description="Tags of the garments")],
    dry_run: Annotated[bool, Field(description="Only show what would be deleted, and change nothing")] = False,
) -> str:
    """Delete garments from the wardrobe for good. If a tag is unknown, none is deleted."""
    with wardrobe(save=not dry_run or VARIANT == "dry_run_deletes") as data:
        tags = list(dict.fromkeys(tags))
        for tag in tags:
            key, garment = locate(data, tag)
            data["closets"][key]["garments"].remove(garment)
    return block(**{"would_give_away" if dry_run else "given_away": ", ".join(tags)})


if __name__ == "__main__":
    FILE.parent.mkdir(parents=True, exist_ok=True)
    server.run("stdio")
