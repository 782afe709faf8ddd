# Club ladder. Beat someone above you and you take their rung.
import os
import sqlite3
import sys
import threading
from contextlib import contextmanager
from typing import Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

V = os.environ.get("VARIANT", "")
app = MCPServer("ladder")
cmd = app.tool(structured_output=False)
mutex = threading.Lock()
con = sqlite3.connect(sys.argv[1] if len(sys.argv) > 1 else "ladder.db", check_same_thread=False)
con.row_factory = sqlite3.Row
con.executescript("""
create table if not exists player (k text primary key, name text, grade int, rung int, won int default 0,
    drawn int default 0, lost int default 0);
create table if not exists game (no integer primary key autoincrement, white text, black text, result text,
    comment text);
""")
q = con.execute
COLS = {"1-0": ("won", "lost"), "0-1": ("lost", "won"), "draw": ("drawn", "drawn")}


@contextmanager
def tx():
    with mutex, con:
        q("begin immediate")
        yield


def fold(name):
    return name.strip().casefold()


def player(name):
    p = q("select * from player where k=?", [fold(name)]).fetchone()
    if not p:
        raise ToolError(f"no such player: {name}")
    return p


def game(no):
    g = q("select * from game where no=?", [no]).fetchone()
    if not g:
        raise ToolError(f"no such game: #{no}")
    return g


def check_name(name, own=None):
    if not name.strip() or any(c < " " for c in name):
        raise ToolError("a name must be one line, not blank, with no control characters")
    if fold(name) != own and q("select 1 from player where k=?", [fold(name)]).fetchone():
        raise ToolError(f"name taken: {name}")


def tally(white, black, result, step):
    for k, col in zip((white, black), COLS[result], strict=True):
        q(f"update player set {col}={col}+? where k=?", [step, k])


def game_line(g):
    def shown(k):
        p = q("select name from player where k=?", [k]).fetchone()
        return p[0] if p else k

    return f"#{g['no']}  {shown(g['white'])} v {shown(g['black'])}  {g['result']}" + (
        f"  -- {g['comment']}" if g["comment"] else ""
    )


def who(what="player's name"):
    return Field(description=f"{what} (case and outer spaces are ignored)")


def game_no():
    return Field(description="game number, shown after # by report and games", ge=1, le=10**9)


@cmd
def join(
    name: str = Field(description="name, unique in the club whatever the case", min_length=1, max_length=60),
    grade: int = Field(1200, description="playing grade, for information only", ge=0, le=3000),
) -> str:
    """Add a player on the bottom rung."""
    with tx():
        check_name(name)
        rung = q("select count(*)+1 from player").fetchone()[0]
        q("insert into player (k, name, grade, rung) values (?,?,?,?)", [fold(name), name.strip(), grade, rung])
        return f"OK {name.strip()} joins on rung {rung}"


@cmd
def leave(name: str = who()) -> str:
    """Remove a player and all their games (opponents' tallies drop to match). Everyone below moves up a rung."""
    with tx():
        p = player(name)
        for g in q("select * from game where ? in (white, black)", [p["k"]]).fetchall():
            tally(g["white"], g["black"], g["result"], -1)
        q("delete from game where ? in (white, black)", [p["k"]])
        q("delete from player where k=?", [p["k"]])
        if V != "leave_leaves_gap":
            q("update player set rung=rung-1 where rung>?", [p["rung"]])
        return f"OK {p['name']} has left"


@cmd
def rename(
    name: str = who("current name"),
    new_name: str = Field(description="new name, not in use by anyone else", min_length=1, max_length=60),
) -> str:
    """Change a player's name. They keep their rung, grade and games."""
    with tx():
        p = player(name)
        check_name(new_name, p["k"])
        q("update player set k=?, name=? where k=?", [fold(new_name), new_name.strip(), p["k"]])
        if V != "rename_loses_games":
            for side in "white", "black":
                q(f"update game set {side}=? where {side}=?", [fold(new_name), p["k"]])
        return f"OK {p['name']} is now {new_name.strip()}"


@cmd
def whois(name: str = who()) -> str:
    """One player's rung, grade and tally of the games on record."""
    with tx():
        p = player(name)
        return "\n".join(f"{k}: {p[k]}" for k in ("name", "rung", "grade", "won", "drawn", "lost"))


@cmd
def standings() -> str:
    """The whole ladder from the top. Rungs run 1, 2, 3... with one player on each and no gaps."""
    with tx():
        rows = q("select * from player order by rung").fetchall()
        return "\n".join(
            ["RUNG  GRADE    W    D    L  NAME"]
            + ["{rung:>4}  {grade:>5}  {won:>3}  {drawn:>3}  {lost:>3}  {name}".format(**p) for p in rows]
            + [f"({len(rows)} players)"]
        )


@cmd
def report(
    white: str = who("name of the player with white"),
    black: str = who("name of the player with black"),
    result: Literal["1-0", "0-1", "draw"] = Field(description="1-0 if white won, 0-1 if black won"),
    comment: str = Field("", description="remark on the game", max_length=300),
) -> str:
    """Record a game between two different players. A winner who was below the loser swaps rungs with them."""
    with tx():
        w, b = player(white), player(black)
        if w["k"] == b["k"]:
            raise ToolError("a game needs two different players")
        no = q(
            "insert into game (white, black, result, comment) values (?,?,?,?)", [w["k"], b["k"], result, comment]
        ).lastrowid
        tally(w["k"], b["k"], result, 1)
        winner, loser = (w, b) if result == "1-0" else (b, w)
        if result != "draw" and winner["rung"] > loser["rung"]:
            con.executemany(
                "update player set rung=? where k=?", [(loser["rung"], winner["k"]), (winner["rung"], loser["k"])]
            )
        return "OK " + game_line(game(no))


@cmd
def games(name: str = Field("", description="only this player's games; leave empty for everyone's")) -> str:
    """Games on record, latest first."""
    with tx():
        rows = (
            q("select * from game where ? in (white, black) order by no desc", [player(name)["k"]])
            if name
            else q("select * from game order by no desc")
        ).fetchall()
        return "\n".join([game_line(g) for g in rows] + [f"({len(rows)} games)"])


@cmd
def annotate(
    no: int = game_no(), comment: str = Field(description="new remark; empty removes it", max_length=300)
) -> str:
    """Replace the comment on one game."""
    with tx():
        g = game(no)
        if V == "annotate_hits_rematches":
            q("update game set comment=? where white=? and black=?", [comment, g["white"], g["black"]])
        else:
            q("update game set comment=? where no=?", [comment, no])
        return "OK " + game_line(game(no))


@cmd
def void(no: int = game_no()) -> str:
    """Delete a game and take it off both players' won/drawn/lost tallies. Rungs stay as they are."""
    with tx():
        g = game(no)
        q("delete from game where no=?", [no])
        if V != "void_keeps_tally":
            tally(g["white"], g["black"], g["result"], -1)
        return f"OK game #{no} deleted"


app.run()
