"""Seeded, made-up transcripts of any size, in the formats of Claude Code and Codex."""

import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.synthetic.claude import ClaudeThread
from benchmarks.synthetic.codex import CodexThread
from benchmarks.synthetic.thread import Thread

FORMATS: dict[str, type[Thread]] = {"claude": ClaudeThread, "codex": CodexThread}


def write_archive(
    home: Path, projects: list[Path], sessions: int, size: int, days: int = 365, seed: int = 0
) -> list[Thread]:
    """Sessions of about `size` bytes in all, up to today: many small ones and a few huge."""
    rng = random.Random(seed)
    weights = [rng.lognormvariate(0, 1.3) for _ in range(sessions)]
    scale, now = size / sum(weights), datetime.now(UTC)
    threads = []
    for number, weight in enumerate(weights):
        start = now - timedelta(days=days * (1 - number / sessions))
        kind = rng.choice([ClaudeThread, ClaudeThread, CodexThread])
        thread = kind(home, rng.choice(projects), seed=f"{seed}/{number}", start=start)
        threads.append(thread.grow_to(round(weight * scale)))
    return threads
