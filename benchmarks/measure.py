"""What every row shares: its settings, interleaved rounds, and the table that it adds lines to."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    folder: Path
    """For inputs and logs; also the working folder of every process."""
    quick: bool

    @property
    def rounds(self) -> int:
        return 1 if self.quick else 5

    @property
    def seconds(self) -> int:
        """How long a round of load lasts."""
        return 2 if self.quick else 5


def medians(rounds: int, *sides: Callable[[], float]) -> list[float]:
    """Measures each side once in every round, so that a change in the machine's speed falls on all of them."""
    samples: list[list[float]] = [[] for _ in sides]
    order = list(zip(sides, samples, strict=True))
    for _ in range(rounds):
        for side, taken in order:
            taken.append(side())
        order.reverse()
    return [statistics.median(taken) for taken in samples]


@dataclass(frozen=True)
class Line:
    work: str
    ours: str
    beside: str = ""
    ratio: float | None = None
    """Our figure divided by the one beside it, unless the target says otherwise."""
    target: str = ""
    met: bool | None = None

    def cells(self) -> list[str]:
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}"
        result = {True: "met", False: "**missed**", None: ""}[self.met]
        return [self.work, self.ours, self.beside, ratio, self.target, result]


def table(lines: list[Line]) -> str:
    head = ["Work", "mcprove", "Compared with", "Ratio", "Target", "Result"]
    head_row, *rows = (f"| {' | '.join(cells)} |" for cells in [head, *(line.cells() for line in lines)])
    return "\n".join([head_row, "|---" * len(head) + "|", *rows])
