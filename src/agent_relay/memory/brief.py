"""The ledger as text for a model, within a cap. Each line cites the message that it comes from."""

from collections.abc import Callable

from agent_relay.config import ContextConfig
from agent_relay.memory.layout import Cap, Entry, Page
from agent_relay.memory.ledger import Ledger
from agent_relay.memory.words import Pins
from agent_relay.model.messages import tagged

TOOLS = "The agent-relay tools reach it: fetch (by #id), search, file_history."
RESUME_CHECK = "Begin your next reply by restating the goal, the changes to keep and the next step."


def render(
    ledger: Ledger,
    cap: Cap,
    config: ContextConfig,
    *,
    pins: Pins | None = None,
    mask: Callable[[str], str] = str,
    quoting: bool = True,
    resume_check: bool = False,
    tools: str = TOOLS,
) -> str:
    page = Page(cap, mask)
    page.fill(page.section(""), [Entry(0, tagged("Brief of this conversation."))])
    page.fill(
        page.section("## User"),
        (Entry(q.id, f"#{q.id} {q.text}") for q in ledger.words.requests),
        0.5,
    )
    page.fill(
        page.section("## Changes"),
        (Entry(c.step, f"#{c.step} {c.target}: {c.what}; {c.why}") for c in ledger.changes[::-1]),
    )
    return str(page)
