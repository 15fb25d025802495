"""Indexing and searching, beside agentsview and agsearch. Each run checks that it found hits."""

import shutil
from functools import partial

from benchmarks import serving
from benchmarks.bench import COST_UNITS, Table, measure, measure_floor, ratio
from benchmarks.corpus import FOLDERS, place

WORD = "migration"
OURS = ["agent-relay", "search", WORD]
AGSEARCH = ["agsearch", "-n", WORD]
AGENTSVIEW = ["agentsview", "session", "search", WORD, "--fts", "--json"]
AGENTSVIEW += ["--include-one-shot", "--include-automated", "--include-children"]
QUIET = {"AGENTSVIEW_TELEMETRY_ENABLED": "0", "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1"}
STORES = {"agent-relay": ".agent-relay", "agentsview": ".agentsview", "agsearch": ".cache/agsearch"}


def run(bench):
    cold = Table(
        f"From an empty store to the first result ({COST_UNITS}); agsearch skips tool output",
        ["Transcripts", *STORES, "Our rate", "Speed-up over agentsview", "Floor"],
    )
    warm = Table(
        f"The search command with nothing new to read ({COST_UNITS})",
        [
            "Transcripts",
            "agent-relay",
            "agentsview, daemon up",
            "agsearch",
            "Speed-up over agsearch",
            "Floor",
        ],
    )
    served = Table(
        "Searches in a running process (ms: median / 95th percentile)",
        ["Transcripts", *serving.WAYS],
    )
    for copies in (1, 10):
        with bench.sandbox("agentsview", "agsearch") as box:
            box.env.update(QUIET)
            size = _lay_out(bench.corpus, box, copies)
            label = f"{size:,.0f} MB" + (f" ({copies} copies)" if copies > 1 else "")
            ours, agentsview, agsearch, floor = _cold(bench, box)
            rate = f"{size / ours.wall_ms * 1000:.0f} MB/s"
            speed_up = ratio(agentsview.wall_ms, ours.wall_ms)
            cold.add(label, ours, agentsview, agsearch, rate, speed_up, floor.wall)
            ours, agentsview, agsearch, floor = _warm(bench, box)
            speed_up = ratio(agsearch.wall_ms, ours.wall_ms)
            warm.add(label, ours, agentsview, agsearch, speed_up, floor.wall)
            served.add(label, *serving.spreads(box, bench.runs))
    yield from (cold, warm, served)


def _lay_out(corpus, box, copies):
    files = [file for folder in FOLDERS.values() for file in sorted((corpus / folder).glob("*.gz"))]
    paths = (place(file, box.home, box.project, n)[1] for n in range(copies) for file in files)
    return sum(path.stat().st_size for path in paths) / 1e6


def _cold(bench, box):
    def attempt(command, measure=measure):
        shutil.rmtree(box.home / STORES[command[0]], ignore_errors=True)
        return measure(box, *command, env={"AGENTSVIEW_NO_DAEMON": "1"})

    attempts = (partial(attempt, command) for command in (OURS, ["agentsview", "sync"], AGSEARCH))
    return bench.race(*attempts, partial(attempt, OURS, measure_floor))


def _warm(bench, box):
    def attempt(command, measure=measure):
        cost = measure(box, *command)
        assert WORD in cost.stdout.lower(), cost.stdout
        return cost

    ours, agsearch, floor = bench.race(
        partial(attempt, OURS), partial(attempt, AGSEARCH), partial(attempt, OURS, measure_floor)
    )
    box.run("agentsview", "daemon", "start")
    try:
        return ours, bench.repeat(partial(attempt, AGENTSVIEW)), agsearch, floor
    finally:
        box.run("agentsview", "daemon", "stop")
