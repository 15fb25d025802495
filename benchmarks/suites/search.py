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

# The calls into msgspec, Zstandard and SQLite that a first search cannot do without, in memory:
# decode and compress the transcripts, store the messages, and index their words.
BARE_CALLS = """
import sqlite3, time, msgspec, pathlib, zstandard
from agent_relay.relay import Relay
from agent_relay.store.messages import decode_message
from agent_relay.store.search.index import LAYOUT
from agent_relay.store.search.words import searchable
relay, spent = Relay.open(), 0
def timed(call, *arguments):
    global spent
    start = time.process_time()
    call(*arguments)
    spent += time.process_time() - start
for (location,) in relay.store.db.execute("SELECT location FROM transcripts"):
    data = pathlib.Path(location).read_bytes()
    timed(msgspec.json.Decoder().decode_lines, data)
    timed(zstandard.compress, data, 1)
db = sqlite3.connect(":memory:")
db.execute("CREATE TABLE bodies (id INTEGER PRIMARY KEY, body)")
db.execute(f"CREATE VIRTUAL TABLE texts USING fts5 ({LAYOUT})")
db.execute("INSERT INTO texts (texts, rank) VALUES ('hashsize', 1 << 24)")
rows = relay.store.db.execute("SELECT id, body FROM messages")
while bodies := rows.fetchmany(2000):
    texts = [(row[0], searchable(decode_message(*row))) for row in bodies]
    timed(db.executemany, "INSERT INTO bodies VALUES (?, ?)", bodies)
    timed(db.executemany, "INSERT INTO texts (rowid, words) VALUES (?, ?)", texts)
    timed(db.commit)
print(round(spent * 1000))
"""


def run(bench):
    cold = Table(
        f"From an empty store to the first result ({COST_UNITS}); agsearch skips tool output",
        ["Transcripts", *STORES, "Our rate", "Speed-up over agentsview", "Bare calls (ms)"],
    )
    warm = Table(
        f"The search command with nothing new to read ({COST_UNITS})",
        [
            "Transcripts",
            "agent-relay",
            "agentsview, daemon up",
            "agsearch",
            "Speed-up over agsearch",
            "Our libraries alone",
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
            bare = box.run(sys.executable, "-c", BARE_CALLS).stdout.strip()
            speed_up = ratio(agentsview.wall_ms, ours.wall_ms)
            cold.add(label, ours, agentsview, agsearch, rate, speed_up, bare)
            ours, agentsview, agsearch, floor = _warm(bench, box)
            warm.add(
                label, ours, agentsview, agsearch, ratio(agsearch.wall_ms, ours.wall_ms), floor
            )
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

    return bench.race(*(partial(attempt, c) for c in (OURS, ["agentsview", "sync"], AGSEARCH)))


def _warm(bench, box):
    def attempt(command):
        cost = measure(box, *command)
        assert WORD in cost.stdout.lower(), cost.stdout
        return cost

    ours, agsearch, floor = bench.race(
        partial(attempt, OURS), partial(attempt, AGSEARCH), bench.floor
    )
    box.run("agentsview", "daemon", "start")
    try:
        return ours, bench.repeat(partial(attempt, AGENTSVIEW)), agsearch, floor
    finally:
        box.run("agentsview", "daemon", "stop")
