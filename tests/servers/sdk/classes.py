"""Classes and their pupils. VARIANT switches on one bug.

overbooks   Checks for a free seat, waits, and then takes it
miscounts   Reads the count of classes, waits, and then writes it
by-prefix   Cancelling a class also drops the pupils of each class whose code begins alike
"""

import asyncio
import os

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError

VARIANT = os.environ.get("VARIANT")
server = FastMCP("classes")
classes, pupils, counts = {}, [], {"classes": 0}


def find(code):
    if code not in classes:
        raise ToolError("There is no class with that code.")
    return classes[code]


async def stall(variant):
    if variant == VARIANT:
        await asyncio.sleep(0.02)


@server.tool
async def open_class(code: str, subject: str, seats: int) -> dict:
    """Open a class under a code of your choice."""
    if code in classes or not code.strip():
        raise ToolError("That code is empty or taken.")
    opened = classes[code] = {"code": code, "subject": subject, "seats": seats}
    count = counts["classes"]
    await stall("miscounts")
    counts["classes"] = count + 1
    return opened


@server.tool
async def get_class(code: str) -> dict:
    """Show a class."""
    return find(code)


@server.tool
async def cancel_class(code: str) -> dict:
    """Cancel a class."""
    find(code)
    del classes[code]
    counts["classes"] -= 1
    is_gone = (lambda it: it.startswith(code)) if VARIANT == "by-prefix" else (lambda it: it == code)
    pupils[:] = [it for it in pupils if not is_gone(it["code"])]
    return {"cancelled": True}


@server.tool
async def enrol(code: str, pupil: str) -> dict:
    """Give a pupil a seat in a class."""
    if sum(it["code"] == code for it in pupils) >= find(code)["seats"]:
        raise ToolError("The class is full.")
    await stall("overbooks")
    pupils.append({"code": code, "pupil": pupil})
    return {"enrolled": True}


@server.tool
async def list_pupils(code: str) -> list[dict]:
    """List the pupils of a class."""
    find(code)
    return [{"pupil": it["pupil"]} for it in pupils if it["code"] == code]


@server.tool
async def get_totals() -> dict:
    """Count the classes."""
    return counts


server.run(show_banner=False)
