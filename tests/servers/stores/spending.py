"""Household spending by category, in one JSON file.   python spending.py FILE
VARIANT switches on one bug. Answers are plain text."""

import fcntl
import json
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field, StringConstraints

VARIANT = os.environ.get("VARIANT")
FILE = Path(sys.argv[1] if len(sys.argv) > 1 else "spending.json")
app = MCPServer("pennywise", version="1.0.4")
reader = app.tool(structured_output=False, annotations=ToolAnnotations(read_only_hint=True))
writer = app.tool(structured_output=False)

Json = dict[str, Any]
Category = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=60, pattern=r"^[^\r\n]*$"),
    Field(description="Category name; one line, trimmed, case-sensitive"),
]
Payee = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=120, pattern=r"^[^\r\n]*$"),
    Field(description="Who was paid; one line, trimmed"),
]
Amount = Annotated[float, Field(ge=0.01, le=1_000_000, description="Euros, such as 12.50; rounded to the nearest cent")]
ExpenseId = Annotated[str, Field(min_length=1, max_length=64, description="The UUID given by expense_add")]


@contextmanager
def ledger(save: bool = False) -> Iterator[Json]:
    with open(f"{FILE}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        data = json.loads(FILE.read_text()) if FILE.exists() else {"categories": ["General"], "expenses": {}}
        yield data
        if save:
            draft = Path(f"{FILE}.new")
            draft.write_text(json.dumps(data, indent=1))
            draft.replace(FILE)


def money(amount: float) -> str:
    cents = int(amount * 100) if VARIANT == "cent_lost" else round(amount * 100)
    return f"{cents // 100}.{cents % 100:02}"


def total(expenses: list[Json]) -> str:
    cents = sum(int(e["amount"].replace(".", "")) for e in expenses)
    return f"{cents // 100}.{cents % 100:02}"


def known(data: Json, category: str) -> str:
    if category not in data["categories"]:
        raise ToolError(f"unknown category '{category}' (see category_ls)")
    return category


def entry(data: Json, expense_id: str) -> Json:
    if expense_id not in data["expenses"]:
        raise ToolError(f"no such expense: {expense_id}")
    return data["expenses"][expense_id]


def within(data: Json, category: str | None) -> list[Json]:
    return [e for e in data["expenses"].values() if category in (None, e["category"])]


def card(expense: Json) -> str:
    return "\n".join(f"{key + ':':<10}{value}" for key, value in expense.items())


@writer
def category_add(name: Category) -> str:
    """Add a spending category. Names are unique. A new ledger starts with the category General."""
    with ledger(save=True) as data:
        if name in data["categories"]:
            raise ToolError(f"category '{name}' exists already")
        data["categories"].append(name)
    return f"OK, added category '{name}'"


@reader
def category_ls() -> str:
    """List the categories, each with the number of its expenses and their sum."""
    with ledger() as data:
        rows = [f"{len(within(data, name)):>8}  {total(within(data, name)):>12}  {name}" for name in data["categories"]]
    return "\n".join([f"EXPENSES  {'SUM':>12}  NAME", *rows])


@writer
def category_rename(name: Category, new_name: Category) -> str:
    """Give a category a name that is not in use yet. Its expenses stay in it."""
    with ledger(save=True) as data:
        known(data, name)
        if new_name != name and new_name in data["categories"]:
            raise ToolError(f"category '{new_name}' exists already")
        data["categories"][data["categories"].index(name)] = new_name
        if VARIANT != "rename_orphans":
            for expense in within(data, name):
                expense["category"] = new_name
    return f"OK, '{name}' is now '{new_name}'"


@writer
def category_rm(name: Category) -> str:
    """Remove a category. Only one without expenses can be removed."""
    with ledger(save=True) as data:
        if within(data, known(data, name)):
            raise ToolError(f"category '{name}' still has expenses")
        data["categories"].remove(name)
    return f"OK, removed category '{name}'"


@writer
def expense_add(
    payee: Payee,
    amount: Amount,
    category: Category,
    day: Annotated[date | None, Field(description="When it was paid; today if left out")] = None,
) -> str:
    """Record an expense in an existing category."""
    with ledger(save=True) as data:
        expense = {
            "id": str(uuid.uuid4()),
            "day": (day or date.today()).isoformat(),
            "amount": money(amount),
            "category": known(data, category),
            "payee": payee,
        }
        data["expenses"][expense["id"]] = expense
    return f"OK, recorded expense {expense['id']}"


@reader
def expense_show(id: ExpenseId) -> str:
    """Show one expense."""
    with ledger() as data:
        return card(entry(data, id))


@reader
def expense_ls(
    category: Category | None = None,
    since: Annotated[date | None, Field(description="First day to include")] = None,
    until: Annotated[date | None, Field(description="Last day to include")] = None,
    sort: Annotated[Literal["day", "amount"], Field(description="day: oldest first; amount: smallest first")] = "day",
) -> str:
    """List the expenses that pass all given filters, with their sum."""
    first, last = (since or date.min).isoformat(), (until or date.max).isoformat()
    with ledger() as data:
        found = within(data, category and known(data, category))
    found = [
        e
        for e in found
        if first <= e["day"] and (e["day"] < last if VARIANT == "until_exclusive" else e["day"] <= last)
    ]
    found.sort(key=lambda e: float(e["amount"]) if sort == "amount" and VARIANT != "amount_sorted_as_text" else e[sort])
    rows = [f"{e['id']}  {e['day']}  {e['amount']:>10}  {e['category']:<16}  {e['payee']}" for e in found]
    head = f"{'ID':<36}  {'DAY':<10}  {'AMOUNT':>10}  {'CATEGORY':<16}  PAYEE"
    return "\n".join([head, *rows, f"{len(found)} expense(s), sum {total(found)}"])


@writer
def expense_edit(
    id: ExpenseId,
    payee: Payee | None = None,
    amount: Amount | None = None,
    category: Category | None = None,
    day: date | None = None,
) -> str:
    """Correct an expense. Only the values that are given change."""
    with ledger(save=True) as data:
        expense = entry(data, id)
        changes = {
            "payee": payee,
            "amount": amount and money(amount),
            "category": category and known(data, category),
            "day": day and day.isoformat(),
        }
        expense.update({key: value for key, value in changes.items() if value is not None})
    return f"OK, updated\n{card(expense)}"


@writer
def expense_rm(id: ExpenseId) -> str:
    """Remove an expense."""
    with ledger(save=True) as data:
        entry(data, id)
        del data["expenses"][id]
    return f"OK, removed expense {id}"


if __name__ == "__main__":
    FILE.parent.mkdir(parents=True, exist_ok=True)
    app.run("stdio")
