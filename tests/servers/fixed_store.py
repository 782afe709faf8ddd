"""The notes of backed.py, kept correctly in the folder that the file `store` names, which no copy can know of.

    fixed_store.py rename|sqlite|behind|at-exit
"""

import atexit
import os
import runpy
import sqlite3
import sys
import tempfile
import threading
from pathlib import Path

WAY, FOLDER = sys.argv[1], Path(Path("store").read_text())
FILE = FOLDER / "notes.json"
if WAY == "sqlite":
    database = sqlite3.connect(FOLDER / "notes.db", isolation_level=None)
    row = database.execute("select text from notes").fetchone()
held = row[0] if WAY == "sqlite" else FILE.read_text()


def flush() -> None:
    FILE.write_bytes(held.encode())


def save(_: Path, text: str) -> None:
    global held
    held = text
    if WAY == "rename":
        with tempfile.NamedTemporaryFile("w", delete=False) as draft:
            draft.write(text)
        os.replace(draft.name, FILE)
    elif WAY == "sqlite":
        database.execute("update notes set text = ?", [text])
    elif WAY == "behind":
        threading.Timer(0.05, flush).start()


if WAY == "at-exit":
    atexit.register(flush)
Path.read_text, Path.write_text = lambda _: held, save  # type: ignore[assignment, method-assign, misc]
sys.argv[1:] = ["--notes", "notes.json"]
runpy.run_path(str(Path(__file__).with_name("backed.py")))
