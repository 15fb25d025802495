"""Cutting a conversation, and scoring what five ways of going on would have kept of it."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from agent_relay.config import ContextConfig
from agent_relay.memory import recall
from agent_relay.memory.brief.layout import Cap
from agent_relay.memory.brief.render import render
from agent_relay.memory.evaluation.needs import Need, needs, text_of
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
    texts: list[str] = []
    for index, message in enumerate(messages):
        if message.compaction or (tokens > CUT_EVERY and message.role == "assistant"):
            tokens = 0
            after = messages[index + bool(message.compaction) :]
            if needed := needs("\n".join(texts), after):
                yield _score(messages[:index], message, after, needed, ledger, budget)
        ledger.fold([message])
        if message.spoken:
            texts.append(text_of(message))
            tokens += message_tokens(message)


def _score(
    before: Sequence[Message],
    at: Message,
    after: Sequence[Message],
    needed: list[Need],
    ledger: Ledger,
    budget: int,
) -> Cut:
    summary = at.compaction.summary if at.compaction else ""
    brief = render(ledger, Cap.of_tokens(budget), ContextConfig())
    kept = {
        "truncation": _newest(before, budget, output=True),
        "masking": _newest(before, budget, output=False),
        **({"the CLI's summary": clip(summary, budget)} if summary else {}),
        "brief": brief,
    }
    missed = {arm: [n for n in needed if n.text not in text] for arm, text in kept.items()}
    recalled = list(_recalled(before, after[: needed[-1].at], ledger, brief, budget))
    missed["brief with recall"] = [
        need for need in needed if need.text not in "\n".join([brief, *recalled[: need.at]])
    ]
    return Cut(at.id, bool(summary), needed, missed)


def _newest(messages: Sequence[Message], budget: int, *, output: bool) -> str:
    room, data = int(budget * BYTES_PER_TOKEN), b""
    for message in reversed(messages):
        if message.spoken and len(data) < room:
            data = text_of(message, output=output).encode() + b"\n" + data
    return data[-room:].decode(errors="ignore")


def _recalled(
    before: Sequence[Message], after: Sequence[Message], ledger: Ledger, brief: str, budget: int
) -> Iterator[str]:
    """What recall adds to each message after the cut, in the room that the brief leaves."""

    def mentions(name: str) -> list[Message]:
        return [m for m in reversed(before) if m.spoken and name in text_of(m)][:8]

    told: set[str] = set()
    view = recall.View(lambda message_id: True, told)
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
