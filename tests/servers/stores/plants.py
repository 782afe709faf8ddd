"""A care diary for house plants: one JSON file for each plant, in ./plants. VARIANT switches on one bug."""

import asyncio
import json
import os
import secrets
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field, StringConstraints

VARIANT = os.environ.get("VARIANT")
FOLDER = Path("plants")
LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ"
server = MCPServer("windowsill", version="0.4.0")
lock = asyncio.Lock()
profiles: dict[str, dict[str, Any]] = {}
LOOKS = ToolAnnotations(read_only_hint=True)

Json = dict[str, Any]
Code = Annotated[str, Field(pattern=r"^[A-Z]{6}$", description="The plant's six-letter code, from adopt_plant")]
Nickname = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=60),
    Field(description="What you call it; trimmed. No two plants, retired ones included, can have the same nickname"),
]
Words = Annotated[str, Field(max_length=200)]
Light = Literal["shade", "indirect", "sun"]


def read(code: str) -> Json:
    try:
        return json.loads((FOLDER / f"{code}.json").read_text())
    except FileNotFoundError:
        raise ToolError(f"You have no plant with the code {code}.") from None


def write(plant: Json) -> None:
    draft = FOLDER / f".{secrets.token_hex(8)}"
    draft.write_text(json.dumps(plant))
    draft.replace(FOLDER / f"{plant['code']}.json")


def everyone() -> list[Json]:
    return sorted((read(file.stem) for file in FOLDER.glob("??????.json")), key=lambda plant: plant["adopted"])


def check_nickname(nickname: str, code: str) -> None:
    if any(plant["nickname"] == nickname and plant["code"] != code for plant in everyone()):
        raise ToolError(f"Another plant is already called {nickname}.")


def profile(plant: Json) -> Json:
    return {key: value for key, value in plant.items() if key != "diary"}


def now() -> str:
    return datetime.now(UTC).isoformat()


@server.tool()
async def adopt_plant(
    nickname: Nickname,
    species: Words = "",
    spot: Annotated[Words, Field(description="Where it stands")] = "",
    light: Light = "indirect",
) -> dict[str, Any]:
    """Start looking after a new plant. Returns its profile, with the code that the other tools ask for."""
    async with lock:
        while (FOLDER / f"{(code := ''.join(secrets.choice(LETTERS) for _ in range(6)))}.json").exists():
            pass
        check_nickname(nickname, code)
        plant = {
            "code": code,
            "nickname": nickname,
            "species": species,
            "spot": spot,
            "light": light,
            "retired": False,
            "adopted": now(),
            "diary": [],
        }
        await asyncio.to_thread(write, plant)
    return profile(plant)


@server.tool(annotations=LOOKS)
async def about_plant(code: Code) -> dict[str, Any]:
    """The profile of one plant, retired or not."""
    async with lock:
        if code not in profiles or VARIANT != "profile_cached":
            profiles[code] = profile(read(code))
        return profiles[code]


@server.tool(annotations=LOOKS)
async def my_plants(
    light: Light | None = None,
    retired: Annotated[bool, Field(description="Show the retired plants instead of the current ones")] = False,
) -> dict[str, Any]:
    """The profiles of your plants, in the order you adopted them, optionally only those that want a certain light."""
    async with lock:
        return {"plants": [profile(p) for p in everyone() if p["retired"] == retired and light in (None, p["light"])]}


@server.tool(annotations=ToolAnnotations(idempotent_hint=True))
async def change_plant(
    code: Code,
    nickname: Nickname | None = None,
    species: Words | None = None,
    spot: Words | None = None,
    light: Light | None = None,
) -> dict[str, Any]:
    """Change parts of a plant's profile. What you leave out stays the same."""
    changes = {"nickname": nickname, "species": species, "spot": spot, "light": light}
    async with lock:
        plant = read(code) | {key: value for key, value in changes.items() if value is not None}
        if VARIANT != "rename_skips_unique":
            check_nickname(plant["nickname"], code)
        await asyncio.to_thread(write, plant)
    return profile(plant)


@server.tool()
async def note_care(
    code: Code,
    action: Literal["watered", "fed", "repotted", "pruned"],
    remark: Annotated[str, Field(max_length=1000)] = "",
) -> dict[str, Any]:
    """Add an entry, dated now, to the diary of a plant that is not retired."""
    async with nullcontext() if VARIANT == "diary_race" else lock:
        plant = read(code)
        if plant["retired"]:
            raise ToolError(f"{plant['nickname']} is retired. Use revive_plant first.")
        entry = {"entry": len(plant["diary"]) + 1, "at": now(), "action": action, "remark": remark}
        plant["diary"].append(entry)
        await asyncio.sleep(0.05 if VARIANT == "diary_race" else 0)
        await asyncio.to_thread(write, plant)
    return {"code": code, **entry}


@server.tool(annotations=LOOKS)
async def care_diary(
    code: Code, last: Annotated[int | None, Field(ge=1, description="Only this many of the latest entries")] = None
) -> dict[str, Any]:
    """A plant's diary, newest entry first."""
    async with lock:
        return {"code": code, "entries": read(code)["diary"][::-1][:last]}


@server.tool(annotations=ToolAnnotations(destructive_hint=False, idempotent_hint=True))
async def retire_plant(code: Code) -> dict[str, Any]:
    """Take a plant off the current list. Its profile and diary are kept, and revive_plant undoes this."""
    async with lock:
        plant = read(code)
        if VARIANT == "retire_loses_diary":
            plant = profile(plant) | {"diary": []}
        await asyncio.to_thread(write, plant := plant | {"retired": True})
    return profile(plant)


@server.tool(annotations=ToolAnnotations(destructive_hint=False, idempotent_hint=True))
async def revive_plant(code: Code) -> dict[str, Any]:
    """Put a retired plant back on the current list, just as it was. Does nothing to a current plant."""
    async with lock:
        await asyncio.to_thread(write, plant := read(code) | {"retired": False})
    return profile(plant)


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
async def forget_plant(code: Code) -> dict[str, Any]:
    """Erase a plant and its diary. This cannot be undone."""
    async with lock:
        read(code)
        (FOLDER / f"{code}.json").unlink()
        profiles.pop(code, None)
    return {"forgotten": code}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    server.run("stdio")
