"""What the brief holds at real compactions, what each arm of the replay misses, and its time."""

import json
from functools import partial
from pathlib import Path

from agent_relay.memory.evaluation.replay import ARMS, Score, replay
from agent_relay.relay import Relay
from benchmarks.bench import COST_UNITS, Table, measure
from benchmarks.synthetic import FORMATS
from tests.support.brief_coverage import EDITED, TOUCHED_NEXT, TYPED, coverage, histories, share

BUDGETS = (2000, 5000)
SESSION_BYTES = 40_000_000


def run(bench):
    with bench.sandbox() as box, Relay.open(Path(box.root) / "corpus") as relay:
        sessions = list(histories(relay, sorted(bench.corpus.glob("*/*.gz"))))
    yield _coverage(sessions)
    yield _replay(sessions)
    yield _time(bench)


def _coverage(sessions):
    found = coverage(sessions)
    table = Table("Held at real compactions", ["", "The brief", "Readable summaries"])
    for wanted in (EDITED, TOUCHED_NEXT, TYPED):
        arms = (found[wanted, arm] for arm in ("brief", "summary"))
        table.add(wanted, *(f"{share(items):.1%} of {len(items)}" for items in arms))
    return table


def _replay(sessions):
    table = Table("Items needed next that are missed", ["Tokens", "Cuts", "Needed", *ARMS])
    for budget in BUDGETS:
        cuts = [cut for root, history in sessions for cut in replay(history, [root], budget)]
        summarised = [cut for cut in cuts if cut.summarised]
        for name, score in (("in all", Score.of(cuts)), ("at summaries", Score.of(summarised))):
            missed = (score.missed.get(arm, "-") for arm in ARMS)
            table.add(f"{budget:,}", f"{score.cuts} {name}", score.needed, *missed)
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
