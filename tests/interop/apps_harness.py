"""The apps in tests/servers/apps: servers with state, each with bugs that VARIANT switches on."""

import json
import sys
from pathlib import Path

from harness import INSTALLED, SERVERS, run

APPS = {app["name"]: app for app in json.loads((SERVERS / "apps/apps.json").read_text())}


def app(name):
    """The TARGET for an app, whose data is set up in the current folder."""
    entry = APPS[name]
    run("sh", "-c", entry["setup"])
    return target_of(entry, SERVERS / "apps")


def target_of(entry, folder):
    runtime, file, *args = entry["command"]
    program = ["node", INSTALLED / file] if runtime == "node" else [sys.executable, folder / file]
    return ["--", *program, *(arg.replace("{dir}", str(Path.cwd())) for arg in args)]


def files_here():
    return {path: path.read_bytes() for path in Path.cwd().rglob("*") if path.is_file()}
