"""Sync through a folder: the first one, one with nothing new, and one with a new turn."""

import json
import shutil
from functools import partial

from benchmarks.bench import COST_UNITS, Table, measure, measure_floor
from benchmarks.synthetic import write_archive

SIZES = (20_000_000, 200_000_000)
BYTES_PER_SESSION = 2_000_000
SYNC = ["agent-relay", "sync", "--json"]


def run(bench, sizes=SIZES):
    first = Table(
        "A first sync (MB of transcript a second, by wall time)",
        [
            "Transcripts",
            "Send",
            "Receive",
            "Import and send",
            "Its floor",
            "On the remote",
        ],
    )
    later = Table(
        f"Later syncs ({COST_UNITS})",
        [
            "Transcripts",
            "Nothing new",
            "Its requests",
            "One new turn",
            "The turn in its transcript",
            "Moved",
        ],
    )
    for size in sizes:
        with bench.sandbox() as laptop, bench.sandbox() as server:
            threads = write_archive(laptop.home, [laptop.project], size // BYTES_PER_SESSION, size)
            megabytes = sum(thread.size for thread in threads) / 1e6
            *costs, stored = first_syncs(bench, laptop, server)
            rates = [f"{megabytes / cost.wall_ms * 1000:,.0f}" for cost in costs]
            first.add(f"{megabytes:,.0f} MB", *rates, f"{stored / 1e6:,.1f} MB")
            later.add(f"{megabytes:,.0f} MB", *later_syncs(bench, laptop, threads[-1]))
    yield first
    yield later


def first_syncs(bench, laptop, server):
    key = laptop.agent_relay("sync", "key").stdout
    laptop.env["AGENT_RELAY_SYNC_KEY"] = server.env["AGENT_RELAY_SYNC_KEY"] = key
    server.run("git", "clone", laptop.project, clone := server.root / "clone")
    remote = laptop.root / "remote"

    def empty(box, *others):
        for folder in (box.home / ".agent-relay", *others):
            shutil.rmtree(folder, ignore_errors=True)

    def import_and_send(measure=measure):
        empty(laptop, remote)
        return measure(laptop, *SYNC, remote)

    def send():
        empty(laptop, remote)
        laptop.agent_relay("import")
        return measure(laptop, *SYNC, remote)

    def receive():
        empty(server)
        return measure(server, *SYNC, remote, cwd=clone)

    costs = bench.race(send, receive, import_and_send, partial(import_and_send, measure_floor))
    sent, received, cold, _ = (json.loads(cost.stdout) for cost in costs)
    assert cold["sent"] == sent["sent"] == received["received"] > 0
    return *costs, sent["bytes_sent"]


def later_syncs(bench, box, thread):
    idle = bench.repeat(partial(measure, box, *SYNC))
    assert not json.loads(idle.stdout)["sent"]
    before = thread.size
    thread.add_turn()
    turn = measure(box, *SYNC)
    moved = json.loads(turn.stdout)["bytes_sent"]
    sizes = [f"{size / 1000:,.1f} kB" for size in (thread.size - before, moved)]
    return idle, json.loads(idle.stdout)["requests"], turn, *sizes
