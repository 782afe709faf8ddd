"""Talks to `mcprove serve` on stdio."""

import contextlib
import json
import subprocess

from harness import BINARY, ENV, LEGACY


@contextlib.contextmanager
def session(*flags):
    """Yields a function that sends a message on stdio, and one that reads the next."""
    streams = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with subprocess.Popen([BINARY, "serve", *flags], env=ENV, **streams) as process:

        def send(method, params, **more):
            print(json.dumps({"jsonrpc": "2.0", "method": method, "params": params} | more), file=process.stdin)
            process.stdin.flush()

        def receive():
            return json.loads(process.stdout.readline())

        client = {"name": "test", "version": "1"}
        send("initialize", {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": client}, id=0)
        receive()
        send("notifications/initialized", {})
        try:
            yield send, receive
        finally:
            process.terminate()
