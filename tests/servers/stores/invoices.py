"""Invoicing for freelancers, backed by SQLite. All amounts are integer cents."""

import os
import sqlite3
import threading
from contextlib import contextmanager
from datetime import date
from typing import Annotated, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

VARIANT = os.environ.get("VARIANT")
REUSE = VARIANT == "orphan_lines_inherited"

db = sqlite3.connect(os.environ.get("INVOICES_DB", "invoices.sqlite3"), check_same_thread=False)
db.row_factory = sqlite3.Row
db.executescript(f"""
PRAGMA foreign_keys = {"OFF" if REUSE else "ON"};
CREATE TABLE IF NOT EXISTS clients (
    client_id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, address TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS invoices (
    invoice_id INTEGER PRIMARY KEY {"" if REUSE else "AUTOINCREMENT"},
    client_id INTEGER NOT NULL REFERENCES clients, issue_date TEXT NOT NULL, memo TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'draft', total_cents INTEGER NOT NULL DEFAULT 0);
CREATE TABLE IF NOT EXISTS lines (
    line_id INTEGER PRIMARY KEY AUTOINCREMENT, invoice_id INTEGER NOT NULL REFERENCES invoices ON DELETE CASCADE,
    description TEXT NOT NULL, quantity INTEGER NOT NULL, unit_price_cents INTEGER NOT NULL);
""")
lock = threading.Lock()
mcp = MCPServer("freelance-invoices", version="1.6.0")

Status = Literal["draft", "sent", "paid"]
ClientId = Annotated[int, Field(ge=1, le=2**31, description="Identifier of the client.")]
InvoiceId = Annotated[int, Field(ge=1, le=2**31, description="Identifier of the invoice.")]
READ_ONLY = ToolAnnotations(read_only_hint=True)
ADDITIVE = ToolAnnotations(destructive_hint=False)
DESTRUCTIVE = ToolAnnotations(destructive_hint=True)


class Client(BaseModel):
    client_id: int
    name: str
    address: str


class ClientList(BaseModel):
    clients: list[Client]


class Line(BaseModel):
    line_id: int
    description: str
    quantity: int
    unit_price_cents: int
    amount_cents: int


class InvoiceHeader(BaseModel):
    invoice_id: int
    client_id: int
    client_name: str
    issue_date: str
    memo: str
    status: Status
    total_cents: int = Field(description="Sum of amount_cents over the lines.")


class Invoice(InvoiceHeader):
    lines: list[Line]


class InvoiceList(BaseModel):
    invoices: list[InvoiceHeader]
    count: int


class Deleted(BaseModel):
    deleted_invoice_id: int


HEADERS = "SELECT i.*, c.name AS client_name FROM invoices i JOIN clients c USING (client_id)"


@contextmanager
def transaction():
    with lock, db:
        yield


def fetch_client(client_id: int) -> Client:
    row = db.execute("SELECT * FROM clients WHERE client_id = ?", (client_id,)).fetchone()
    if row is None:
        raise ToolError(f"Client {client_id} does not exist.")
    return Client(**row)


def fetch_invoice(invoice_id: int) -> Invoice:
    row = db.execute(f"{HEADERS} WHERE invoice_id = ?", (invoice_id,)).fetchone()
    if row is None:
        raise ToolError(f"Invoice {invoice_id} does not exist.")
    lines = db.execute(
        "SELECT *, quantity * unit_price_cents AS amount_cents FROM lines WHERE invoice_id = ? ORDER BY line_id",
        (invoice_id,),
    )
    return Invoice(**row, lines=[Line(**line) for line in lines])


def require_draft(invoice_id: int) -> None:
    status = fetch_invoice(invoice_id).status
    if status != "draft":
        raise ToolError(f"Invoice {invoice_id} is {status}; only drafts can be changed or deleted.")


def retotal(invoice_id: int) -> None:
    total = sum(line.amount_cents for line in fetch_invoice(invoice_id).lines)
    db.execute("UPDATE invoices SET total_cents = ? WHERE invoice_id = ?", (total, invoice_id))


@mcp.tool(annotations=ADDITIVE)
def create_client(
    name: Annotated[str, Field(min_length=1, max_length=200, description="Client's name. Need not be unique.")],
    address: Annotated[str, Field(max_length=500, description="Billing address.")] = "",
) -> Client:
    """Register a client to bill."""
    with transaction():
        return fetch_client(db.execute("INSERT INTO clients (name, address) VALUES (?, ?)", (name, address)).lastrowid)


@mcp.tool(annotations=ToolAnnotations(idempotent_hint=True))
def update_client(
    client_id: ClientId,
    name: Annotated[str | None, Field(min_length=1, max_length=200, description="New name; omit to keep.")] = None,
    address: Annotated[str | None, Field(max_length=500, description="New billing address; omit to keep.")] = None,
) -> Client:
    """Change a client's details. Existing invoices show the new name."""
    with transaction():
        fetch_client(client_id)
        where = "client_id = client_id" if VARIANT == "update_hits_all_rows" else "client_id = :client_id"
        db.execute(
            f"UPDATE clients SET name = coalesce(:name, name), address = coalesce(:address, address) WHERE {where}",
            {"name": name, "address": address, "client_id": client_id},
        )
        return fetch_client(client_id)


@mcp.tool(annotations=READ_ONLY)
def list_clients() -> ClientList:
    """List every client in order of creation."""
    with transaction():
        return ClientList(clients=[Client(**row) for row in db.execute("SELECT * FROM clients ORDER BY client_id")])


@mcp.tool(annotations=ADDITIVE)
def create_invoice(
    client_id: ClientId,
    issue_date: Annotated[date, Field(description="Date of issue, YYYY-MM-DD.")],
    memo: Annotated[str, Field(max_length=1000, description="Note printed on the invoice.")] = "",
) -> Invoice:
    """Start an empty draft invoice for a client."""
    with transaction():
        fetch_client(client_id)
        return fetch_invoice(
            db.execute(
                "INSERT INTO invoices (client_id, issue_date, memo) VALUES (?, ?, ?)",
                (client_id, issue_date.isoformat(), memo),
            ).lastrowid
        )


@mcp.tool(annotations=READ_ONLY)
def get_invoice(invoice_id: InvoiceId) -> Invoice:
    """Return an invoice with its lines."""
    with transaction():
        return fetch_invoice(invoice_id)


@mcp.tool(annotations=READ_ONLY)
def list_invoices(
    client_id: Annotated[int | None, Field(ge=1, le=2**31, description="Only this client's invoices.")] = None,
    status: Annotated[Status | None, Field(description="Only invoices with this status.")] = None,
    issued_from: Annotated[date | None, Field(description="Earliest issue date, inclusive.")] = None,
    issued_to: Annotated[date | None, Field(description="Latest issue date, inclusive.")] = None,
) -> InvoiceList:
    """List invoices without their lines, latest issue date first. All the given filters must match."""
    filters = {
        "client_id = ?": client_id,
        "status = ?": status,
        "issue_date >= ?": issued_from and issued_from.isoformat(),
        "issue_date < ?" if VARIANT == "end_date_exclusive" else "issue_date <= ?": issued_to and issued_to.isoformat(),
    }
    given = {clause: value for clause, value in filters.items() if value is not None}
    with transaction():
        rows = db.execute(
            f"{HEADERS} WHERE {' AND '.join(given) or 1} ORDER BY issue_date DESC, invoice_id DESC",
            list(given.values()),
        ).fetchall()
    return InvoiceList(invoices=[InvoiceHeader(**row) for row in rows], count=len(rows))


@mcp.tool(annotations=ADDITIVE)
def add_line_item(
    invoice_id: InvoiceId,
    description: Annotated[str, Field(min_length=1, max_length=500, description="The work being billed.")],
    unit_price_cents: Annotated[int, Field(ge=0, le=10**8, description="Price of one unit, in cents.")],
    quantity: Annotated[int, Field(ge=1, le=10_000, description="Number of units.")] = 1,
) -> Invoice:
    """Add a line to a draft invoice and return the updated invoice."""
    with transaction():
        require_draft(invoice_id)
        db.execute(
            "INSERT INTO lines (invoice_id, description, quantity, unit_price_cents) VALUES (?, ?, ?, ?)",
            (invoice_id, description, quantity, unit_price_cents),
        )
        retotal(invoice_id)
        return fetch_invoice(invoice_id)


@mcp.tool(annotations=DESTRUCTIVE)
def remove_line_item(
    invoice_id: InvoiceId,
    line_id: Annotated[int, Field(ge=1, le=2**31, description="Identifier of a line on that invoice.")],
) -> Invoice:
    """Remove a line from a draft invoice and return the updated invoice."""
    with transaction():
        require_draft(invoice_id)
        if not db.execute("DELETE FROM lines WHERE invoice_id = ? AND line_id = ?", (invoice_id, line_id)).rowcount:
            raise ToolError(f"Invoice {invoice_id} has no line {line_id}.")
        if VARIANT != "total_not_recomputed":
            retotal(invoice_id)
        return fetch_invoice(invoice_id)


@mcp.tool(annotations=ToolAnnotations(idempotent_hint=True))
def set_invoice_status(
    invoice_id: InvoiceId, status: Annotated[Status, Field(description="The new status.")]
) -> Invoice:
    """Set an invoice's status. A paid invoice is final and cannot be moved to another status."""
    with transaction():
        if fetch_invoice(invoice_id).status == "paid" and status != "paid":
            raise ToolError(f"Invoice {invoice_id} is paid, which is final.")
        db.execute("UPDATE invoices SET status = ? WHERE invoice_id = ?", (status, invoice_id))
        return fetch_invoice(invoice_id)


@mcp.tool(annotations=DESTRUCTIVE)
def delete_invoice(invoice_id: InvoiceId) -> Deleted:
    """Delete a draft invoice together with its lines."""
    with transaction():
        require_draft(invoice_id)
        db.execute("DELETE FROM invoices WHERE invoice_id = ?", (invoice_id,))
        return Deleted(deleted_invoice_id=invoice_id)


if __name__ == "__main__":
    mcp.run()
