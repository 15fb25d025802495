"""From scored matches to the few that are worth showing."""

import time
from collections import Counter

from agent_relay.clock import SECOND
from agent_relay.store.database import Database, json_list
from agent_relay.store.search import ID_BITS, ID_MASK
from agent_relay.store.search.query import Query
from agent_relay.store.search.ranking import Match

ROLE_WEIGHTS = {"user": 1.15, "assistant": 1.0, "tool": 0.9, "system": 0.8}
FAILURE_WEIGHT = 1.5
"""People look for errors, which BM25 would rank low for the long logs around them."""
MONTH_WEIGHT = 3.0
REPEAT_WEIGHT = 0.6
"""Each further hit in one session counts less, so that no long session fills the list."""


def choose(db: Database, query: Query, matches: list[Match]) -> list[Match]:
    """The best first. A message that a fork has copied is there once."""
    by_id = {match.document & ID_MASK: match for match in matches}
    rows = db.execute(
        "SELECT id, key, role, created_at, failed FROM search_entries JOIN messages USING (id)"
        " WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id",
        (json_list(by_id),),
    )
    originals: dict[str, Match] = {}
    for message_id, key, role, created_at, failed in rows:
        match = originals.setdefault(key, by_id[message_id])
        if match is by_id[message_id]:
            match.score *= FAILURE_WEIGHT if failed else ROLE_WEIGHTS[role]
            match.score *= _timeliness(query, created_at)
    chosen = sorted(originals.values(), key=_order)
    earlier: Counter[int] = Counter()
    for match in chosen:
        session = match.document >> ID_BITS
        match.score *= REPEAT_WEIGHT ** min(earlier[session], 2)
        earlier[session] += 1
    return sorted(chosen, key=_order)


def _timeliness(query: Query, created_at: int) -> float:
    if not query.months:
        return 1
    year, month = time.localtime(created_at / SECOND)[:2]
    return MONTH_WEIGHT if {(year, month), (0, month)}.intersection(query.months) else 1


def _order(match: Match) -> tuple[bool, float, int]:
    return not match.complete, -match.score, -match.document
