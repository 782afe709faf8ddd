"""A wine cellar in SQLite ($CELLAR_DB)."""

import os
import sqlite3
import threading
from contextlib import contextmanager
from typing import Annotated, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

VARIANT = os.environ.get("VARIANT")
mcp = MCPServer("cellar", version="1.3.0")
READ = ToolAnnotations(read_only_hint=True)
ADD = ToolAnnotations(destructive_hint=False)

lock = threading.Lock()
db = sqlite3.connect(os.environ.get("CELLAR_DB", "cellar.db"), check_same_thread=False)
db.row_factory = sqlite3.Row
db.executescript("""
PRAGMA foreign_keys = ON;
CREATE TABLE IF NOT EXISTS racks (label TEXT PRIMARY KEY, capacity INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS wines (wine_id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, producer TEXT,
    vintage INTEGER, colour TEXT);
CREATE TABLE IF NOT EXISTS stock (wine_id INTEGER REFERENCES wines ON DELETE CASCADE, rack TEXT, bottles INTEGER,
    PRIMARY KEY (wine_id, rack));
CREATE TABLE IF NOT EXISTS tastings (tasting_id INTEGER PRIMARY KEY AUTOINCREMENT,
    wine_id INTEGER REFERENCES wines ON DELETE CASCADE, score INTEGER, note TEXT);
""")

Colour = Literal["red", "white", "rose", "sparkling"]
WineId = Annotated[int, Field(ge=1, le=2**53 - 1, description="The wine's id, from add_wine or find_wines")]
Label = Annotated[str, Field(min_length=1, max_length=40, description="Label of an existing rack, from list_racks")]
Bottles = Annotated[int, Field(ge=1, le=1000, description="Number of bottles")]


class Rack(BaseModel):
    label: str
    capacity: int
    used: int


class Racks(BaseModel):
    racks: list[Rack]


class Holding(BaseModel):
    rack: str
    bottles: int


class Tasting(BaseModel):
    tasting_id: int
    score: int
    note: str


class Wine(BaseModel):
    wine_id: int
    name: str
    producer: str
    vintage: int | None
    colour: Colour
    bottles: int = Field(description="Bottles of this wine over all racks")


class WineDetail(Wine):
    holdings: list[Holding]
    tastings: list[Tasting]


class Wines(BaseModel):
    count: int
    wines: list[Wine]


class Removed(BaseModel):
    removed_wine_id: int


@contextmanager
def transaction():
    with lock:
        db.execute("SAVEPOINT call")
        try:
            yield
        except BaseException:
            db.execute("ROLLBACK TO call")
            raise
        finally:
            db.execute("RELEASE call")


def rack_of(label):
    row = db.execute(
        "SELECT *, (SELECT COALESCE(SUM(bottles), 0) FROM stock WHERE rack = label) AS used FROM racks WHERE label = ?",
        (label,),
    ).fetchone()
    if row is None:
        raise ToolError(f"no rack labelled {label!r}")
    return Rack(**row)


def detail(wine_id):
    row = db.execute("SELECT * FROM wines WHERE wine_id = ?", (wine_id,)).fetchone()
    if row is None:
        raise ToolError(f"no wine with id {wine_id}")
    holdings = [
        Holding(**r)
        for r in db.execute(
            "SELECT rack, bottles FROM stock WHERE wine_id = ? AND bottles > 0 ORDER BY rack", (wine_id,)
        )
    ]
    tastings = [
        Tasting(**r)
        for r in db.execute(
            "SELECT tasting_id, score, note FROM tastings WHERE wine_id = ? ORDER BY tasting_id", (wine_id,)
        )
    ]
    return WineDetail(**row, bottles=sum(h.bottles for h in holdings), holdings=holdings, tastings=tastings)


def put(wine_id, label, bottles):
    rack = rack_of(label)
    if rack.used + bottles > rack.capacity:
        raise ToolError(f"rack {label!r} has no room for {bottles} more")
    db.execute(
        "INSERT INTO stock VALUES (?, ?, ?) ON CONFLICT (wine_id, rack) DO UPDATE SET bottles = bottles +"
        " excluded.bottles",
        (wine_id, label, bottles),
    )


def take(wine_id, label, bottles):
    rack_of(label)
    if not db.execute(
        "UPDATE stock SET bottles = bottles - ? WHERE wine_id = ? AND rack = ? AND bottles >= ?",
        (bottles, wine_id, label, bottles),
    ).rowcount:
        raise ToolError(f"rack {label!r} holds fewer than {bottles} bottles of wine {wine_id}")


@mcp.tool(annotations=ADD)
def add_rack(
    label: Annotated[str, Field(min_length=1, max_length=40, description="Unique label, case-sensitive")],
    capacity: Annotated[int, Field(ge=1, le=10000, description="How many bottles the rack holds")] = 48,
) -> Rack:
    """Add an empty rack. Fails if the label is already taken."""
    verb = "INSERT OR REPLACE" if VARIANT == "rack_replaced" else "INSERT"
    with transaction():
        try:
            db.execute(f"{verb} INTO racks VALUES (?, ?)", (label, capacity))
        except sqlite3.IntegrityError:
            raise ToolError(f"rack {label!r} already exists") from None
        return rack_of(label)


@mcp.tool(annotations=READ)
def list_racks() -> Racks:
    """All racks by label, with their capacity and the number of bottles in them."""
    with lock:
        return Racks(
            racks=[rack_of(r["label"]) for r in db.execute("SELECT label FROM racks ORDER BY label").fetchall()]
        )


@mcp.tool(annotations=ADD)
def add_wine(
    name: Annotated[str, Field(min_length=1, max_length=200, description="Name on the label")],
    colour: Annotated[Colour, Field(description="Style of the wine")],
    producer: Annotated[str, Field(max_length=200, description="Who made it")] = "",
    vintage: Annotated[int | None, Field(ge=1800, le=2100, description="Harvest year; omit for non-vintage")] = None,
) -> WineDetail:
    """Catalogue a wine. It has no bottles until store_bottles is called."""
    with transaction():
        return detail(
            db.execute("INSERT INTO wines VALUES (NULL, ?, ?, ?, ?)", (name, producer, vintage, colour)).lastrowid
        )


@mcp.tool(annotations=READ)
def get_wine(wine_id: WineId) -> WineDetail:
    """One wine, with where its bottles lie and its tastings."""
    with lock:
        return detail(wine_id)


@mcp.tool(annotations=READ)
def find_wines(
    text: Annotated[str, Field(description="Literal text in the name or producer, in any case")] = "",
    colour: Annotated[Colour | None, Field(description="Only wines of this style")] = None,
) -> Wines:
    """Wines that match all the given filters (every wine if none), oldest entry first."""
    join = "LEFT JOIN tastings t ON t.wine_id = w.wine_id" if VARIANT == "join_multiplies" else ""
    with lock:
        rows = db.execute(
            f"SELECT w.*, COALESCE(SUM(s.bottles), 0) AS bottles FROM wines w"
            f" LEFT JOIN stock s ON s.wine_id = w.wine_id {join}"
            " WHERE ? IS NULL OR colour = ? GROUP BY w.wine_id ORDER BY w.wine_id",
            (colour, colour),
        ).fetchall()
    wines = [Wine(**r) for r in rows if any(text.casefold() in r[c].casefold() for c in ("name", "producer"))]
    return Wines(count=len(wines), wines=wines)


@mcp.tool(annotations=ToolAnnotations(idempotent_hint=True))
def amend_wine(
    wine_id: WineId,
    name: Annotated[str | None, Field(min_length=1, max_length=200, description="New name")] = None,
    colour: Annotated[Colour | None, Field(description="New style")] = None,
    producer: Annotated[str | None, Field(max_length=200, description="New producer")] = None,
    vintage: Annotated[int | None, Field(ge=1800, le=2100, description="New harvest year")] = None,
) -> WineDetail:
    """Correct one wine's details. Fields that are omitted or null are kept."""
    with transaction():
        old = detail(wine_id)
        column, key = ("producer", old.producer) if VARIANT == "amend_hits_producer" else ("wine_id", wine_id)
        db.execute(
            "UPDATE wines SET name = COALESCE(?, name), colour = COALESCE(?, colour), producer = COALESCE(?, producer),"
            f" vintage = COALESCE(?, vintage) WHERE {column} = ?",
            (name, colour, producer, vintage, key),
        )
        return detail(wine_id)


@mcp.tool(annotations=ToolAnnotations(destructive_hint=True))
def remove_wine(wine_id: WineId) -> Removed:
    """Remove a wine with its bottles and tastings."""
    with transaction():
        detail(wine_id)
        db.execute("DELETE FROM wines WHERE wine_id = ?", (wine_id,))
        return Removed(removed_wine_id=wine_id)


@mcp.tool(annotations=ADD)
def store_bottles(wine_id: WineId, rack: Label, bottles: Bottles) -> WineDetail:
    """Lay down more bottles of a wine in a rack. Fails if the rack lacks room."""
    with transaction():
        detail(wine_id)
        put(wine_id, rack, bottles)
        return detail(wine_id)


@mcp.tool()
def move_bottles(
    wine_id: WineId,
    from_rack: Annotated[str, Field(min_length=1, max_length=40, description="Label of the rack the bottles are in")],
    to_rack: Annotated[str, Field(min_length=1, max_length=40, description="Label of the rack they go to")],
    bottles: Bottles,
) -> WineDetail:
    """Move bottles between racks. The wine's total does not change."""
    with transaction():
        detail(wine_id)
        take(wine_id, from_rack, bottles)
        if VARIANT != "move_half_done":
            put(wine_id, to_rack, bottles)
            return detail(wine_id)
    return store_bottles(wine_id, to_rack, bottles)


@mcp.tool()
def drink_bottles(wine_id: WineId, rack: Label, bottles: Bottles = 1) -> WineDetail:
    """Take bottles out of a rack for good. Fails if there are too few."""
    with transaction():
        detail(wine_id)
        take(wine_id, rack, bottles)
        return detail(wine_id)


@mcp.tool(annotations=ADD)
def record_tasting(
    wine_id: WineId,
    score: Annotated[int, Field(ge=0, le=100, description="Score out of 100")],
    note: Annotated[str, Field(max_length=4000, description="Tasting note")] = "",
) -> Tasting:
    """Add a tasting note to a wine. Stock is not affected."""
    with transaction():
        detail(wine_id)
        tasting_id = db.execute("INSERT INTO tastings VALUES (NULL, ?, ?, ?)", (wine_id, score, note)).lastrowid
        return Tasting(tasting_id=tasting_id, score=score, note=note)


if __name__ == "__main__":
    mcp.run("stdio")
