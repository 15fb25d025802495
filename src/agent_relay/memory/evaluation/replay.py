"""Cutting a conversation, and scoring what five ways of going on would have kept of it."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from agent_relay.config import ContextConfig
from agent_relay.memory import recall
from agent_relay.memory.brief.layout import Cap
from agent_relay.memory.brief.render import render
from agent_relay.memory.evaluation.mentions import MentionIndex
from agent_relay.memory.evaluation.needs import Need, Vocabulary, needs, text_of
from agent_relay.memory.ledger.fold import Ledger
from agent_relay.memory.ledger.worklog import Worklog
from agent_relay.model.messages import Message
from agent_relay.model.tokens import BYTES_PER_TOKEN, clip, message_tokens, text_tokens

ARMS = ("truncation", "masking", "the CLI's summary", "brief", "brief with recall")
BUDGET = 5000
"""Tokens: about what a whole brief and a few recalls take."""
CUT_EVERY = 60_000
"""Tokens. After a real compaction an agent mostly uses what the summary kept; here it is free."""


class Cut(Struct, frozen=True):
    message_id: int
    summarised: bool
    """At a real compaction whose summary can be read. Only there do all five arms run."""
    needed: list[Need]
    missed: dict[str, list[Need]]


class Score(Struct, frozen=True):
    cuts: int
    needed: int
    missed: dict[str, int]

    @classmethod
    def of(cls, cuts: Sequence[Cut]) -> "Score":
        arms = [arm for arm in ARMS if cuts and all(arm in cut.missed for cut in cuts)]
        missed = {arm: sum(len(cut.missed[arm]) for cut in cuts) for arm in arms}
        return cls(len(cuts), sum(len(cut.needed) for cut in cuts), missed)


def replay(messages: Sequence[Message], roots: list[str], budget: int = BUDGET) -> Iterator[Cut]:
    """Each arm has `budget` tokens, recalled text included, and sees what precedes the cut."""
    ledger, tokens = Ledger(work=Worklog(roots)), 0
    vocabulary, index = Vocabulary(), MentionIndex(messages)
    for n, message in enumerate(messages):
        if message.compaction or (tokens > CUT_EVERY and message.role == "assistant"):
            tokens, first = 0, n + bool(message.compaction)
            if needed := needs(vocabulary, map(messages.__getitem__, range(first, len(messages)))):
                kept = _kept(messages, n, ledger, budget)
                after = messages[first : first + needed[-1].at]
                recalled = list(_recalled(after, ledger, index, kept["brief"], budget))
                yield _score(message, needed, kept, recalled)
        ledger.fold([message])
        if message.spoken:
            vocabulary.add(message)
            tokens += message_tokens(message)


def _kept(messages: Sequence[Message], cut: int, ledger: Ledger, budget: int) -> dict[str, str]:
    compaction = messages[cut].compaction
    summary = compaction.summary if compaction else ""
    return {
        "truncation": _newest(messages, cut, budget, output=True),
        "masking": _newest(messages, cut, budget, output=False),
        **({"the CLI's summary": clip(summary, budget)} if summary else {}),
        "brief": render(ledger, Cap.of_tokens(budget), ContextConfig()),
    }


def _score(at: Message, needed: list[Need], kept: dict[str, str], recalled: list[str]) -> Cut:
    missed = {arm: [n for n in needed if n.text not in text] for arm, text in kept.items()}
    missed["brief with recall"] = [
        need for need in missed["brief"] if need.text not in "\n".join(recalled[: need.at])
    ]
    return Cut(at.id, "the CLI's summary" in kept, needed, missed)


def _newest(messages: Sequence[Message], cut: int, budget: int, *, output: bool) -> str:
    room, data = int(budget * BYTES_PER_TOKEN), b""
    while cut and len(data) < room:
        cut -= 1
        if messages[cut].spoken:
            data = text_of(messages[cut], output=output).encode() + b"\n" + data
    return data[-room:].decode(errors="ignore")


def _recalled(
    after: Sequence[Message], ledger: Ledger, index: MentionIndex, brief: str, budget: int
) -> Iterator[str]:
    """What recall adds to each message after the cut, in the room that the brief leaves."""

    def mentions(name: str) -> Iterable[Message]:
        return index.mentions(name, ledger.seen)

    told: set[str] = set()
    view = recall.View(lambda message_id: True, told, lambda: brief)
    room = budget - text_tokens(brief)
    calls = {call.id: call for message in after for call in message.calls}
    for message in after:
        found = recall.Recall()
        if message.typed:
            found = recall.on_prompt(message.text, ledger, view, mentions)
        elif (result := message.result) and result.call_id in calls:
            found = recall.on_tool(ledger, calls[result.call_id], result, view)
        told.update(found.facts)
        room -= text_tokens(found.text)
        yield found.text if room >= 0 else ""
