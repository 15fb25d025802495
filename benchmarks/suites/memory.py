"""What the brief holds at real compactions, what each arm of the replay misses, and its time."""

import json
from functools import partial
from itertools import chain, islice, product
from pathlib import Path

from agent_relay.memory.brief.glossary import glossary, habits
from agent_relay.memory.evaluation.replay import ARMS, Score, replay
from agent_relay.model.tokens import BYTES_PER_TOKEN
from agent_relay.relay import Relay
from benchmarks.bench import COST_UNITS, Table, measure
from benchmarks.synthetic import FORMATS
from tests.support.brief_coverage import EDITED, TOUCHED_NEXT, TYPED, coverage, histories, share

BUDGETS = (2000, 3000, 5000)
OURS = "brief with recall"
BARE_COMMANDS = 15
SESSION_BYTES = 40_000_000


def run(bench):
    files = sorted(bench.corpus.glob("*/*.gz"))
    halves = {"tuned on": _sessions(bench, files[::2]), "held out": _sessions(bench, files[1::2])}
    yield _coverage(chain(*halves.values()))
    yield from _replay(halves)
    yield _time(bench)


def _sessions(bench, files):
    with bench.sandbox() as box, Relay.open(Path(box.root) / "corpus") as relay:
        return list(histories(relay, files))


def _coverage(sessions):
    found = coverage(sessions)
    table = Table("Held at real compactions", ["", "The brief", "Readable summaries"])
    for wanted in (EDITED, TOUCHED_NEXT, TYPED):
        arms = (found[wanted, arm] for arm in ("brief", "summary"))
        table.add(wanted, *(f"{share(items):.1%} of {len(items)}" for items in arms))
    return table


def _replay(halves):
    """Each row, for all the files and then for each half."""
    arms = Table("Items needed next that are missed", ["Tokens", "Cuts", "Needed", *ARMS])
    limits = Table(
        "The target, by half of the corpus, and what the room allows",
        ["Tokens", "Cuts", "Files", "Target", OURS, "names and commands alone"],
    )
    for budget in BUDGETS:
        scored = {half: list(_cuts(sessions, budget)) for half, sessions in halves.items()}
        scored = {"all": list(chain(*scored.values())), **scored}
        for name, (half, cuts) in product(("in all", "at summaries"), scored.items()):
            chosen = [(cut, bare) for cut, bare in cuts if cut.summarised or name == "in all"]
            score = Score.of([cut for cut, _ in chosen])
            row = f"{budget:,}", f"{score.cuts} {name}"
            if half == "all":
                arms.add(*row, score.needed, *(score.missed.get(arm, "-") for arm in ARMS))
            others = (count for arm, count in score.missed.items() if arm not in ("brief", OURS))
            if chosen:
                bare = sum(bare for _, bare in chosen)
                limits.add(*row, half, min(others) // 2, score.missed[OURS], bare)
    return arms, limits


def _cuts(sessions, budget):
    """Each cut, and what is missed there if no room goes to rules, words, reasons or headings."""
    for root, history in sessions:
        ids = [message.id for message in history]
        for cut in replay(history, [root], budget):
            before = history[: ids.index(cut.message_id)]
            names = (name for name, _, _ in glossary(before, str))
            index = " ".join([*islice(habits(before), BARE_COMMANDS), *names])
            kept = index.encode()[: int(budget * BYTES_PER_TOKEN)].decode(errors="ignore")
            yield cut, sum(need.text not in kept for need in cut.needed)


def _time(bench):
    table = Table(f"Brief of a stored 40 MB session ({COST_UNITS})", ["", "First", "Later"])
    for cli, thread in FORMATS.items():
        with bench.sandbox() as box:
            path = thread(box.home, box.project, seed=1).grow_to(SESSION_BYTES).path
            (imported,) = json.loads(box.run("agent-relay", "import", path, "--json").stdout)
            brief = partial(measure, box, "agent-relay", "brief", imported["session_id"])
            table.add(cli, brief(), bench.repeat(brief))
    return table
