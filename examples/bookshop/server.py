"""An HTTP server on the official Python SDK, which keeps its books in PostgreSQL.

PORT and DATABASE_URL must be set.
"""

import os
from typing import Annotated

import psycopg
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from psycopg.rows import class_row
from pydantic import BaseModel, Field

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
CHANGES = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)

BookId = Annotated[int, Field(description="The book's id.", ge=1, le=2**31 - 1)]
# PostgreSQL's text cannot hold a NUL.
Title = Annotated[str, Field(description="The book's title.", min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
Copies = Annotated[int, Field(description="How many copies are in stock.", ge=0, le=10_000)]


class Book(BaseModel):
    id: int
    title: str
    copies: int


database = psycopg.connect(os.environ["DATABASE_URL"], autocommit=True, row_factory=class_row(Book))
server = MCPServer("bookshop", version="1.0.0")


def one_book(statement: str, *values: object, otherwise: str) -> Book:
    book = database.execute(statement, values).fetchone()
    if book is None:
        raise ToolError(otherwise)
    return book


@server.tool(annotations=ADDS)
def add_book(title: Title, copies: Copies) -> Book:
    """Add a book to the stock."""
    statement = "insert into books (title, copies) values (%s, %s) on conflict do nothing returning *"
    return one_book(statement, title, copies, otherwise="A book with that title exists already.")


@server.tool(annotations=READS)
def get_book(book_id: BookId) -> Book:
    """Get one book by its id."""
    return one_book("select * from books where id = %s", book_id, otherwise=f"There is no book {book_id}.")


@server.tool(annotations=CHANGES)
def sell_book(book_id: BookId) -> Book:
    """Sell one copy of a book, if any is in stock."""
    statement = "update books set copies = copies - 1 where id = %s and copies > 0 returning *"
    return one_book(statement, book_id, otherwise=f"Book {book_id} is not in stock.")


server.run("streamable-http", host="127.0.0.1", port=int(os.environ["PORT"]))
