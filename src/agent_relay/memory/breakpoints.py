"""When a compaction does least harm."""

from agent_relay.memory.ledger.fold import Ledger


def reached(ledger: Ledger) -> str:
    """Why now is a natural breakpoint, or "" in the middle of a piece of work."""
    return ledger.now.pause
