"""A stdio server of donors, whose payments are only amounts. VARIANT switches on a bug."""

import os
import threading
import time
from typing import Literal

from signatures import Json, serve

VARIANT = os.environ.get("VARIANT")
Town = Literal["north", "south"]
donors: list[Json] = []
lock = threading.Lock()


def get_donor(id: int) -> Json:
    """Gives a donor."""
    if not 1 <= id <= len(donors):
        raise ValueError(f"There is no donor {id}.")
    return donors[id - 1]


def add_donor(name: str, town: Town = "north") -> Json:
    """Adds a donor."""
    with lock:
        donors.append({"id": len(donors) + 1, "name": name, "town": town, "paid": 0, "tickets": 500})
        return donors[-1]


def pay(id: int, cents: int) -> str:
    """Books a payment."""
    with threading.Lock() if VARIANT == "payments_race" else lock:
        paid = get_donor(id)["paid"]
        time.sleep(0.01)
        get_donor(id)["paid"] = paid + cents
    return "Booked."


def use_tickets(id: int, count: int = 1) -> str:
    """Uses some of a donor's tickets."""
    with lock:
        left = get_donor(id)["tickets"] - count
        if left >= 0 or VARIANT == "taken_before_check":
            get_donor(id)["tickets"] = left
    if left < 0:
        raise ValueError("There are not that many.")
    return "Used."


def list_donors(town: Town | None = None, limit: int = 200, cursor: str = "") -> Json:
    """Lists the donors."""
    if cursor and not (cursor.startswith("p") and cursor[1:].isdecimal()):
        raise ValueError("That is no cursor.")
    wanted = None if cursor and VARIANT == "cursor_drops_filter" else town
    rest = [it for it in donors[int(cursor[1:] or 0) :] if wanted in (None, it["town"])]
    page = rest[:limit]
    return {"donors": page, "next_cursor": f"p{page[-1]['id']}" if page and page != rest else None}


def search_donors(query: str, limit: int = 200) -> list[Json]:
    """Finds the donors whose name holds a text."""
    pool = donors[:limit] if VARIANT == "limit_before_match" else donors
    return [it for it in pool if query in it["name"]][:limit]


serve(add_donor, get_donor, pay, use_tickets, list_donors, search_donors, is_parallel=True)
