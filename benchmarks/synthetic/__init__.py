"""Seeded, made-up transcripts of any size, in the formats of Claude Code and Codex."""

import os
import random
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.synthetic.claude import ClaudeThread
from benchmarks.synthetic.codex import CodexThread
from benchmarks.synthetic.thread import Thread

FORMATS: dict[str, type[Thread]] = {"claude": ClaudeThread, "codex": CodexThread}
WORTH_A_POOL = 200_000_000


def write_archive(
    home: Path, projects: list[Path], sessions: int, size: int, days: int = 365, seed: int = 0
) -> list[Thread]:
    """Sessions of about `size` bytes in all, up to today: many small ones and a few huge."""
    rng = random.Random(seed)
    weights = [rng.lognormvariate(0, 1.3) for _ in range(sessions)]
    scale, now = size / sum(weights), datetime.now(UTC)
    threads = []
    for number in range(sessions):
        start = now - timedelta(days=days * (1 - number / sessions))
        kind = rng.choice([ClaudeThread, ClaudeThread, CodexThread])
        threads.append(kind(home, rng.choice(projects), seed=f"{seed}/{number}", start=start))
    sizes = [max(1, round(weight * scale)) for weight in weights]
    if size < WORTH_A_POOL:
        return list(map(_write, threads, sizes))
    with ProcessPoolExecutor() as pool:
        return list(pool.map(_write, threads, sizes, chunksize=20))


def _write(thread: Thread, size: int) -> Thread:
    last_used = thread.grow_to(size).clock.timestamp()
    os.utime(thread.path, (last_used, last_used))
    return thread
