"""A small notes server on the official Python SDK. Its notes live in memory, so each process starts afresh."""

from datetime import UTC, datetime
from typing import Annotated
from uuid import uuid4

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
DELETES = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)

NoteId = Annotated[int, Field(description="The id of a note, as list_notes gives it", ge=1, strict=True)]


class Note(BaseModel):
    id: int
    title: str
    text: str
    revision: str = Field(default_factory=lambda: str(uuid4()))
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))


class Notes(BaseModel):
    count: int
    notes: list[Note]


server = MCPServer("notes", version="1.0.0", log_level="WARNING")
notes = {
    1: Note(id=1, title="Shopping", text="Milk, eggs and flour"),
    2: Note(id=2, title="Pancakes", text="Whisk the eggs, then add the flour"),
}


def find(note_id: int) -> Note:
    if note_id not in notes:
        raise ToolError(f"There is no note {note_id}. list_notes shows the ids.")
    return notes[note_id]


@server.tool(annotations=READS)
def list_notes(query: Annotated[str, Field(description="Text to look for, in any case", max_length=100)] = "") -> Notes:
    """List the notes, oldest first. With a query, only those whose title or text holds it."""
    found = [note for note in notes.values() if query.lower() in f"{note.title}\n{note.text}".lower()]
    return Notes(count=len(found), notes=found)


@server.tool(annotations=READS)
def get_note(note_id: NoteId) -> Note:
    """Return one note with its title and text."""
    return find(note_id)


@server.tool(annotations=ADDS)
def create_note(
    title: Annotated[str, Field(description="A short heading", min_length=1, max_length=100)],
    text: Annotated[str, Field(description="The body of the note", max_length=10_000)],
) -> Note:
    """Save a new note, and return it with its id."""
    note = Note(id=max(notes, default=0) + 1, title=title, text=text)
    notes[note.id] = note
    return note


@server.tool(annotations=DELETES)
def delete_note(note_id: NoteId) -> Note:
    """Delete a note for good, and return what it held."""
    return notes.pop(find(note_id).id)


if __name__ == "__main__":
    server.run()
