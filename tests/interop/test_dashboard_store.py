"""The review database loses nothing and rewrites nothing."""

import contextlib
import http.client
import itertools
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dashboard_harness import dashboard, submit
from harness import PATIENCE, mcprove
from judge_harness import contract

DATABASE = Path(".mcprove/reviews.db")


def sql(statement):
    with contextlib.closing(sqlite3.connect(DATABASE, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def test_killing_the_dashboard_loses_no_acknowledged_decision():
    acknowledged, comments, counted = [], itertools.count(), threading.Semaphore(0)

    def keep_deciding(board, number):
        with contextlib.suppress(OSError, http.client.HTTPException, ValueError):
            for comment in map(str, comments):
                assert board.decide("escalate", number, comment=comment) == 303
                acknowledged.append(comment)
                counted.release()

    numbers = [submit(name=name)["review"]["id"] for name in ("one", "two", "three")]
    for more in range(3, 9):
        with ThreadPoolExecutor() as pool, dashboard() as board:
            writers = [pool.submit(keep_deciding, board, number) for number in numbers]
            while counted.acquire(blocking=False):
                pass
            assert all(counted.acquire(timeout=PATIENCE) for _ in range(more))
            board.process.kill()
        for writer in writers:
            writer.result()
    with dashboard() as board:
        assert len(board.reviews()) == 3
    assert set(acknowledged) <= {comment for (comment,) in sql("SELECT comment FROM events")}
    assert sql("PRAGMA integrity_check") == [("ok",)]


def test_of_decisions_made_at_once_one_is_saved():
    submit()
    with dashboard() as one, dashboard() as other, ThreadPoolExecutor(8) as pool:
        statuses = pool.map(lambda board: board.decide("reject", version=1), [one, other] * 4)
        assert sorted(statuses) == [303, *[409] * 7]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET action = 'approved'",
        "DELETE FROM events",
        "REPLACE INTO events SELECT id, review, at, 'other', action, comment, report FROM events",
        "UPDATE reviews SET contract_hash = ''",
        "DELETE FROM reviews",
        "REPLACE INTO reviews SELECT id, server, 'other' FROM reviews",
    ],
)
def test_rows_cannot_be_changed(statement):
    submit()
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        sql(statement)


def test_a_newer_or_broken_database_is_refused_and_left_alone():
    def assert_refused(reason):
        before = DATABASE.read_bytes()
        for command in (["dashboard", "--port", 0], ["check", "--gates", "5", contract()]):
            assert reason in mcprove(*command, status=2).stderr
        assert DATABASE.read_bytes() == before

    submit()
    sql("PRAGMA user_version = 99")
    assert_refused("newer")
    DATABASE.write_text("Not a database.\n" * 20)
    assert_refused("reviews.db")
