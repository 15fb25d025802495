"""Sync through a folder: the first one, one with nothing new, and one with a new turn."""

import json
import time
from contextlib import closing
from functools import partial

from agent_relay.relay import STORE_FILE
from agent_relay.store.database import connect
from agent_relay.store.sync.key import Key
from agent_relay.store.sync.segments import decode, unseal
from benchmarks.bench import COST_UNITS, Table, measure
from benchmarks.synthetic import write_archive
from tests.support.machines import segments

SIZES = (20_000_000, 200_000_000)
BYTES_PER_SESSION = 2_000_000
SYNC = ["agent-relay", "sync", "--json"]


def run(bench, sizes=SIZES):
    first = Table(
        "A first sync (MB of transcript a second, by wall time)",
        [
            "Transcripts",
            "Import and send",
            "`import` alone",
            "Send, once imported",
            "Receive",
            "Its library calls alone",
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
            *times, stored = first_syncs(laptop, server)
            rates = [f"{megabytes / ms * 1000:,.0f}" for ms in times]
            first.add(f"{megabytes:,.0f} MB", *rates, f"{stored / 1e6:,.1f} MB")
            later.add(f"{megabytes:,.0f} MB", *later_syncs(bench, laptop, threads[-1]))
    yield first
    yield later


def first_syncs(laptop, server):
    server.env["AGENT_RELAY_SYNC_KEY"] = laptop.agent_relay("sync", "key").stdout
    server.run("git", "clone", laptop.project, clone := server.root / "clone")
    bare = measure(laptop, "agent-relay", "import", env={"AGENT_RELAY_HOME": laptop.root / "bare"})
    cold = measure(laptop, *SYNC, laptop.root / "another-remote")
    send = measure(laptop, *SYNC, laptop.root / "remote")
    receive = measure(server, *SYNC, laptop.root / "remote", cwd=clone)
    sent, received = json.loads(send.stdout), json.loads(receive.stdout)
    assert json.loads(cold.stdout)["sent"] == sent["sent"] == received["received"] > 0
    floor = bare_receive(server, laptop.root / "remote")
    return *(c.wall_ms for c in (cold, bare, send, receive)), floor, sent["bytes_sent"]


def bare_receive(box, remote):
    """Milliseconds to decrypt, decompress and decode, and to insert rows that are ready."""
    key = Key.parse(box.env["AGENT_RELAY_SYNC_KEY"], "The key")
    with closing(connect(box.home / ".agent-relay" / STORE_FILE)) as db:
        rows = db.execute("SELECT * FROM messages").fetchall()
    started = time.perf_counter()
    for path in segments(remote):
        decode(unseal(path.read_bytes(), key))
    with closing(connect(box.root / "bare.db")) as db:
        db.execute("PRAGMA foreign_keys = OFF")
        with db.transaction():
            db.executemany(f"INSERT INTO messages VALUES ({','.join('?' * len(rows[0]))})", rows)
    return (time.perf_counter() - started) * 1000


def later_syncs(bench, box, thread):
    idle = bench.repeat(partial(measure, box, *SYNC))
    assert not json.loads(idle.stdout)["sent"]
    before = thread.size
    thread.add_turn()
    turn = measure(box, *SYNC)
    moved = json.loads(turn.stdout)["bytes_sent"]
    sizes = [f"{size / 1000:,.1f} kB" for size in (thread.size - before, moved)]
    return idle, json.loads(idle.stdout)["requests"], turn, *sizes
