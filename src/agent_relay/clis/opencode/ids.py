"""Ids in OpenCode's scheme: a prefix, a clock of 48 bits, and 14 more letters or digits."""

from agent_relay.model.ids import digest

TICKS_PER_MILLISECOND = 4096


def make_id(prefix: str, tick: int, seed: bytes | str) -> str:
    return f"{prefix}_{tick % 2**48:012x}{digest(seed, 7)}"
