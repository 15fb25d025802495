"""What a suite works with: sandboxes, repeated measurements and tables."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from benchmarks.peers import install, install_ours
from tests.support.sandbox import Sandbox

STOPWATCH = Path(__file__).with_name("stopwatch.py")
LIBRARIES_ALONE = """
import gc, os
gc.disable()
import click, hashlib, msgspec, pathlib, shutil, sqlite3, tomllib, zstandard
os._exit(0)
"""


@dataclass(frozen=True)
class Cost:
    wall_ms: float
    cpu_ms: float
    peak_mb: float
    stdout: str = ""

    def __str__(self):
        return f"{self.wall_ms:,.0f} / {self.cpu_ms:,.0f} / {self.peak_mb:,.0f}"


COST_UNITS = "wall ms / CPU ms / peak MB"


@dataclass
class Table:
    title: str
    columns: list[str]
    rows: list[list] = field(default_factory=list)

    def add(self, *cells):
        self.rows.append(list(cells))

    def __str__(self):
        rows = [self.columns, ["---"] * len(self.columns), *self.rows]
        lines = [f"| {' | '.join(map(str, row))} |" for row in rows]
        return "\n".join([f"### {self.title}", "", *lines])


@dataclass(frozen=True)
class Bench:
    corpus: Path
    runs: int
    locomo: Path | None = None
    embedding_model: str | None = None

    @contextmanager
    def sandbox(self, *peers: str) -> Iterator[Sandbox]:
        """A throw-away machine, on whose PATH are the named peers and agent-relay as installed."""
        folders = [install_ours(), *map(install, peers)]
        with tempfile.TemporaryDirectory() as root, Sandbox(Path(root) / "box") as box:
            box.env["PATH"] = os.pathsep.join([*map(str, folders), box.env["PATH"]])
            yield box

    def repeat(self, attempt: Callable[[], Cost]) -> Cost:
        """Sum up several attempts, each of which prepares what it needs and calls `measure`."""
        return self.race(attempt)[0]

    def race(self, *attempts: Callable[[], Cost]) -> list[Cost]:
        """The same for several that take turns, so that a slow spell falls on all alike."""
        rounds = [[attempt() for attempt in attempts] for _ in range(self.runs)]
        return [
            Cost(
                wall_ms=min(cost.wall_ms for cost in costs),
                cpu_ms=median(cost.cpu_ms for cost in costs),
                peak_mb=max(cost.peak_mb for cost in costs),
                stdout=costs[-1].stdout,
            )
            for costs in zip(*rounds, strict=True)
        ]

    def floor(self) -> Cost:
        """Python with the libraries that a command needs, and no code of ours."""
        with self.sandbox() as box:
            return measure(box, install_ours() / "python", "-c", LIBRARIES_ALONE)


def measure(box: Sandbox, *command, **options) -> Cost:
    """Run a command once. It has to succeed. The options are those of `Sandbox.run`."""
    box.require_isolation(command, box.env)
    report = box.root / "cost"
    stopwatch = [sys.executable, "-I", "-S", STOPWATCH, report]
    done = box.run(*stopwatch, *command, **{"timeout": None, **options})
    return Cost(*map(float, report.read_text().split()), stdout=done.stdout)


def ratio(larger: float, smaller: float) -> str:
    return f"{larger / smaller:.1f}×"
