"""The rows, by name. Each checks that its work was really done, and raises `Invalid` if not."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarks.measure import Line, Settings
from benchmarks.rows import bench, check, compare, libraries, mock, openapi, sandbox, scale, services, start, suite


@dataclass(frozen=True)
class Row:
    measure: Callable[[Settings], Iterator[Line]]
    about: str
    programs: tuple[str, ...] = ()
    """What it needs from the system."""


ROWS = {
    "suite": Row(suite.isolated, "50 tests on server-filesystem, beside mcp-assert"),
    "suite-reuse": Row(suite.reusing, "the same, both with --reuse-server"),
    "mock-http": Row(mock.over_http, "the mock under load, beside nginx and aimock", ("nginx", "wrk")),
    "mock-pipe": Row(mock.piped, "one piped request to the mock, beside a process start"),
    "replay": Row(mock.replay, "replay from 100,000 exchanges, beside 1,000", ("wrk",)),
    "bench-rate": Row(bench.rate, "bench's rate beside wrk's, and its memory", ("wrk",)),
    "bench-accuracy": Row(bench.accuracy, "bench's latencies on a mock with a known delay and one stall"),
    "check-contract": Row(check.contract, "check on contracts of 1,000 and 10,000 tools"),
    "check-live": Row(check.live, "check on server-filesystem and server-everything"),
    "check-wide": Row(check.wide, "check on 500 tools that take 200 ms each"),
    "check-folder": Row(check.folder, "check on a package with 100,000 files under node_modules"),
    "compare": Row(compare.beside_check, "compare beside check, and check with and without seeing inside the server"),
    "start": Row(start.processor_time, "the processor time of `test --list` and `call`"),
    "libraries": Row(libraries.overhead, "connecting and calling from TypeScript and Python, beside the SDKs' clients"),
    "sandbox": Row(sandbox.start, "a server's start in the sandbox, beside its start outside"),
    "sandbox-copy": Row(sandbox.copy, "the same in a confined copy of a project with a 500 MB node_modules"),
    "postgres-reset": Row(services.reset, "a fresh PostgreSQL for each test that writes", ("psql",)),
    "openapi": Row(openapi.load, "loading an OpenAPI description of over 5 MB, beside one with a tenth of the paths"),
    "scale": Row(scale.tenfold, "time and memory at ten times the usual size of suites, recordings and reports"),
}
