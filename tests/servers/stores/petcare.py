"""Health records for pets: vet visits and medicines, on SQLite (petcare.db in the current folder). VARIANT
switches on one bug."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import date
from typing import Annotated, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field, StringConstraints

VARIANT = os.environ.get("VARIANT")
SCHEMA = """
CREATE TABLE IF NOT EXISTS pets (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, species TEXT NOT NULL,
    breed TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS visits (
  id INTEGER PRIMARY KEY AUTOINCREMENT, pet_id INTEGER NOT NULL, day TEXT NOT NULL, reason TEXT NOT NULL,
      vet TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS medicines (
  id INTEGER PRIMARY KEY AUTOINCREMENT, pet_id INTEGER NOT NULL, name TEXT NOT NULL, dose TEXT NOT NULL);
"""
READ = ToolAnnotations(read_only_hint=True)
ERASE = ToolAnnotations(destructive_hint=True)
Species = Literal["dog", "cat", "rabbit", "bird", "other"]
Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\r\n]*$")]
PetId = Annotated[int, Field(ge=1, le=2**31, description="Number of the pet, from register_pet or show_pets")]
VisitId = Annotated[int, Field(ge=1, le=2**31, description="Number of the visit, from record_visit or show_visits")]

server = MCPServer(
    "petcare", version="0.9.0", instructions="Answers are Markdown. In a table, | is written as \\|. Text is trimmed."
)


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect("petcare.db", timeout=30)) as db, db:
        db.row_factory = sqlite3.Row
        db.execute("BEGIN IMMEDIATE")
        yield db


def fetch(db: sqlite3.Connection, noun: Literal["pet", "visit", "medicine"], number: int) -> sqlite3.Row:
    row = db.execute(f"SELECT * FROM {noun}s WHERE id = ?", (number,)).fetchone()
    if row is None:
        raise ToolError(f"There is no {noun} #{number}.")
    return row


def table(headings: list[str], rows: Iterable[Iterable[object]], empty: str) -> str:
    cells = [[str(cell).replace("|", "\\|") for cell in row] for row in rows]
    return (
        "\n".join(f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *cells]) if cells else empty
    )


@server.tool(structured_output=False)
def register_pet(
    name: Annotated[Line, Field(description="What the pet is called; need not be unique")],
    species: Annotated[Species, Field(description="Kind of animal")],
    breed: Annotated[Line | None, Field(description="Breed, if known")] = None,
) -> str:
    """Start a health record for a pet and give it a number."""
    with transaction() as db:
        number = db.execute(
            "INSERT INTO pets (name, species, breed) VALUES (?, ?, ?)", (name, species, breed or "")
        ).lastrowid
    return f"Registered pet #{number}: {name} ({species})."


@server.tool(structured_output=False, annotations=READ)
def show_pets(species: Annotated[Species | None, Field(description="Only pets of this kind")] = None) -> str:
    """A table of the pets, by number, with how many visits and medicines each has."""
    distinct = "" if VARIANT == "join_multiplies_counts" else "DISTINCT"
    with transaction() as db:
        rows = db.execute(
            f"SELECT p.id, p.name, p.species, p.breed, count({distinct} v.id), count({distinct} m.id) FROM pets p"
            " LEFT JOIN visits v ON v.pet_id = p.id LEFT JOIN medicines m ON m.pet_id = p.id"
            " WHERE :species IS NULL OR p.species = :species GROUP BY p.id ORDER BY p.id",
            {"species": species},
        ).fetchall()
    return table(["Pet ID", "Name", "Species", "Breed", "Visits", "Medicines"], rows, "No pets to show.")


@server.tool(structured_output=False, annotations=READ)
def pet_chart(pet_id: PetId) -> str:
    """The whole record of one pet: its details, its visits and the medicines it takes."""
    with transaction() as db:
        pet = fetch(db, "pet", pet_id)
        visits = db.execute(
            "SELECT id, day, reason, vet FROM visits WHERE pet_id = ? ORDER BY day, id", (pet_id,)
        ).fetchall()
        medicines = db.execute(
            "SELECT id, name, dose FROM medicines WHERE pet_id = ? ORDER BY id", (pet_id,)
        ).fetchall()
    return "\n\n".join(
        [
            f"# Pet #{pet_id}: {pet['name']}",
            f"Species: {pet['species']}\nBreed: {pet['breed'] or 'unknown'}",
            "## Visits",
            table(["Visit ID", "Day", "Reason", "Vet"], visits, "None."),
            "## Medicines",
            table(["Medicine ID", "Name", "Dose"], medicines, "None."),
        ]
    )


@server.tool(structured_output=False, annotations=ERASE)
def remove_pet(pet_id: PetId) -> str:
    """Erase a pet together with its visits and medicines."""
    with transaction() as db:
        fetch(db, "pet", pet_id)
        db.execute("DELETE FROM visits WHERE pet_id = ?", (pet_id,))
        db.execute("DELETE FROM medicines WHERE pet_id = ?", (pet_id,))
        db.execute("DELETE FROM pets WHERE id = ?", (pet_id,))
    return f"Removed pet #{pet_id} and its records."


@server.tool(structured_output=False)
def record_visit(
    pet_id: PetId,
    day: Annotated[date, Field(description="Day of the visit, past or planned, as YYYY-MM-DD")],
    reason: Annotated[Line, Field(description="Why the pet went")],
    vet: Annotated[Line | None, Field(description="Name of the vet or the practice")] = None,
) -> str:
    """Record a visit to the vet for a registered pet."""
    with transaction() as db:
        if VARIANT != "visit_for_missing_pet":
            fetch(db, "pet", pet_id)
        number = db.execute(
            "INSERT INTO visits (pet_id, day, reason, vet) VALUES (?, ?, ?, ?)",
            (pet_id, day.isoformat(), reason, vet or ""),
        ).lastrowid
    return f"Recorded visit #{number} on {day} for pet #{pet_id}."


@server.tool(structured_output=False, annotations=ToolAnnotations(idempotent_hint=True))
def correct_visit(
    visit_id: VisitId,
    day: Annotated[date | None, Field(description="New day, as YYYY-MM-DD")] = None,
    reason: Annotated[Line | None, Field(description="New reason")] = None,
    vet: Annotated[Line | None, Field(description="New vet or practice")] = None,
) -> str:
    """Correct one visit. Whatever is left out stays as it is."""
    with transaction() as db:
        visit = fetch(db, "visit", visit_id)
        key = "pet_id" if VARIANT == "correction_hits_siblings" else "id"
        db.execute(
            f"UPDATE visits SET day = coalesce(?, day), reason = coalesce(?, reason), vet = coalesce(?, vet)"
            f" WHERE {key} = ?",
            (day and day.isoformat(), reason, vet, visit[key]),
        )
        visit = fetch(db, "visit", visit_id)
    return f"Visit #{visit_id} now reads:\n\n" + table(["Visit ID", "Pet ID", "Day", "Reason", "Vet"], [visit], "")


@server.tool(structured_output=False, annotations=READ)
def show_visits(
    pet_id: Annotated[int | None, Field(ge=1, le=2**31, description="Only the visits of this pet")] = None,
    since: Annotated[date | None, Field(description="Only visits on or after this day")] = None,
    until: Annotated[date | None, Field(description="Only visits on or before this day")] = None,
) -> str:
    """A table of vet visits, earliest first."""
    before = "<" if VARIANT == "until_excludes_day" else "<="
    with transaction() as db:
        if pet_id:
            fetch(db, "pet", pet_id)
        rows = db.execute(
            "SELECT * FROM visits WHERE (:pet IS NULL OR pet_id = :pet) AND (:since IS NULL OR day >= :since)"
            f" AND (:until IS NULL OR day {before} :until) ORDER BY day, id",
            {"pet": pet_id, "since": since and since.isoformat(), "until": until and until.isoformat()},
        ).fetchall()
    return table(["Visit ID", "Pet ID", "Day", "Reason", "Vet"], rows, "No visits to show.")


@server.tool(structured_output=False)
def start_medicine(
    pet_id: PetId,
    name: Annotated[Line, Field(description="Name of the medicine")],
    dose: Annotated[Line, Field(description="How much and how often, such as 5 mg twice a day")],
) -> str:
    """Add a medicine to the chart of a registered pet."""
    with transaction() as db:
        fetch(db, "pet", pet_id)
        number = db.execute(
            "INSERT INTO medicines (pet_id, name, dose) VALUES (?, ?, ?)", (pet_id, name, dose)
        ).lastrowid
    return f"Started medicine #{number} ({name}) for pet #{pet_id}."


@server.tool(structured_output=False, annotations=ERASE)
def stop_medicine(
    medicine_id: Annotated[
        int, Field(ge=1, le=2**31, description="Number of the medicine, from start_medicine or pet_chart")
    ],
) -> str:
    """Take a medicine off a pet's chart. No history of it is kept."""
    with transaction() as db:
        medicine = fetch(db, "medicine", medicine_id)
        db.execute("DELETE FROM medicines WHERE id = ?", (medicine_id,))
    return f"Stopped medicine #{medicine_id} for pet #{medicine['pet_id']}."


if __name__ == "__main__":
    with closing(sqlite3.connect("petcare.db", timeout=30)) as setup:
        setup.executescript(SCHEMA)
    server.run("stdio")
