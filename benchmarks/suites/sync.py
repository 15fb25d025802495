"""Sync through a folder: the first one, one with nothing new, and one with a new turn."""

import json
from functools import partial

from benchmarks.bench import COST_UNITS, Table, measure
from benchmarks.synthetic import write_archive

SIZES = (20_000_000, 200_000_000)
BYTES_PER_SESSION = 2_000_000
SYNC = ["agent-relay", "sync", "--json"]


def run(bench, sizes=SIZES):
    first = Table(
        "A first sync (MB of transcript a second, by wall time)",
        ["Transcripts", "Import and send", "Send, once imported", "Receive", "On the remote"],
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
            *costs, stored = first_syncs(laptop, server)
            rates = [f"{megabytes / cost.wall_ms * 1000:,.0f}" for cost in costs]
            first.add(f"{megabytes:,.0f} MB", *rates, f"{stored / 1e6:,.1f} MB")
            later.add(f"{megabytes:,.0f} MB", *later_syncs(bench, laptop, threads[-1]))
    yield first
    yield later


def first_syncs(laptop, server):
    server.env["AGENT_RELAY_SYNC_KEY"] = laptop.agent_relay("sync", "key").stdout
    server.run("git", "clone", laptop.project, clone := server.root / "clone")
    cold = measure(laptop, *SYNC, laptop.root / "another-remote")
    send = measure(laptop, *SYNC, laptop.root / "remote")
    receive = measure(server, *SYNC, laptop.root / "remote", cwd=clone)
    sent, received = json.loads(send.stdout), json.loads(receive.stdout)
    assert json.loads(cold.stdout)["sent"] == sent["sent"] == received["received"] > 0
    return cold, send, receive, sent["bytes_sent"]


def later_syncs(bench, box, thread):
    idle = bench.repeat(partial(measure, box, *SYNC))
    assert not json.loads(idle.stdout)["sent"]
    before = thread.size
    thread.add_turn()
    turn = measure(box, *SYNC)
    moved = json.loads(turn.stdout)["bytes_sent"]
    sizes = [f"{size / 1000:,.1f} kB" for size in (thread.size - before, moved)]
    return idle, json.loads(idle.stdout)["requests"], turn, *sizes
