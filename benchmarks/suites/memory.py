"""What each arm of the replay misses, and how long a brief takes."""

import json
from functools import partial
from pathlib import Path

from agent_relay.memory.evaluation.replay import ARMS, Score, replay
from agent_relay.relay import Relay
from benchmarks.bench import COST_UNITS, Table, measure
from benchmarks.synthetic import FORMATS
from tests.support.corpus import histories

SESSION_BYTES = 40_000_000


def run(bench):
    with bench.sandbox() as box, Relay.open(Path(box.root) / "corpus") as relay:
        sessions = list(histories(relay, sorted(bench.corpus.glob("*/*.gz"))))
    yield _replay(sessions)
    yield _time(bench)


def _replay(sessions):
    table = Table("Names and commands needed next that are missed", ["Cuts", "Needed", *ARMS])
    cuts = [cut for root, history in sessions for cut in replay(history, [root])]
    for name, chosen in (("in all", cuts), ("at summaries", [c for c in cuts if c.summarised])):
        score = Score.of(chosen)
        missed = (score.missed.get(arm, "-") for arm in ARMS)
        table.add(f"{score.cuts} {name}", score.needed, *missed)
    return table


def _time(bench):
    table = Table(f"Brief of a stored 40 MB session ({COST_UNITS})", ["", "First", "Later"])
    for cli, thread in FORMATS.items():
        with bench.sandbox() as box:
            path = thread(box.home, box.project, seed=1).grow_to(SESSION_BYTES).path
            (imported,) = json.loads(box.run("agent-relay", "import", path, "--json").stdout)
            brief = partial(measure, box, "agent-relay", "brief", imported["session_id"])
            table.add(cli, brief(), bench.repeat(brief))
    return table
