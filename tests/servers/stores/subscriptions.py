"""Plans, subscriptions and renewals in SQLite. Nothing is charged; this only keeps the books."""

import os
import sqlite3
from datetime import date, timedelta
from typing import Annotated, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

VARIANT = os.getenv("VARIANT", "")

# Tools are coroutines that never await, so each has the connection to itself.
db = sqlite3.connect(os.getenv("SUBSCRIPTIONS_DB", "subscriptions.db"))
db.row_factory = sqlite3.Row
db.executescript("""
CREATE TABLE IF NOT EXISTS plans (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, cents INTEGER NOT NULL,
        period_days INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS subscriptions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, plan_id INTEGER NOT NULL REFERENCES plans(id), customer TEXT NOT NULL,
    memo TEXT NOT NULL, status TEXT NOT NULL DEFAULT 'active', renews_on TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS renewals (
    id INTEGER PRIMARY KEY AUTOINCREMENT, subscription_id INTEGER NOT NULL REFERENCES subscriptions(id),
    cents INTEGER NOT NULL, paid_until TEXT NOT NULL);
""")
if VARIANT != "foreign_keys_off":
    db.execute("PRAGMA foreign_keys = ON")

mcp = MCPServer("subscriptions", version="3.1.0")
READ = ToolAnnotations(read_only_hint=True)
ADD = ToolAnnotations(destructive_hint=False)
SET = ToolAnnotations(idempotent_hint=True)

Status = Literal["active", "cancelled"]
PlanId = Annotated[int, Field(ge=1, le=2**53 - 1, description="Plan id.")]
SubscriptionId = Annotated[int, Field(ge=1, le=2**53 - 1, description="Subscription id.")]


class Plan(BaseModel):
    id: int
    name: str
    price: float
    period_days: int


class Subscription(BaseModel):
    id: int
    plan_id: int
    customer: str
    memo: str
    status: Status
    renews_on: date
    renewal_count: int


class Renewal(BaseModel):
    id: int
    subscription_id: int
    amount: float
    paid_until: date


class Plans(BaseModel):
    items: list[Plan]


class Subscriptions(BaseModel):
    items: list[Subscription]
    count: int


class Renewals(BaseModel):
    items: list[Renewal]
    total_amount: float


class Deleted(BaseModel):
    deleted_id: int


SELECT = (
    "SELECT s.*, (SELECT count(*) FROM renewals WHERE subscription_id = s.id) AS renewal_count FROM subscriptions s"
)


def load_plan(plan_id: int) -> sqlite3.Row:
    row = db.execute("SELECT * FROM plans WHERE id = ?", (plan_id,)).fetchone()
    if row is None:
        raise ToolError(f"NOT_FOUND: plan {plan_id}")
    return row


def load_subscription(subscription_id: int) -> Subscription:
    row = db.execute(f"{SELECT} WHERE s.id = ?", (subscription_id,)).fetchone()
    if row is None:
        raise ToolError(f"NOT_FOUND: subscription {subscription_id}")
    return Subscription(**row)


def as_plan(row: sqlite3.Row) -> Plan:
    return Plan(**row, price=row["cents"] / 100)


@mcp.tool(annotations=ADD)
async def plan_create(
    name: Annotated[str, Field(min_length=1, max_length=100, description="Plan name; unique, and case matters.")],
    price: Annotated[
        float, Field(ge=0, le=1_000_000, description="Price per period, such as 12.50; rounded to the nearest cent.")
    ],
    period_days: Annotated[int, Field(ge=1, le=3660, description="Length of a period in days.")] = 30,
) -> Plan:
    """Create a plan."""
    cents = int(price * 100) if VARIANT == "cents_truncated" else round(price * 100)
    try:
        with db:
            new = db.execute(
                "INSERT INTO plans (name, cents, period_days) VALUES (?, ?, ?)", (name, cents, period_days)
            )
    except sqlite3.IntegrityError:
        raise ToolError("CONFLICT: a plan with that name exists") from None
    return as_plan(load_plan(new.lastrowid))


@mcp.tool(annotations=READ)
async def plan_list() -> Plans:
    """List all plans, cheapest first."""
    return Plans(items=[as_plan(row) for row in db.execute("SELECT * FROM plans ORDER BY cents, id")])


@mcp.tool(annotations=ToolAnnotations(destructive_hint=True))
async def plan_delete(plan_id: PlanId) -> Deleted:
    """Delete a plan. Refused while any subscription, active or cancelled, is on it."""
    load_plan(plan_id)
    try:
        with db:
            db.execute("DELETE FROM plans WHERE id = ?", (plan_id,))
    except sqlite3.IntegrityError:
        raise ToolError(f"CONFLICT: plan {plan_id} has subscriptions") from None
    return Deleted(deleted_id=plan_id)


@mcp.tool(annotations=ADD)
async def subscription_create(
    plan_id: PlanId,
    customer: Annotated[
        str, Field(min_length=1, max_length=200, description="Customer name; one customer may have many subscriptions.")
    ],
    renews_on: Annotated[date, Field(description="Date of the first renewal, YYYY-MM-DD; may be in the past.")],
    memo: Annotated[str, Field(max_length=2000, description="Free text.")] = "",
) -> Subscription:
    """Start an active subscription on a plan."""
    load_plan(plan_id)
    with db:
        new = db.execute(
            "INSERT INTO subscriptions (plan_id, customer, memo, renews_on) VALUES (?, ?, ?, ?)",
            (plan_id, customer, memo, renews_on.isoformat()),
        )
    return load_subscription(new.lastrowid)


@mcp.tool(annotations=READ)
async def subscription_get(subscription_id: SubscriptionId) -> Subscription:
    """Get one subscription."""
    return load_subscription(subscription_id)


@mcp.tool(annotations=READ)
async def subscription_list(
    status: Annotated[Status | None, Field(description="Only this status; both by default.")] = None,
    plan_id: Annotated[int | None, Field(ge=1, le=2**53 - 1, description="Only subscriptions on this plan.")] = None,
    renews_from: Annotated[date | None, Field(description="Only those with renews_on on or after this date.")] = None,
    renews_to: Annotated[date | None, Field(description="Only those with renews_on on or before this date.")] = None,
) -> Subscriptions:
    """List subscriptions in order of id."""
    filters = {
        "s.status = ?": status,
        "s.plan_id = ?": plan_id,
        "s.renews_on >= ?": renews_from and renews_from.isoformat(),
        "s.renews_on < ?" if VARIANT == "end_date_excluded" else "s.renews_on <= ?": renews_to
        and renews_to.isoformat(),
    }
    used = {clause: value for clause, value in filters.items() if value is not None}
    join = "LEFT JOIN renewals r ON r.subscription_id = s.id" if VARIANT == "join_repeats_rows" else ""
    rows = db.execute(f"{SELECT} {join} WHERE {' AND '.join(used) or 1} ORDER BY s.id", list(used.values())).fetchall()
    return Subscriptions(items=[Subscription(**row) for row in rows], count=len(rows))


@mcp.tool(annotations=SET)
async def subscription_update(
    subscription_id: SubscriptionId,
    customer: Annotated[str | None, Field(min_length=1, max_length=200, description="New customer name.")] = None,
    memo: Annotated[str | None, Field(max_length=2000, description="New memo; empty clears it.")] = None,
    plan_id: Annotated[int | None, Field(ge=1, le=2**53 - 1, description="Plan to switch to.")] = None,
) -> Subscription:
    """Change a subscription. Omitted or null fields are kept."""
    load_subscription(subscription_id)
    if plan_id is not None:
        load_plan(plan_id)
    with db:
        db.execute(
            "UPDATE subscriptions SET customer = coalesce(?, customer), memo = coalesce(?, memo),"
            " plan_id = coalesce(?, plan_id) WHERE id = ?",
            (customer, memo, plan_id, subscription_id),
        )
    return load_subscription(subscription_id)


@mcp.tool()
async def subscription_renew(subscription_id: SubscriptionId) -> Renewal:
    """Record one renewal at the plan's price and move renews_on forward one period. Refused if cancelled."""
    subscription = load_subscription(subscription_id)
    if subscription.status != "active":
        raise ToolError(f"CONFLICT: subscription {subscription_id} is cancelled")
    plan = load_plan(subscription.plan_id)
    try:
        until = subscription.renews_on + timedelta(days=plan["period_days"])
    except OverflowError:
        raise ToolError("INVALID: the next renewal would be after the year 9999") from None
    with db:
        db.execute("UPDATE subscriptions SET renews_on = ? WHERE id = ?", (until.isoformat(), subscription_id))
        new = db.execute(
            "INSERT INTO renewals (subscription_id, cents, paid_until) VALUES (?, ?, ?)",
            (subscription_id, plan["cents"], until.isoformat()),
        )
    return Renewal(id=new.lastrowid, subscription_id=subscription_id, amount=plan["cents"] / 100, paid_until=until)


@mcp.tool(annotations=SET)
async def subscription_cancel(subscription_id: SubscriptionId) -> Subscription:
    """Set a subscription's status to cancelled. It stays on record; cancelling again changes nothing."""
    with db:
        db.execute("UPDATE subscriptions SET status = 'cancelled' WHERE id = ?", (subscription_id,))
    return load_subscription(subscription_id)


@mcp.tool(annotations=READ)
async def renewal_list(subscription_id: SubscriptionId) -> Renewals:
    """List a subscription's renewals, newest first, with the sum of their amounts."""
    load_subscription(subscription_id)
    rows = db.execute(
        "SELECT * FROM renewals WHERE subscription_id = ? ORDER BY id DESC", (subscription_id,)
    ).fetchall()
    return Renewals(
        items=[Renewal(**row, amount=row["cents"] / 100) for row in rows],
        total_amount=sum(row["cents"] for row in rows) / 100,
    )


if __name__ == "__main__":
    mcp.run("stdio")
