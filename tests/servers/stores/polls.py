"""Straw polls for a club or a family, kept in polls.json in the current folder. VARIANT switches on one bug."""

import copy
import json
import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field, StringConstraints

VARIANT = os.environ.get("VARIANT")
FILE = Path("polls.json")
MAX_CHOICES = 50
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Code = Annotated[str, Field(min_length=1, max_length=20, description="Code of the poll, such as K7QX4M")]
Voter = Annotated[Text, Field(description="Name of the voter; trimmed, and otherwise compared exactly")]

server = MCPServer("straw-polls", version="0.5.0")
lock = threading.Lock()


class Choice(BaseModel):
    number: int
    label: str
    votes: int
    voters: list[str]


class Heading(BaseModel):
    code: str
    question: str
    state: Literal["open", "closed"]
    total_votes: int


class Poll(Heading):
    choices: list[Choice]


class Listing(BaseModel):
    polls: list[Heading]


class Discarded(BaseModel):
    discarded: str


def read_file() -> dict[str, Any]:
    stored = json.loads(FILE.read_text()) if FILE.exists() else {}
    if VARIANT != "tally_keys_become_text":
        for poll in stored.values():  # JSON has only text keys.
            poll["tally"] = {int(number): votes for number, votes in poll["tally"].items()}
    return stored


polls = read_file()


@contextmanager
def changing() -> Iterator[None]:
    """Holds the lock, and saves at the end. Callers check everything before they change anything."""
    global polls
    with lock:
        yield
        try:
            draft = FILE.with_suffix(".tmp")
            draft.write_text(json.dumps(polls))
            draft.replace(FILE)
        except OSError as error:
            polls = read_file()
            raise ToolError(f"The change could not be saved: {error.strerror}") from error


def lookup(code: str, must_be_open: bool = False) -> dict[str, Any]:
    if code not in polls:
        raise ToolError(f"No poll has the code {code!r}")
    if must_be_open and polls[code]["state"] == "closed":
        raise ToolError(f"Poll {code} is closed and can no longer be changed")
    return polls[code]


def view(code: str) -> Poll:
    poll = lookup(code)
    choices = [
        Choice(
            number=number,
            label=label,
            votes=poll["tally"].get(number, 0),
            voters=sorted(voter for voter, chosen in poll["ballots"].items() if chosen == number),
        )
        for number, label in enumerate(poll["choices"], 1)
    ]
    return Poll(
        code=code, question=poll["question"], state=poll["state"], total_votes=len(poll["ballots"]), choices=choices
    )


def insert(question: str, choices: list[str]) -> Poll:
    while (code := "".join(secrets.choice("ABCDEFGHJKLMNPQRSTUVWXYZ23456789") for _ in range(6))) in polls:
        pass
    polls[code] = {"question": question, "state": "open", "choices": choices, "ballots": {}, "tally": {}}
    return view(code)


def count(poll: dict[str, Any], number: int, step: int) -> None:
    poll["tally"][number] = poll["tally"].get(number, 0) + step


@server.tool()
def new_poll(
    question: Annotated[Text, Field(description="What to ask; trimmed")],
    choices: Annotated[
        list[Text],
        Field(
            min_length=1, max_length=MAX_CHOICES, description="Answers to pick from; trimmed, and repeats are dropped"
        ),
    ],
) -> Poll:
    """Open a poll. Its choices are numbered from 1 in the order given."""
    with changing():
        return insert(question, list(dict.fromkeys(choices)))


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def results(code: Code) -> Poll:
    """A poll with its choices, the number of votes for each, and who cast them."""
    with lock:
        return view(code)


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def all_polls(
    state: Annotated[Literal["open", "closed"] | None, Field(description="Only polls in this state")] = None,
) -> Listing:
    """Every poll, oldest first, without its choices."""
    with lock:
        return Listing(
            polls=[Heading(**view(code).model_dump()) for code, poll in polls.items() if state in (None, poll["state"])]
        )


@server.tool()
def offer_choice(
    code: Code,
    label: Annotated[Text, Field(description="The new answer; trimmed, and not one that the poll already has")],
) -> Poll:
    """Add a choice to the end of an open poll. A poll holds at most 50."""
    with changing():
        poll = lookup(code, must_be_open=True)
        if label in poll["choices"]:
            raise ToolError("The poll already has that choice")
        if len(poll["choices"]) >= MAX_CHOICES:
            raise ToolError(f"A poll holds at most {MAX_CHOICES} choices")
        poll["choices"].append(label)
        return view(code)


@server.tool(annotations=ToolAnnotations(idempotent_hint=True))
def vote(
    code: Code, voter: Voter, choice: Annotated[int, Field(ge=1, le=MAX_CHOICES, description="Number of the choice")]
) -> Poll:
    """Vote in an open poll. Each voter has one vote: voting again replaces the earlier one."""
    with changing():
        poll = lookup(code, must_be_open=VARIANT != "closed_takes_votes")
        if choice > len(poll["choices"]):
            raise ToolError(f"The choices of poll {code} run from 1 to {len(poll['choices'])}")
        if voter in poll["ballots"]:
            count(poll, poll["ballots"][voter], -1)
        poll["ballots"][voter] = choice
        count(poll, choice, +1)
        return view(code)


@server.tool()
def withdraw_vote(code: Code, voter: Voter) -> Poll:
    """Take back someone's vote in an open poll, so that it no longer counts."""
    with changing():
        poll = lookup(code, must_be_open=True)
        if voter not in poll["ballots"]:
            raise ToolError(f"{voter} has not voted in poll {code}")
        chosen = poll["ballots"].pop(voter)
        if VARIANT != "withdrawn_still_counted":
            count(poll, chosen, -1)
        return view(code)


@server.tool(annotations=ToolAnnotations(idempotent_hint=True))
def close_poll(code: Code) -> Poll:
    """Close a poll for good. Its results stay readable, but its votes and choices can no longer change."""
    with changing():
        lookup(code)["state"] = "closed"
        return view(code)


@server.tool()
def copy_poll(
    code: Code,
    question: Annotated[Text | None, Field(description="Question of the copy; the same one if left out")] = None,
) -> Poll:
    """Open a new, separate poll with the same choices as another one and no votes."""
    with changing():
        source = lookup(code)
        source = copy.copy(source) if VARIANT == "copy_shares_choices" else copy.deepcopy(source)
        return insert(question or source["question"], source["choices"])


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def discard_poll(code: Code) -> Discarded:
    """Delete a poll, open or closed, with all its votes."""
    with changing():
        lookup(code)
        del polls[code]
        return Discarded(discarded=code)


if __name__ == "__main__":
    server.run("stdio")
