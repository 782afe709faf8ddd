# Game night helper for our club. Everything lives in memory. VARIANT switches on one bug.
import copy
import datetime
import itertools
import os
from typing import Annotated

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

BUG = os.getenv("VARIANT", "")
app = MCPServer(
    "game-night", instructions="Plans board-game nights. Data is kept in memory only and is gone when the server stops."
)

shelf = {}  # folded title -> game
nights = {}  # number -> night
numbers = itertools.count(1)

Title = Annotated[
    str, Field(max_length=100, description="Title of the game, on one line; case and outer spaces don't matter")
]
Player = Annotated[
    str, Field(max_length=60, description="Player's name, on one line; case and outer spaces don't matter")
]
Night = Annotated[int, Field(description="Number of the night, as shown by night_plan and night_list")]
Day = Annotated[datetime.date, Field(description="Date, YYYY-MM-DD")]


def tool(**hints):
    return app.tool(structured_output=False, annotations=ToolAnnotations(**hints) if hints else None)


def line(text):
    text = text.strip()
    if len(text.splitlines()) != 1:
        raise ToolError("Names need to be one line, and not blank.")
    return text


def fold(text):
    return text.strip().casefold()


def table(head, rows):
    if not rows:
        return "(none)"
    rows = [head, ["---"] * len(head), *rows]
    return "\n".join("| " + " | ".join(str(c).replace("|", "\\|") for c in row) + " |" for row in rows)


def game(title):
    if fold(title) not in shelf:
        raise ToolError(f"No game called {title!r} on the shelf.")
    return shelf[fold(title)]


def find(night):
    if night not in nights:
        raise ToolError(f"There's no night #{night}.")
    return nights[night]


@tool()
async def game_add(
    title: Title, minutes: Annotated[int, Field(ge=1, le=1440, description="Usual playing time")] = 60
) -> str:
    """Put a game on the shelf. Each title can be there only once."""
    title = line(title)
    if fold(title) in shelf:
        raise ToolError(f"{title} is already on the shelf.")
    shelf[fold(title)] = {"title": title, "minutes": minutes}
    return f"Added {title} ({minutes} min)."


@tool(read_only_hint=True)
async def game_list() -> str:
    """All games on the shelf, A to Z."""
    return table(["Title", "Minutes"], [[g["title"], g["minutes"]] for _, g in sorted(shelf.items())])


@tool()
async def game_rename(
    title: Title, new_title: Annotated[str, Field(max_length=100, description="What to call it from now on")]
) -> str:
    """Rename a game. Nights that feature it show the new title."""
    g, new_title = game(title), line(new_title)
    if shelf.get(fold(new_title), g) is not g:
        raise ToolError(f"{new_title} is already on the shelf.")
    old = g["title"]
    del shelf[fold(old)]
    g["title"] = new_title
    shelf[fold(new_title)] = g
    if BUG != "rename_leaves_nights":
        for n in nights.values():
            if n["game"] == old:
                n["game"] = new_title
    return f"Renamed to {new_title}."


@tool(destructive_hint=True)
async def game_remove(title: Title) -> str:
    """Take a game off the shelf. Not allowed while a night features it."""
    g = game(title)
    if any(n["game"] == g["title"] for n in nights.values()):
        raise ToolError(f"{g['title']} is planned for a night; cancel that first.")
    del shelf[fold(title)]
    return f"Removed {g['title']}."


@tool()
async def night_plan(
    date: Day,
    title: Title,
    host: Annotated[str, Field(max_length=60, description="Who hosts, on one line")],
    seats: Annotated[int, Field(ge=1, le=50, description="Most players who can sign up")] = 6,
) -> str:
    """Plan a night featuring a game from the shelf. The host isn't signed up automatically."""
    n = {"date": date, "game": game(title)["title"], "host": line(host), "seats": seats, "players": []}
    number = next(numbers)
    nights[number] = n
    return f"Planned night #{number} on {date}."


@tool()
async def night_repeat(night: Night, date: Day) -> str:
    """Plan a new, separate night on another date, starting with the same game, host, seats and players."""
    n = (copy.copy if BUG == "repeat_shares_players" else copy.deepcopy)(find(night))
    n["date"] = date
    number = next(numbers)
    nights[number] = n
    return f"Planned night #{number} on {date}."


@tool(read_only_hint=True)
async def night_list() -> str:
    """All nights, earliest date first."""
    ordered = sorted(nights.items(), key=lambda pair: pair[1]["date"])
    return table(
        ["Night", "Date", "Game", "Host", "Players", "Seats"],
        [[k, n["date"], n["game"], n["host"], len(n["players"]), n["seats"]] for k, n in ordered],
    )


@tool(read_only_hint=True)
async def night_show(night: Night) -> str:
    """One night, with its players in the order they signed up."""
    n = find(night)
    head = f"Night #{night}\nDate: {n['date']}\nGame: {n['game']}\nHost: {n['host']}\nSeats: {n['seats']}\n\nPlayers:\n"
    return head + ("\n".join(f"- {p}" for p in n["players"]) or "(none)")


@tool(read_only_hint=True)
async def night_name_cards(night: Night) -> str:
    """Name cards to print for a night: its players, A to Z."""
    players = find(night)["players"]
    if BUG != "cards_sort_in_place":
        players = list(players)
    players.sort(key=fold)
    return table(["Card"], [[p] for p in players])


@tool(destructive_hint=True)
async def night_cancel(night: Night) -> str:
    """Delete a night and its sign-ups."""
    find(night)
    del nights[night]
    return f"Night #{night} is off."


@tool(idempotent_hint=True, destructive_hint=False)
async def player_join(night: Night, player: Player) -> str:
    """Sign a player up for a night, if a seat is free. Signing up twice changes nothing."""
    n, player = find(night), line(player)
    if fold(player) in map(fold, n["players"]):
        return f"{player} is already signed up for night #{night}."
    if len(n["players"]) >= n["seats"]:
        raise ToolError(f"Night #{night} is full.")
    n["players"].append(player)
    return f"{player} is in for night #{night}."


@tool()
async def player_leave(night: Night, player: Player) -> str:
    """Take one player off a night."""
    players = find(night)["players"]
    if fold(player) not in map(fold, players):
        raise ToolError(f"{player!r} isn't signed up for night #{night}.")
    if BUG == "leave_by_substring":
        players[:] = [p for p in players if fold(player) not in fold(p)]
    else:
        players[:] = [p for p in players if fold(player) != fold(p)]
    return f"{player.strip()} is out of night #{night}."


app.run("stdio")
