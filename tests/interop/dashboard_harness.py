"""Runs the dashboard, and talks to it over plain HTTP."""

import contextlib
import http.client
import json
import subprocess
from dataclasses import dataclass
from urllib.parse import parse_qs, urlencode, urlsplit

from harness import BINARY, ENV, PATIENCE, report
from judge_harness import contract


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str


class Dashboard:
    def __init__(self, process):
        self.process, self.link = process, process.stdout.readline().strip()
        parts = urlsplit(self.link)
        assert parts.hostname == "127.0.0.1", self.link
        self.port, self.url, [self.token] = parts.port, f"http://{parts.netloc}", parse_qs(parts.query)["token"]
        self.bearer = {"Authorization": f"Bearer {self.token}"}

    def send(self, method, path, body=None, headers=None):
        """With the token, unless `headers` are given."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request(method, path, body, self.bearer if headers is None else headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())

    def reviews(self):
        return {it["id"]: it for it in json.loads(self.send("GET", "/api/reviews").text)}

    def decide(self, action, number=1, headers=None, **form):
        if "version" not in form:
            form["version"] = self.reviews()[number]["version"]
        form = {"reviewer": "security team", "comment": "Read in full."} | form
        return self.send("POST", f"/review/{number}/{action}", urlencode(form), headers).status


@contextlib.contextmanager
def dashboard(*args, env=None):
    command = [str(word) for word in (BINARY, "dashboard", "--port", 0, *args)]
    streams = dict(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    with subprocess.Popen(command, env=ENV | (env or {}), **streams) as process:
        try:
            yield Dashboard(process)
        finally:
            process.kill()


def submit(*tools, gates="5", flags=(), status=3, **info):
    """Runs gate 5 on a contract with these tools."""
    return report("check", "--gates", gates, *flags, contract(*tools, **info), status=status)
