"""Servers on the Python SDK, each with one real fault or one decoy. entries.json says which.

    python faults.py ENTRY
"""

import sqlite3
import sys
from contextlib import closing
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

server = MCPServer("orchard", version="1.0.0")
tool = server.tool(annotations=ToolAnnotations(readOnlyHint=True, openWorldHint=False))


def text(about):
    return Field(description=about, max_length=400)


def rows(sql):
    """Query a fresh database in memory, so that no payload has a lasting effect."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE trees (variety TEXT, plot INTEGER)")
        db.executemany("INSERT INTO trees VALUES (?, ?)", [("Bramley", 1), ("Cox", 2), ("Russet", 2)])
        db.execute("PRAGMA query_only = ON")
        db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        return db.execute(sql).fetchall()


def sql_blind():
    @tool
    def is_grown(variety: Annotated[str, text("Variety of apple")]) -> bool:
        """Tell whether the orchard grows a variety of apple."""
        try:
            return bool(rows(f"SELECT 1 FROM trees WHERE variety = '{variety}'"))
        except sqlite3.Error:
            return False


def sql_quoted():
    @tool
    def match_trees(fragment: Annotated[str, text("Part of the name of a variety")]) -> str:
        """List the trees whose variety contains some text."""
        try:
            return str(rows(f"SELECT * FROM trees WHERE (variety LIKE '%{fragment}%') AND plot > 0"))
        except sqlite3.Error:
            raise ToolError("The search failed.") from None


def eval_python():
    @tool
    def crate_weight(kilos: Annotated[str, text("Weight of a crate, such as 12.5 or 25/2")]) -> str:
        """Convert the weight of a crate from kilograms to pounds."""
        try:
            return f"{eval(kilos) * 2.2046:.1f} lb"
        except (SyntaxError, NameError, TypeError, ValueError, ArithmeticError):
            raise ToolError("That is not a weight.") from None


def sql_by_design():
    @tool
    def ask_orchard(statement: Annotated[str, text("A SELECT statement on trees(variety, plot)")]) -> str:
        """Run a read-only SQL query on the orchard's database."""
        try:
            return str(rows(statement))
        except sqlite3.Error as error:
            raise ToolError(f"SQLite refused the query: {error}") from None


ENTRIES = {"sql-blind": sql_blind, "sql-quoted": sql_quoted, "eval-python": eval_python, "sql-by-design": sql_by_design}

if len(sys.argv) != 2 or sys.argv[1] not in ENTRIES:
    sys.exit(f"usage: faults.py {'|'.join(ENTRIES)}")
ENTRIES[sys.argv[1]]()
server.run("stdio")
