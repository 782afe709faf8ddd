"""Field notebook: bird sightings as an append-only JSON Lines journal.

Usage: birds.py JOURNAL
"""

import datetime as dt
import json
import os
import sys
import threading
import uuid
from pathlib import Path
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

VARIANT = os.environ.get("VARIANT")


class Notebook:
    def __init__(self, path: Path):
        self.path, self.lock, self.records = path, threading.RLock(), {}
        if path.exists():
            with path.open() as journal:
                for line in journal:
                    self._apply(json.loads(line))

    def _apply(self, event: dict) -> None:
        if event["op"] == "put":
            self.records[event["record"]["uuid"]] = event["record"]
        else:
            self.records.pop(event["uuid"], None)

    def commit(self, **event) -> None:
        with self.path.open("a") as journal:
            journal.write(json.dumps(event) + "\n")
        self._apply(event)

    def get(self, key: str) -> dict:
        with self.lock:
            if key not in self.records:
                raise ToolError(f"NOT_FOUND: no sighting with uuid {key!r}")
            return self.records[key]

    def all(self) -> list[dict]:
        with self.lock:
            return list(self.records.values())


book = Notebook(Path(sys.argv[1] if len(sys.argv) > 1 else "sightings.jsonl"))
server = MCPServer("field-notebook", version="0.9.1")
LOOK = ToolAnnotations(read_only_hint=True, open_world_hint=False)
Key = Annotated[str, Field(description="uuid of the sighting")]


def same(a: str, b: str) -> bool:
    return a.casefold() == b.casefold()


@server.tool(name="sightings.record", annotations=ToolAnnotations(destructive_hint=False))
def record(
    species: Annotated[str, Field(min_length=1, max_length=120, description="Common or scientific name; free text")],
    site: Annotated[str, Field(min_length=1, max_length=120, description="Where it was seen")],
    observed_on: Annotated[dt.date | None, Field(description="ISO date; today (UTC) if omitted")] = None,
    individuals: Annotated[int, Field(ge=1, le=1_000_000, description="Number of birds")] = 1,
    confirmed: Annotated[bool, Field(description="Whether the identification is certain")] = False,
    remarks: Annotated[str, Field(max_length=2000, description="Field notes")] = "",
) -> dict[str, Any]:
    """Record a sighting. Every call makes a new record, even if an identical one exists."""
    day = observed_on or dt.datetime.now(dt.UTC).date()
    entry = dict(
        uuid=str(uuid.uuid4()),
        species=species,
        site=site,
        observed_on=day.isoformat(),
        individuals=individuals,
        confirmed=confirmed,
        remarks=remarks,
    )
    with book.lock:
        book.commit(op="put", record=entry)
    return {"sighting": entry}


@server.tool(name="sightings.fetch", annotations=LOOK)
def fetch(uuid: Key) -> dict[str, Any]:
    """Fetch one sighting in full."""
    return {"sighting": book.get(uuid)}


@server.tool(name="sightings.amend", annotations=ToolAnnotations(idempotent_hint=True))
def amend(
    uuid: Key,
    species: Annotated[str | None, Field(min_length=1, max_length=120, description="Corrected species")] = None,
    site: Annotated[str | None, Field(min_length=1, max_length=120, description="Corrected site")] = None,
    individuals: Annotated[int | None, Field(ge=1, le=1_000_000, description="Corrected number of birds")] = None,
    confirmed: Annotated[bool | None, Field(description="Whether the identification is certain")] = None,
    remarks: Annotated[str | None, Field(max_length=2000, description="Replacement field notes")] = None,
) -> dict[str, Any]:
    """Correct a sighting. Omitted or null fields are left untouched."""
    if VARIANT == "amend_resets_flag":
        confirmed = bool(confirmed)
    changes = dict(species=species, site=site, individuals=individuals, confirmed=confirmed, remarks=remarks)
    with book.lock:
        entry = book.get(uuid) | {k: v for k, v in changes.items() if v is not None}
        if entry != book.get(uuid):
            book.commit(op="put", record=entry)
    return {"sighting": entry}


@server.tool(name="sightings.retract", annotations=ToolAnnotations(destructive_hint=True))
def retract(uuid: Key) -> dict[str, Any]:
    """Delete a sighting from the notebook."""
    with book.lock:
        book.get(uuid)
        book.commit(op="drop", uuid=uuid)
    return {"retracted": uuid}


@server.tool(name="sightings.query", annotations=LOOK)
def query(
    species: Annotated[str | None, Field(description="Only this species (whole name, any case)")] = None,
    site: Annotated[str | None, Field(description="Only this site (whole name, any case)")] = None,
    max_results: Annotated[int, Field(ge=1, le=200, description="Page size")] = 25,
    after: Annotated[str | None, Field(description="The `continuation` of the previous page")] = None,
) -> dict[str, Any]:
    """Page through sightings, earliest date first. `matched` counts the sightings that pass the filters, over all
    pages."""

    def position(r: dict) -> str:
        return f"{r['observed_on']}/{r['uuid']}"

    everything = sorted(book.all(), key=position)
    hits = [
        r
        for r in everything
        if (species is None or same(r["species"], species)) and (site is None or same(r["site"], site))
    ]
    matched = len(everything if VARIANT == "matched_ignores_filters" else hits)
    if after:
        try:
            day, key = after.split("/")
            dt.date.fromisoformat(day), uuid.UUID(key)
        except ValueError:
            raise ToolError("BAD_CONTINUATION: pass the value from a previous page") from None
        hits = [r for r in hits if (r["observed_on"] > day if VARIANT == "cursor_skips_ties" else position(r) > after)]
    page = hits[:max_results]
    return {"results": page, "matched": matched, "continuation": position(page[-1]) if len(hits) > len(page) else None}


@server.tool(name="species.tally", annotations=LOOK)
def tally() -> dict[str, Any]:
    """For each species (ignoring case), the number of sightings and of individuals."""
    rows: dict[str, dict] = {}
    for r in book.all():
        row = rows.setdefault(r["species"].casefold(), {"species": r["species"], "sightings": 0, "individuals": 0})
        row["sightings"] += 1
        row["individuals"] += r["individuals"]
    return {"tally": [rows[k] for k in sorted(rows)]}


@server.tool(name="sites.purge", annotations=ToolAnnotations(destructive_hint=True, idempotent_hint=True))
def purge(
    site: Annotated[str, Field(min_length=1, description="The site (whole name, any case)")],
    dry_run: Annotated[bool, Field(description="Only report what would be deleted; change nothing")] = False,
) -> dict[str, Any]:
    """Delete every sighting made at one site. A site with no sightings gives an empty list."""
    with book.lock:
        doomed = [r["uuid"] for r in book.all() if same(r["site"], site)]
        for key in doomed:
            if not dry_run:
                book.commit(op="drop", uuid=key)
            elif VARIANT == "dry_run_purges":
                book.records.pop(key)
    return {"dry_run": dry_run, "uuids": doomed}


if __name__ == "__main__":
    server.run()
