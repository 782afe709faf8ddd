"""Projects and the time worked on them, in SQLite ($TIMESHEET_DB). VARIANT switches on one bug."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

VARIANT = os.environ.get("VARIANT")
DATABASE = os.environ.get("TIMESHEET_DB", "timesheet.db")
LOCK = threading.Lock()
SCHEMA = """
CREATE TABLE IF NOT EXISTS projects (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE, client TEXT NOT NULL,
    total_minutes INTEGER NOT NULL DEFAULT 0);
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    day TEXT NOT NULL, minutes INTEGER NOT NULL, task TEXT NOT NULL);
"""
READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
ADDS = ToolAnnotations(destructive_hint=False, open_world_hint=False)
EDITS = ToolAnnotations(idempotent_hint=True, open_world_hint=False)
DELETES = ToolAnnotations(destructive_hint=True, open_world_hint=False)

ProjectId = Annotated[int, Field(strict=True, ge=1, le=2**31, description="Id of a project")]
EntryId = Annotated[int, Field(strict=True, ge=1, le=2**31, description="Id of a time entry")]
Name = Annotated[str, Field(min_length=1, max_length=100, description="Name of the project; unique, and case matters")]
Client = Annotated[str, Field(max_length=100, description="Who the work is for; may be empty")]
Minutes = Annotated[int, Field(strict=True, ge=1, le=1440, description="Minutes worked")]
Task = Annotated[str, Field(max_length=1000, description="What was done; may be empty")]
Day = Annotated[str, Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$", json_schema_extra={"format": "date"})]


# The default of a parameter that may be left out, but is never null.
OMITTED = Field(default_factory=lambda: None)


class Project(BaseModel):
    id: int
    name: str
    client: str
    total_minutes: int = Field(description="Sum of the minutes of the project's entries")


class Entry(BaseModel):
    id: int
    project_id: int
    day: str
    minutes: int
    task: str


class Projects(BaseModel):
    projects: list[Project]


class Entries(BaseModel):
    entries: list[Entry]
    total_minutes: int


class Removed(BaseModel):
    removed_id: int


server = MCPServer("timesheet", version="1.0.4")


@contextmanager
def transaction(mode: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
    with LOCK, closing(sqlite3.connect(DATABASE, timeout=20, isolation_level=None)) as db:
        db.row_factory = sqlite3.Row
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("PRAGMA synchronous = OFF")
        db.execute(f"BEGIN {mode}")
        yield db
        db.execute("COMMIT")


def project(db: sqlite3.Connection, project_id: int) -> Project:
    if row := db.execute("SELECT * FROM projects WHERE id = ?", [project_id]).fetchone():
        return Project(**row)
    raise ToolError(f"Project {project_id} does not exist; project_overview shows those that do")


def entry(db: sqlite3.Connection, entry_id: int) -> Entry:
    if row := db.execute("SELECT * FROM entries WHERE id = ?", [entry_id]).fetchone():
        return Entry(**row)
    raise ToolError(f"Time entry {entry_id} does not exist; time_report shows those that do")


def real_day(day: str) -> str:
    try:
        return date.fromisoformat(day).isoformat()
    except ValueError:
        raise ToolError(f"{day} is not a day in the calendar") from None


def check_name(db: sqlite3.Connection, name: str, own_id: int = 0) -> None:
    if not name.strip():
        raise ToolError("name must not be blank")
    if db.execute("SELECT 1 FROM projects WHERE name = ? AND id != ?", [name, own_id]).fetchone():
        raise ToolError(f"The name {name!r} is taken by another project")


def add_to_total(db: sqlite3.Connection, project_id: int, minutes: int) -> None:
    db.execute("UPDATE projects SET total_minutes = total_minutes + ? WHERE id = ?", [minutes, project_id])


@server.tool(annotations=ADDS)
def open_project(name: Name, client: Client = "") -> Project:
    """Open a new project to log time against."""
    with transaction() as db:
        check_name(db, name)
        return project(db, db.execute("INSERT INTO projects (name, client) VALUES (?, ?)", [name, client]).lastrowid)


@server.tool(annotations=EDITS)
def amend_project(project_id: ProjectId, name: Name = OMITTED, client: Client = OMITTED) -> Project:
    """Change a project's name or client. Everything else stays."""
    with transaction() as db:
        old = project(db, project_id)
        values = [old.name if name is None else name, old.client if client is None else client, project_id]
        check_name(db, values[0], project_id)
        if VARIANT == "replace_cascades":
            db.execute("INSERT OR REPLACE INTO projects (name, client, id) VALUES (?, ?, ?)", values)
        else:
            db.execute("UPDATE projects SET name = ?, client = ? WHERE id = ?", values)
        return project(db, project_id)


@server.tool(annotations=READS)
def project_overview() -> Projects:
    """All projects, oldest first, each with the total of the minutes logged on it."""
    with transaction("DEFERRED") as db:
        return Projects(projects=[Project(**row) for row in db.execute("SELECT * FROM projects ORDER BY id")])


@server.tool(annotations=DELETES)
def purge_project(project_id: ProjectId) -> Removed:
    """Delete a project and all the time logged on it."""
    with transaction() as db:
        db.execute("DELETE FROM projects WHERE id = ?", [project(db, project_id).id])
        return Removed(removed_id=project_id)


@server.tool(annotations=ADDS)
def log_time(
    project_id: ProjectId,
    day: Annotated[Day, Field(description="Day of the work, YYYY-MM-DD")],
    minutes: Minutes,
    task: Task = "",
) -> Entry:
    """Log time on a project. Each call makes a new entry, also on a day that already has some."""
    with transaction() as db:
        values = [project(db, project_id).id, real_day(day), minutes, task]
        entry_id = db.execute(
            "INSERT INTO entries (project_id, day, minutes, task) VALUES (?, ?, ?, ?)", values
        ).lastrowid
        add_to_total(db, project_id, minutes)
        return entry(db, entry_id)


@server.tool(annotations=EDITS)
def amend_time(
    entry_id: EntryId,
    day: Annotated[Day, Field(description="New day, YYYY-MM-DD")] = OMITTED,
    minutes: Minutes = OMITTED,
    task: Task = OMITTED,
) -> Entry:
    """Correct one time entry. Fields that are left out keep their values."""
    with transaction() as db:
        old = entry(db, entry_id)
        if minutes is not None:
            db.execute("UPDATE entries SET minutes = ? WHERE id = ?", [minutes, entry_id])
            if VARIANT != "total_drifts":
                add_to_total(db, old.project_id, minutes - old.minutes)
        if task is not None:
            if VARIANT == "amend_hits_same_day":
                db.execute(
                    "UPDATE entries SET task = ? WHERE project_id = ? AND day = ?", [task, old.project_id, old.day]
                )
            else:
                db.execute("UPDATE entries SET task = ? WHERE id = ?", [task, entry_id])
        if day is not None:
            db.execute("UPDATE entries SET day = ? WHERE id = ?", [real_day(day), entry_id])
        return entry(db, entry_id)


@server.tool(annotations=DELETES)
def strike_time(entry_id: EntryId) -> Removed:
    """Delete one time entry."""
    with transaction() as db:
        old = entry(db, entry_id)
        db.execute("DELETE FROM entries WHERE id = ?", [entry_id])
        add_to_total(db, old.project_id, -old.minutes)
        return Removed(removed_id=entry_id)


@server.tool(annotations=READS)
def time_report(
    project_id: Annotated[ProjectId, Field(description="Only this project")] = OMITTED,
    first_day: Annotated[Day, Field(description="Earliest day to include, YYYY-MM-DD")] = OMITTED,
    last_day: Annotated[Day, Field(description="Latest day to include, YYYY-MM-DD")] = OMITTED,
) -> Entries:
    """Time entries in order of day, and the sum of their minutes. Both ends of the range are included."""
    with transaction("DEFERRED") as db:
        where = {}
        if project_id is not None:
            where["project_id = ?"] = project(db, project_id).id
        if first_day is not None:
            where["day >= ?"] = real_day(first_day)
        if last_day is not None:
            where["day < ?" if VARIANT == "last_day_left_out" else "day <= ?"] = real_day(last_day)
        rows = db.execute(
            f"SELECT * FROM entries WHERE {' AND '.join(where) or 1} ORDER BY day, id", list(where.values())
        )
        entries = [Entry(**row) for row in rows]
        return Entries(entries=entries, total_minutes=sum(each.minutes for each in entries))


if __name__ == "__main__":
    with closing(sqlite3.connect(DATABASE, timeout=20)) as connection:
        connection.executescript(SCHEMA)
    server.run("stdio")
