"""What `compare` costs beside `check`, and what seeing inside a server adds to `check`."""

import json
import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import Line, Settings, medians
from benchmarks.processes import require, run


def seconds(folder: Path, words: list[str], server: list[str], member: str) -> float:
    """`member` is what the report holds only if the work was done."""
    done = run([peers.mcprove(), *words, "--format", "json", "--", *server], folder, exit_code=None)
    require(json.loads(done.stdout).get(member), f"`{words[0]}` gave no `{member}`")
    return done.seconds


def beside_check(settings: Settings) -> Iterator[Line]:
    (data := settings.folder / "compared").mkdir(exist_ok=True)
    servers = {
        "server-filesystem": [str(peers.reference_servers() / "mcp-server-filesystem"), str(data)],
        "mcp-server-time": [str(peers.python_with_sdk().with_name("mcp-server-time"))],
    }
    for name, server in servers.items():
        work = [
            (["check", "--no-instrument"], "tools"),
            (["check"], "code_coverage"),
            (["compare", "--base", shlex.join(server)], "compared"),
        ]
        sides = [partial(seconds, settings.folder, words, server, member) for words, member in work]
        blind, check, compare = medians(min(settings.rounds, 3), *sides)
        ratio = compare / check
        yield Line(f"`compare` of {name}", f"{compare:.1f} s", f"`check`, {check:.1f} s", ratio, "under 2", ratio < 2)
        ratio, beside = check / blind, f"with `--no-instrument`, {blind:.1f} s"
        yield Line(f"`check` of {name}", f"{check:.1f} s", beside, ratio, "under 1.25", ratio < 1.25)
