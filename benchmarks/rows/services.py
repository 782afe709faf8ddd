"""What it takes to put a seeded PostgreSQL back."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import peers
from benchmarks.measure import Line, Settings, medians
from benchmarks.processes import run

ROWS = 100_000
RESETS = 10
TARGET_MS = 1000
SEED = f"""
create table notes (id int primary key, text text);
insert into notes select id, md5(id::text) from generate_series(1, {ROWS}) as id;
"""


def suite_ms(folder: Path, tests: int) -> float:
    """Each test adds the same key, which fails unless the database was put back."""
    adds = [{"run": ["psql", "-c", "insert into notes values (0)"]}]
    suite = {
        "server": {"command": str(peers.mcprove()), "args": ["demo-server"], "services": ["postgres:seed.sql"]},
        "tests": [{"name": f"test {it}", "setup": adds, "steps": [{"list": "tools"}]} for it in range(tests)],
    }
    (folder / "resets.yaml").write_text(json.dumps(suite))
    return run([peers.mcprove(), "test", "resets.yaml"], folder).seconds * 1000


def reset(settings: Settings) -> Iterator[Line]:
    (settings.folder / "seed.sql").write_text(SEED)
    sides = [partial(suite_ms, settings.folder, tests) for tests in (1, 1 + RESETS)]
    first, with_resets = medians(settings.rounds, *sides)
    each = (with_resets - first) / RESETS
    yield Line(
        f"A further test on a fresh PostgreSQL with {ROWS:,} rows",
        f"{each:.0f} ms",
        f"the first, which seeds it: {first:.0f} ms",
        each / first,
        f"under {TARGET_MS} ms",
        each < TARGET_MS,
    )
