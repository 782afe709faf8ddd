"""HTTP requests to a server: one at a time to see its answers, or as fast as wrk can send them."""

import http.client
import json
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks import peers
from benchmarks.inputs.calls import INITIALIZE, INITIALIZED, Call, compact
from benchmarks.processes import Invalid, require, run

CONNECTIONS = 32
SCRIPT = Path(__file__).with_name("post.lua")
HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


@dataclass(frozen=True)
class Response:
    body: str
    session: str | None


def send(method: str, url: str, body: str | None = None, session: str | None = None) -> Response:
    parts = urlsplit(url)
    try:
        with closing(http.client.HTTPConnection(parts.netloc, timeout=30)) as connection:
            connection.request(method, parts.path, body, HEADERS | ({"Mcp-Session-Id": session} if session else {}))
            response = connection.getresponse()
            text = response.read().decode()
    except (OSError, http.client.HTTPException) as error:
        raise Invalid(f"{method} {url} failed: {error}") from error
    require(response.status < 300, f"{method} {url} gave HTTP {response.status}: {text[:500]}")
    return Response(text, response.getheader("Mcp-Session-Id"))


def open_session(url: str) -> str | None:
    session = send("POST", url, compact(INITIALIZE)).session
    send("POST", url, compact(INITIALIZED), session)
    return session


class Wrk:
    """Load on one server, which is first shown to answer rightly. That also warms it up.

    To read answers would slow wrk down, and flatter whatever is compared with a faster server. So a timed run checks
    only their status and their size, which must be that of the answers that were read.
    """

    def __init__(self, file: Path, url: str, calls: list[Call], session: str | None = None) -> None:
        self.file, self.url, self.session = file, url, session
        self.calls_made = 0
        file.write_text("".join(f"{call.request()}\t{call.answer}\n" for call in calls))
        read = self.counts(CONNECTIONS if len(calls) == 1 else 1, 1, "verify")
        self.answer_bytes = round(read["bytes"] / read["requests"])

    def counts(self, connections: int, seconds: int, *mode: str) -> dict[str, int]:
        session = ["-H", f"Mcp-Session-Id: {self.session}"] if self.session else []
        flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "-s", str(SCRIPT), *session]
        done = run([peers.system_program("wrk"), *flags, self.url, "--", self.file, *mode], self.file.parent)
        counts: dict[str, int] = json.loads(done.stdout.splitlines()[-1])
        require(counts["requests"] and not counts["errors"], f"errors or wrong answers under load:\n{done.stdout}")
        self.calls_made += counts["requests"]
        return counts

    def rate(self, seconds: int) -> float:
        """Answers per second."""
        counts = self.counts(CONNECTIONS, seconds)
        # Each connection may be in the middle of an answer when the time is up.
        surplus = counts["bytes"] - counts["requests"] * self.answer_bytes
        require(0 <= surplus <= CONNECTIONS * self.answer_bytes, f"answers from {self.url} changed size under load")
        return counts["requests"] / counts["microseconds"] * 1e6
