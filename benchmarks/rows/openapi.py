"""How long a large OpenAPI description takes to load, and how that grows with its paths."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import peers
from benchmarks.inputs import descriptions
from benchmarks.measure import Line, Settings, medians
from benchmarks.processes import Command, require, run

PATHS = 1_000
MOST_SECONDS = 1
MOST_GROWTH = 12
WRAPPER = Path(__file__).resolve().parents[2] / "tests/servers/desk.py"


def one_call(folder: Path, description: Path, paths: int) -> Callable[[], float]:
    """The whole of a `call` whose tool asks for the description's last path."""
    last = f"kind{paths - 1}"
    flags: Command = ["--openapi", description, "--env", "DESK_API={{upstream}}", "--env", "FAULTS=raw"]
    command: Command = [peers.mcprove(), "call", "send", "method=GET", f"path=/{last}/7", *flags]

    def once() -> float:
        done = run([*command, "--", sys.executable, "-S", WRAPPER], folder)
        require(last in done.stdout, "the description's example did not come back")
        return done.seconds

    return once


def load(settings: Settings) -> Iterator[Line]:
    counts = [1, PATHS // 10, PATHS]
    files = [descriptions.write(settings.folder, count) for count in counts]
    megabytes = files[-1].stat().st_size / 1e6
    require(megabytes > 5, "the description is too small")
    calls = [one_call(settings.folder, file, count) for file, count in zip(files, counts, strict=True)]
    least, short, long = medians(settings.rounds, *calls)
    what = f"`call` with a description of {PATHS:,} paths, {megabytes:.1f} MB"
    yield Line(what, f"{long:.2f} s", f"1 path: {least:.2f} s", long / least, "at most 1 s", long <= MOST_SECONDS)
    beside, growth = f"{PATHS // 10} paths: {short:.2f} s", long / short
    yield Line("the same", f"{long:.2f} s", beside, growth, f"at most {MOST_GROWTH}", growth <= MOST_GROWTH)
