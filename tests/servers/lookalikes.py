"""Correct servers whose tools are easily taken for something else, or are hard to call. The argument names one."""

import os
import sys
import zipfile
from difflib import SequenceMatcher
from typing import Any, Literal
from xml.etree import ElementTree

from signatures import Json, Tool, serve

rows: dict[Any, Json] = {}


def row(key: object) -> Json:
    if key not in rows:
        raise ValueError(f"There is nothing called {key}.")
    return rows[key]


def vault() -> list[Tool]:
    """One read shows only a line, another only a title, and a list takes a folder under the name of a field."""

    def write_note(path: str, content: str, title: str = "") -> str:
        """Writes a note, or replaces it whole."""
        rows[path] = {"lines": [content], "title": title}
        return f"Wrote note: {path}"

    def read_note(path: str) -> str:
        """Gives a note."""
        return "\n".join(row(path)["lines"])

    def read_line(path: str, line: int) -> str:
        """Gives one line of a note, counting from 1."""
        return "".join(row(path)["lines"][line - 1 : line])

    def get_info(path: str) -> Json:
        """Gives the properties of a note."""
        return {"title": row(path)["title"], "author": "nobody", "language": "en", "pages": 1}

    def tag_note(path: str, tag: str) -> str:
        """Puts a tag at the top of a note."""
        row(path)["lines"].insert(0, f"tag: {tag}")
        return "Tagged."

    def list_directory(path: str = "") -> Json:
        """Lists a folder."""
        if path:
            raise ValueError("That is no folder.")
        return {"files": list(rows)}

    def delete_note(path: str) -> Json:
        """Deletes a note."""
        rows.pop(path, None)
        return {"path": path, "success": True}

    return [write_note, read_note, read_line, get_info, tag_note, list_directory, delete_note]


def tasks() -> list[Tool]:
    """One tool both changes a task and adds parts to it, and the list's limit counts tasks."""

    def add_task(title: str, project: str = "") -> Json:
        """Adds a task."""
        rows[len(rows) + 1] = {"id": len(rows) + 1, "title": title, "project": project, "tags": []}
        return rows[len(rows)]

    def modify_task(
        id: int, title: str | None = None, project: str | None = None, add_tags: list[str] | None = None
    ) -> str:
        """Changes a task."""
        row(id).update({name: it for name, it in [("title", title), ("project", project)] if it is not None})
        row(id)["tags"] += add_tags or []
        return "Changed."

    def list_tasks(limit: int = 500) -> list[Json]:
        """Lists the tasks, the newest first."""
        return list(rows.values())[::-1][:limit]

    return [add_task, modify_task, list_tasks]


def graph() -> list[Tool]:
    """A refusal does not say which text names nothing, and the list names an entity in each of its relations."""
    relations: list[Json] = []

    def create_entity(name: str, kind: str) -> str:
        """Creates an entity."""
        if name in rows:
            raise ValueError("That name is taken.")
        rows[name] = {"name": name, "kind": kind}
        return "Created."

    def create_relation(source: str, target: str, verb: str) -> str:
        """Relates two entities."""
        if source not in rows or target not in rows:
            raise ValueError("FOREIGN KEY constraint failed")
        relations.append({"from": source, "to": target, "verb": verb})
        return "Created."

    def get_entity(name: str) -> Json:
        """Gives an entity."""
        return row(name)

    def read_graph() -> Json:
        """Gives the whole graph."""
        return {"entities": list(rows.values()), "relations": relations}

    return [create_entity, create_relation, get_entity, read_graph]


def todos() -> list[Tool]:
    """Completing hides a todo from its read, a summary shows only two, and a remark is kept only with a change."""

    def add_todo(name: str, place: str = "", owner: str = "") -> Json:
        """Adds a todo."""
        name = name.replace("!", "")
        if name in rows:
            raise ValueError("That name is taken.")
        rows[name] = {"name": name, "place": place, "owner": owner, "is_done": False, "rank": "low", "reason": None}
        return rows[name]

    def get_todo(name: str) -> Json:
        """Gives an open todo."""
        return row(name if not row(name)["is_done"] else f"{name} that is open")

    def complete_todo(name: str) -> str:
        """Marks a todo as done."""
        get_todo(name)["is_done"] = True
        return "Done."

    def raise_todo(name: str, rank: Literal["low", "high"], reason: str = "") -> str:
        """Gives a todo a rank."""
        if get_todo(name)["rank"] != rank:
            row(name).update(rank=rank, reason=reason)
        return "Ranked."

    def show_file() -> str:
        """Gives the text that is saved."""
        return "\n".join(("x " if it["is_done"] else "") + it["name"] for it in rows.values())

    def get_overview() -> Json:
        """Sums up."""
        places = [it["place"] for it in rows.values() if it["place"]] or [""]
        return {"first_place": min(places), "last_place": max(places), "names": list(rows)}

    def search_remarks(name: str, query: str) -> Json:
        """Searches the remarks on one todo."""
        row(name)
        return {"query": query, "found": 0}

    return [add_todo, get_todo, complete_todo, raise_todo, show_file, get_overview, search_remarks]


def crowded() -> list[Tool]:
    """Among many tools, a linter happens to name most tasks. With BROKEN set, renaming empties the project."""

    def lint() -> str:
        """Finds the titles that have no capital."""
        return "\n".join(it["title"] for it in rows.values() if it["title"].islower())

    def rename_task(id: int, title: str) -> str:
        """Renames a task."""
        row(id).update({"title": title} | ({"project": ""} if "BROKEN" in os.environ else {}))
        return "Renamed."

    def advice(number: int) -> Tool:
        def give() -> str:
            """Gives some advice."""
            return "Take a break."

        give.__name__ = f"get_advice_{number}"
        return give

    return [*tasks(), lint, rename_task, *map(advice, range(10))]


def recall() -> list[Tool]:
    """Its search gives whatever is about as like the query as the best match is."""

    def add_memory(text: str) -> Json:
        """Stores a memory."""
        rows[len(rows) + 1] = {"id": len(rows) + 1, "text": text}
        return rows[len(rows)]

    def get_memory(id: int) -> Json:
        """Gives a memory."""
        return row(id)

    def search_memories(query: str) -> list[Json]:
        """Finds the memories that are most like a text."""
        likeness = {id: SequenceMatcher(None, query, it["text"]).ratio() for id, it in rows.items()}
        return [rows[id] for id, it in likeness.items() if it > 0.6 * max(likeness.values())]

    return [add_memory, get_memory, search_memories]


def fussy() -> list[Tool]:
    """What each tool needs stands only in prose. `convert` offers a format that it does not know."""

    def convert(
        contents: str = "",
        defaults_file: str = "",
        filters: list[str] | None = None,
        markup: Literal["html", "txt"] = "html",
    ) -> str:
        """Converts a text."""
        if defaults_file or filters:
            raise ValueError("Defaults file not found." if defaults_file else f"No such program: {filters}")
        if not contents:
            raise ValueError("Missing arguments")
        if markup == "txt":
            raise ValueError('Converting the contents failed: invalid reader "txt", expected one of html, rst')
        return "Converted."

    def run(command: list[str]) -> str:
        """Runs a program.

        Allowed commands: uptime, date
        """
        if command[:1] not in (["uptime"], ["date"]):
            raise ValueError("That is not allowed.")
        return "It ran."

    def create_score(path: str) -> str:
        """Starts a piece of music, as a .mscz file."""
        if not path.endswith(".mscz") or path in rows:
            raise ValueError("That cannot be a new score.")
        rows[path] = {}
        return "Started."

    def show_clef(clef: str) -> str:
        """Draws a clef."""
        if clef not in ("treble", "bass"):
            raise ValueError("The clef must be 'treble' or 'bass'.")
        return "Drawn."

    def look_up(term: str = "") -> str:
        """Explains a word."""
        if term != "test":
            raise ValueError(f"Nothing is known of {term}." if term else "Say what you want.")
        return "A trial."

    def all_table_names() -> str:
        """Names the tables."""
        return "customers, orders"

    def describe_tables(table_names: list[str]) -> str:
        """Gives the columns of tables."""
        if not set(table_names) <= {"customers", "orders"}:
            raise ValueError("That went wrong.")
        return "id, name"

    def read_sheet(path: str) -> str:
        """Gives the text in an Excel workbook."""
        try:
            with zipfile.ZipFile(path) as book:
                parts = {name: ElementTree.fromstring(book.read(name)) for name in book.namelist()}
        except (OSError, zipfile.BadZipFile):
            raise ValueError("That is no workbook.") from None
        return " ".join(parts["xl/worksheets/sheet1.xml"].itertext())

    return [read_sheet, convert, run, create_score, show_clef, look_up, all_table_names, describe_tables]


serve(*{it.__name__: it for it in (vault, tasks, graph, todos, crowded, recall, fussy)}[sys.argv[1]]())
