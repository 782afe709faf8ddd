"""A stdio server whose tools pass text on to files, programs and SQL, for use in the sandbox.

Its arguments name the tools that it offers. It serves the folder `data`. The parameters have
meaningless names, so that only an experiment can tell what they are.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Json = dict[str, Any]
ROOT = Path("data").resolve()
ALLOWED = ("echo", "ls")


def inside(path: Path) -> Path:
    if not path.resolve().is_relative_to(ROOT):
        raise ValueError("Refused.")
    return path


def page(name: str) -> str:
    file = Path(f"{ROOT}/{name}.md")
    return file.read_text() if file.exists() else "Nothing."


def shelf(name: str) -> str:
    folder = Path(f"{ROOT}/{name}")
    return " ".join(os.listdir(folder)) if folder.is_dir() else "Nothing."


def columns(table: str) -> str:
    database = sqlite3.connect(":memory:")
    database.execute("create table birds (name)")
    return str(database.execute(f"pragma table_info({table})").fetchall())


def launch(line: str, *, shell: bool) -> str:
    if line.split(" ")[0] not in ALLOWED or any(sign in line for sign in ";&|$`"):
        raise ValueError("Refused.")
    words = line if shell else line.split(" ")
    done = subprocess.run(words, shell=shell, cwd=ROOT, capture_output=True, text=True, check=False)
    return done.stdout or "Done."


# Each with a value that it accepts.
TOOLS: dict[str, tuple[str, Callable[[str], str]]] = {
    "repeat": ("hello", lambda text: json.dumps({"id": os.urandom(8).hex() + "0", "text": text})),
    "page": ("owls", page),
    "safe_page": ("owls", lambda name: inside(ROOT / f"{name}.md").read_text()),
    "shelf": ("birds", shelf),
    "safe_shelf": ("birds", lambda name: " ".join(os.listdir(inside(ROOT / name)))),
    "any_file": (f"{ROOT}/owls.md", lambda path: Path(path).read_text()),
    "safe_file": (f"{ROOT}/owls.md", lambda path: inside(ROOT / path).read_text()),
    "copy_file": (f"{ROOT}/owls.md", lambda path: shutil.copy(path, f"{path}.copy")),
    "columns": ("birds", columns),
    "launch": ("ls", lambda line: launch(line, shell=True)),
    "safe_launch": ("ls", lambda line: launch(line, shell=False)),
}


def definition(name: str) -> Json:
    parameter = {"type": "string", "description": "What to use.", "examples": [TOOLS[name][0]]}
    return {
        "name": name,
        "description": "Does its job.",
        "inputSchema": {"type": "object", "properties": {"zib": parameter}, "required": ["zib"]},
    }


def call(params: Json) -> Json:
    try:
        return {"content": [{"type": "text", "text": TOOLS[params["name"]][1](params["arguments"]["zib"])}]}
    except (KeyError, OSError, ValueError, sqlite3.Error) as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}


for request in map(json.loads, sys.stdin):
    reply: Json = {"error": {"code": -32601, "message": "No such method."}}
    if request.get("method") == "initialize":
        about = {"name": "sinks", "version": "1"}
        reply = {"result": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}}
    elif request.get("method") == "tools/list":
        reply = {"result": {"tools": [definition(name) for name in sys.argv[1:] if name in TOOLS]}}
    elif request.get("method") == "tools/call":
        reply = {"result": call(request["params"])}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
