"""Around a compaction: steering the CLI's summary, and checking what the agent took from it."""

from agent_relay.memory.brief.state import open_steps
from agent_relay.memory.ledger.changes import TELLING, describe
from agent_relay.memory.ledger.fold import Ledger
from agent_relay.memory.recall import Recall
from agent_relay.memory.wording import excerpt, sentences, terms
from agent_relay.model.messages import tagged

MAX_CHANGES = 2
_MISSED = "Your restatement left this out. Keep it in mind; there is no need to reply."
_STEERING = (
    "In the summary, give the reason for each change and decision, the approaches that failed and"
    " why, and what was about to be done. Mark work as done, cancelled or open. Quote the user's"
    " rules word for word, and say which were withdrawn."
)


def steering(ledger: Ledger) -> str:
    """Instructions for the CLI's summariser, who alone can still supply a missing reason."""
    since = ledger.compaction
    bare = {c.target: None for c in ledger.work.changes if c.step > since and not c.is_explained}
    files = ", ".join(list(bare)[-10:])
    return tagged(f"{_STEERING} Say why these were changed: {files}." if files else _STEERING)


def missed(ledger: Ledger) -> Recall | None:
    """What the agent's first words after a compaction lack. None until it has said any."""
    if not (answer := ledger.restated):
        return None
    said, lines = terms(answer), []
    since = ledger.compaction
    aims = [aim for aim in ledger.words.requests if aim.id == ledger.words.task < since]
    for aim in aims:
        if not any(_covers(said, sentence) for sentence in sentences(aim.text)[:3]):
            lines.append(f"#{aim.id} the task: {excerpt(aim.text, 300)}")
    explained = [group[0] for group in ledger.work.explained() if group[0].step < since]
    for change in [change for change in explained if change.worth >= TELLING][:MAX_CHANGES]:
        if not change.is_named_in(answer):
            lines.append(f"Keep {describe(change)}")
    upcoming = [step.text for step in open_steps(ledger)]
    if upcoming and not _covers(said, upcoming[0]):
        lines.append(f"#{ledger.plans.steps_at} the next step: {upcoming[0]}")
    return Recall("\n".join([tagged(_MISSED), *lines]) if lines else "", [f"resume:{since}"])


def _covers(said: set[str], text: str, share: float = 0.4) -> bool:
    wanted = terms(text)
    return len(wanted & said) >= max(1, min(6, len(wanted) * share))
