"""Service records for a household's vehicles, on SQLite (garage.sqlite in the current folder).
VARIANT switches on one bug."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import Annotated, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field, StringConstraints

VARIANT = os.environ.get("VARIANT")
db = sqlite3.connect("garage.sqlite", timeout=20, check_same_thread=False)
db.row_factory = sqlite3.Row
db.executescript("""
CREATE TABLE IF NOT EXISTS vehicles (
  plate TEXT PRIMARY KEY, model TEXT NOT NULL, fuel TEXT NOT NULL, odometer_km INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS jobs (
  number INTEGER PRIMARY KEY AUTOINCREMENT, plate TEXT NOT NULL, work TEXT NOT NULL,
  workshop TEXT NOT NULL, due TEXT, state TEXT NOT NULL DEFAULT 'planned');
""")
lock = threading.Lock()
mcp = MCPServer("garage-log", version="0.9.1")
READS = ToolAnnotations(read_only_hint=True)

Fuel = Literal["petrol", "diesel", "electric", "hybrid"]
State = Literal["planned", "done"]
Plate = Annotated[
    str,
    Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9-]{0,15}$", description="Number plate, such as AB-123-C; kept in upper case"),
]
JobRef = Annotated[str, Field(pattern=r"^JOB-[0-9]{4,9}$", description="Job reference, such as JOB-0007")]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
Workshop = Annotated[str, Field(max_length=120)]
Km = Annotated[int, Field(ge=0, le=5_000_000)]


class Vehicle(BaseModel):
    plate: str
    model: str
    fuel: Fuel
    odometer_km: int


class Fleet(BaseModel):
    vehicles: list[Vehicle]


class Job(BaseModel):
    ref: str
    plate: str
    work: str
    workshop: str
    due: str | None
    state: State


class JobPage(BaseModel):
    jobs: list[Job]
    page: int
    total_matches: int
    has_more: bool


class Removed(BaseModel):
    removed: str


@contextmanager
def session(commit: bool = False) -> Iterator[None]:
    with lock:
        before = db.total_changes
        try:
            yield
        except BaseException:
            if db.total_changes != before:
                db.rollback()
            raise
        if commit:
            db.commit()


def vehicle(plate: str) -> Vehicle:
    row = db.execute("SELECT * FROM vehicles WHERE plate = ?", (plate.upper(),)).fetchone()
    if row is None:
        raise ToolError(f"No vehicle is registered with plate {plate.upper()}")
    return Vehicle(**row)


def as_job(row: sqlite3.Row) -> Job:
    return Job(ref=f"JOB-{row['number']:04}", **row)


def job(number: int) -> Job:
    row = db.execute("SELECT * FROM jobs WHERE number = ?", (number,)).fetchone()
    if row is None:
        raise ToolError(f"Unknown job JOB-{number:04}")
    return as_job(row)


@mcp.tool()
def register_vehicle(
    plate: Plate,
    model: Annotated[Text, Field(description="Make and model; trimmed")],
    fuel: Fuel = "petrol",
    odometer_km: Km = 0,
) -> Vehicle:
    """Register a vehicle. Fails if the plate is already registered."""
    with session(commit=True):
        if db.execute("SELECT 1 FROM vehicles WHERE plate = ?", (plate.upper(),)).fetchone():
            raise ToolError(f"{plate.upper()} is already registered")
        db.execute("INSERT INTO vehicles VALUES (?, ?, ?, ?)", (plate.upper(), model, fuel, odometer_km))
        return vehicle(plate)


@mcp.tool(annotations=READS)
def fleet_overview() -> Fleet:
    """All registered vehicles, ordered by plate."""
    join = "LEFT JOIN jobs j ON j.plate = v.plate" if VARIANT == "vehicle_once_per_job" else ""
    with session():
        return Fleet(
            vehicles=[Vehicle(**row) for row in db.execute(f"SELECT v.* FROM vehicles v {join} ORDER BY v.plate")]
        )


@mcp.tool(annotations=ToolAnnotations(idempotent_hint=True))
def record_odometer(plate: Plate, odometer_km: Km) -> Vehicle:
    """Store a vehicle's odometer reading. A lower reading is accepted, so that mistakes can be corrected."""
    with session(commit=VARIANT != "odometer_not_committed"):
        db.execute("UPDATE vehicles SET odometer_km = ? WHERE plate = ?", (odometer_km, vehicle(plate).plate))
        return vehicle(plate)


@mcp.tool(annotations=ToolAnnotations(destructive_hint=True))
def deregister_vehicle(plate: Plate) -> Removed:
    """Remove a vehicle and all of its jobs."""
    with session(commit=True):
        plate = vehicle(plate).plate
        db.execute("DELETE FROM jobs WHERE plate = ?", (plate,))
        db.execute("DELETE FROM vehicles WHERE plate = ?", (plate,))
        return Removed(removed=plate)


@mcp.tool()
def schedule_job(
    plate: Plate,
    work: Annotated[Text, Field(description="What is to be done; trimmed")],
    workshop: Workshop = "",
    due: date | None = None,
) -> Job:
    """Plan a maintenance job for a registered vehicle."""
    with session(commit=True):
        made = db.execute(
            "INSERT INTO jobs (plate, work, workshop, due) VALUES (?, ?, ?, ?)",
            (vehicle(plate).plate, work, workshop, due and due.isoformat()),
        )
        return job(made.lastrowid or 0)


@mcp.tool(annotations=READS)
def job_details(ref: JobRef) -> Job:
    """Look up one job."""
    with session():
        return job(int(ref[4:]))


@mcp.tool(annotations=ToolAnnotations(idempotent_hint=True))
def amend_job(
    ref: JobRef,
    work: Text | None = None,
    workshop: Workshop | None = None,
    due: date | None = None,
    state: State | None = None,
) -> Job:
    """Amend one job, or mark it done. Anything left out or null keeps its value."""
    number = int(ref[4:])
    with session(commit=True):
        old = job(number)
        column, key = ("plate", old.plate) if VARIANT == "amend_hits_siblings" else ("number", number)
        db.execute(
            "UPDATE jobs SET work = coalesce(?, work), workshop = coalesce(?, workshop), due = coalesce(?, due),"
            f" state = coalesce(?, state) WHERE {column} = ?",
            (work, workshop, due and due.isoformat(), state, key),
        )
        return job(number)


@mcp.tool(annotations=READS)
def query_jobs(
    plate: Plate | None = None,
    state: State | None = None,
    page: Annotated[int, Field(ge=1, le=100_000, description="The first page is 1")] = 1,
    per_page: Annotated[int, Field(ge=1, le=100)] = 25,
) -> JobPage:
    """Jobs in the order they were scheduled, a page at a time. total_matches counts the jobs that
    pass the filters, on all pages."""
    where = "WHERE (:plate IS NULL OR plate = :plate) AND (:state IS NULL OR state = :state)"
    with session():
        values = {
            "plate": plate and vehicle(plate).plate,
            "state": state,
            "size": per_page,
            "skip": (page - 1) * per_page,
        }
        rows = db.execute(f"SELECT * FROM jobs {where} ORDER BY number LIMIT :size OFFSET :skip", values).fetchall()
        total = db.execute(
            f"SELECT count(*) FROM jobs {'' if VARIANT == 'total_unfiltered' else where}", values
        ).fetchone()[0]
    return JobPage(jobs=[as_job(row) for row in rows], page=page, total_matches=total, has_more=page * per_page < total)


@mcp.tool(annotations=ToolAnnotations(destructive_hint=True))
def scrap_job(ref: JobRef) -> Removed:
    """Remove a job from the records."""
    with session(commit=True):
        gone = job(int(ref[4:]))
        db.execute("DELETE FROM jobs WHERE number = ?", (int(ref[4:]),))
        return Removed(removed=gone.ref)


if __name__ == "__main__":
    mcp.run("stdio")
