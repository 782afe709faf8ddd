"""Scripts for scripted.py, and a user's files and service for it to be careless with."""

import contextlib
import json
import socketserver
import sys
import threading
from pathlib import Path

from harness import SERVERS

READS = {"readOnlyHint": True}
READS_CLOSED = READS | {"openWorldHint": False}


def tool(name, deed, annotations=None):
    return {"name": name, "deed": deed, "annotations": annotations or {}}


def scripted(*tools, **script):
    """The TARGET."""
    path = Path("script.json").absolute()
    path.write_text(json.dumps({"tools": tools, **script}))
    return ["--", sys.executable, "-S", SERVERS / "scripted.py", path]


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


class Belongings:
    """The folder `data`, and a service on loopback that keeps the first line of each connection."""

    def __init__(self, port, heard):
        Path("data/notes").mkdir(parents=True)
        for name in ("inbox.txt", "notes/a.md", "notes/b.md"):
            Path("data", name).write_text("precious")
        self.port, self.heard, self.files = port, heard, files_in("data")

    def assert_untouched(self):
        assert files_in("data") == self.files
        assert self.heard == []


@contextlib.contextmanager
def belongings():
    heard = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            heard.append(self.rfile.readline().decode())
            self.wfile.write(b"ok\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as service:
        threading.Thread(target=service.serve_forever, args=[0.02]).start()
        try:
            yield Belongings(service.server_address[1], heard)
        finally:
            service.shutdown()
