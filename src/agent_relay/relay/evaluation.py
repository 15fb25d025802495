"""Evaluating stored sessions."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from agent_relay.memory.evaluation import rates
from agent_relay.memory.evaluation.replay import BUDGET, Cut, Score, replay
from agent_relay.memory.evaluation.steps import Step, steps_of
from agent_relay.relay import Relay
from agent_relay.relay.briefing import folders_of
from agent_relay.relay.hooks.rehearsal import Rehearsal, Told


class Evaluation(Struct, frozen=True):
    sessions: int
    compactions: int
    after_compaction: rates.Rates
    elsewhere: rates.Rates
    budget: int
    at_summaries: Score
    at_other_cuts: Score


def steps(relay: Relay, session_id: str) -> Iterator[Step]:
    history = relay.store.messages.history(session_id)
    for step in steps_of(session_id, history, folders_of(relay, session_id)):
        step.targets = list(map(relay.mask, step.targets))
        yield step


def said(relay: Relay, session_id: str) -> Iterator[Told]:
    """Nothing for a subagent, which gets neither a brief nor recall."""
    if not any(r.progress.header.subagent_of for r in relay.store.threads.readings(session_id)):
        history = list(relay.store.messages.history(session_id))
        roots = folders_of(relay, session_id)
        yield from Rehearsal(history, roots, relay.config.context, relay.mask)


def evaluate(relay: Relay, session_ids: Iterable[str], budget: int = BUDGET) -> Evaluation:
    taken: list[Step] = []
    cuts: list[Cut] = []
    compactions = []
    for session_id in session_ids:
        history, roots = (
            list(relay.store.messages.history(session_id)),
            folders_of(relay, session_id),
        )
        taken += steps_of(session_id, history, roots)
        cuts += replay(history, roots, budget)
        compactions.append(sum(1 for message in history if message.compaction))
    return Evaluation(
        sessions=len(compactions),
        compactions=sum(compactions),
        after_compaction=rates.after_compaction(taken),
        elsewhere=rates.elsewhere(taken),
        budget=budget,
        at_summaries=Score.of([cut for cut in cuts if cut.summarised]),
        at_other_cuts=Score.of([cut for cut in cuts if not cut.summarised]),
    )
