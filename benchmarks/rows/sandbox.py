"""What the sandbox adds to the start of a server."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import Line, Settings, medians
from benchmarks.processes import Command, require, run

TARGET_MS = 50
COPY_TARGET_MS = 200
REFUSER = Path(__file__).resolve().parents[2] / "tests/servers/refuse.py"


def write_ms(folder: Path, server: Command, mode: str) -> float:
    """One start and one call, which writes a file."""
    note = folder / "note.txt"
    call: Command = ["call", "write_file", f"path={note}", "content=x", f"--sandbox={mode}"]
    done = run([peers.mcprove(), *call, "--", *server], folder)
    require(note.exists() == (mode == "off"), f"with --sandbox={mode}, the write went to the wrong side")
    note.unlink(missing_ok=True)
    return done.seconds * 1000


def list_ms(folder: Path, mode: str) -> float:
    """The same for a server that starts at once, so that its own spread hides nothing."""
    done = run([peers.mcprove(), "list", f"--sandbox={mode}", "--", peers.mcprove(), "demo-server"], folder)
    require("read_note" in done.stdout, "the demo server was not listed")
    return done.seconds * 1000


def start(settings: Settings) -> Iterator[Line]:
    folder = settings.folder
    filesystem = [peers.reference_servers() / "mcp-server-filesystem", folder]
    sides = {"the demo server": partial(list_ms, folder), "server-filesystem": partial(write_ms, folder, filesystem)}
    for name, side in sides.items():
        inside, outside = medians(8 * settings.rounds, partial(side, "require"), partial(side, "off"))
        yield Line(
            f"Starting {name} in the sandbox",
            f"{inside:.0f} ms",
            f"outside: {outside:.0f} ms",
            inside / outside,
            f"under {TARGET_MS} ms more",
            inside - outside < TARGET_MS,
        )


def project_with_packages(folder: Path) -> Path:
    """300 files of its own, and 500 MB in 20,000 files under node_modules."""
    project = folder / "project"
    for top, folders, size in [("src", 15, 8_000), ("node_modules", 1_000, 25_000)]:
        for number in range(folders):
            (project / top / f"part-{number}").mkdir(parents=True, exist_ok=True)
            for name in range(20):
                (project / top / f"part-{number}/{name}.js").write_bytes(b" " * size)
    return project


def list_without_namespaces_ms(project: Path, mode: str) -> float:
    """The shell shows that the server finds its packages, and where its write goes."""
    script = 'test -s node_modules/part-0/0.js && touch started && exec "$0" demo-server'
    listing: Command = [peers.mcprove(), "list", f"--sandbox={mode}", "--", "sh", "-c", script, peers.mcprove()]
    done = run([sys.executable, REFUSER, "unshare", *listing], project)
    require("read_note" in done.stdout, "the demo server was not listed")
    require((project / "started").exists() == (mode == "off"), f"with --sandbox={mode}, the write went astray")
    (project / "started").unlink(missing_ok=True)
    return done.seconds * 1000


def copy(settings: Settings) -> Iterator[Line]:
    side = partial(list_without_namespaces_ms, project_with_packages(settings.folder))
    inside, outside = medians(8 * settings.rounds, partial(side, "require"), partial(side, "off"))
    yield Line(
        "Starting a server in a confined copy of a project with a 500 MB node_modules",
        f"{inside:.0f} ms",
        f"outside: {outside:.0f} ms",
        inside / outside,
        f"under {COPY_TARGET_MS} ms more",
        inside - outside < COPY_TARGET_MS,
    )
