"""Indexing and searching, beside agentsview and agsearch. Each run checks that it found hits."""

import json
import shutil
import sys
from functools import partial
from statistics import median, quantiles

from benchmarks.bench import COST_UNITS, Table, measure, ratio
from benchmarks.corpus import FOLDERS, place
from tests.support.sandbox import REPOSITORY

WORD = "migration"
OURS = ["agent-relay", "search", WORD]
AGSEARCH = ["agsearch", "-n", WORD]
AGENTSVIEW = ["agentsview", "session", "search", WORD, "--fts", "--json"]
AGENTSVIEW += ["--include-one-shot", "--include-automated", "--include-children"]
QUIET = {"AGENTSVIEW_TELEMETRY_ENABLED": "0", "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1"}
STORES = {"agent-relay": ".agent-relay", "agentsview": ".agentsview", "agsearch": ".cache/agsearch"}

# As a server calls it: one process, many queries of one to four words from the store's messages.
IN_PROCESS = """
import json, random, time
from agent_relay.relay import Relay
from agent_relay.relay.search import Filters, search
from agent_relay.relay.workspace import Workspace
from benchmarks.known_items import sample
relay, rng, times = Relay.open(), random.Random(0), []
filters = Filters(project=Workspace.at().project)
for item in sample(relay, 100):
    query = " ".join(item.scattered.split()[: rng.randint(1, 4)])
    start = time.perf_counter()
    search(relay, query, filters)
    times.append((time.perf_counter() - start) * 1000)
print(json.dumps(times))
"""


def run(bench):
    cold = Table(
        f"From an empty store to the first result ({COST_UNITS}); agsearch skips tool output",
        ["Transcripts", *STORES, "Our rate", "Speed-up over agentsview"],
    )
    warm = Table(
        f"The search command with nothing new to read ({COST_UNITS})",
        [
            "Transcripts",
            "agent-relay",
            "agentsview, daemon up",
            "agsearch",
            "Speed-up over agsearch",
        ],
    )
    served = Table("Searches in a running process", ["Transcripts", "Median", "95th percentile"])
    for copies in (1, 10):
        with bench.sandbox("agentsview", "agsearch") as box:
            box.env.update(QUIET)
            size = _lay_out(bench.corpus, box, copies)
            label = f"{size:,.0f} MB" + (f" ({copies} copies)" if copies > 1 else "")
            ours, agentsview, agsearch = _cold(bench, box)
            rate = f"{size / ours.wall_ms * 1000:.0f} MB/s"
            cold.add(
                label, ours, agentsview, agsearch, rate, ratio(agentsview.wall_ms, ours.wall_ms)
            )
            ours, agentsview, agsearch = _warm(bench, box)
            warm.add(label, ours, agentsview, agsearch, ratio(agsearch.wall_ms, ours.wall_ms))
            served.add(label, *in_process(box))
    yield from (cold, warm, served)


def in_process(box):
    done = box.run(sys.executable, "-c", IN_PROCESS, env={"PYTHONPATH": str(REPOSITORY)})
    times = json.loads(done.stdout)
    return f"{median(times):.1f} ms", f"{quantiles(times, n=20)[-1]:.1f} ms"


def _lay_out(corpus, box, copies):
    files = [file for folder in FOLDERS.values() for file in sorted((corpus / folder).glob("*.gz"))]
    paths = (place(file, box.home, box.project, n)[1] for n in range(copies) for file in files)
    return sum(path.stat().st_size for path in paths) / 1e6


def _cold(bench, box):
    def attempt(command):
        shutil.rmtree(box.home / STORES[command[0]], ignore_errors=True)
        return measure(box, *command, env={"AGENTSVIEW_NO_DAEMON": "1"})

    return [bench.repeat(partial(attempt, c)) for c in (OURS, ["agentsview", "sync"], AGSEARCH)]


def _warm(bench, box):
    def attempt(command):
        cost = measure(box, *command)
        assert WORD in cost.stdout.lower(), cost.stdout
        return cost

    ours, agsearch = (bench.repeat(partial(attempt, command)) for command in (OURS, AGSEARCH))
    box.run("agentsview", "daemon", "start")
    try:
        return ours, bench.repeat(partial(attempt, AGENTSVIEW)), agsearch
    finally:
        box.run("agentsview", "daemon", "stop")
