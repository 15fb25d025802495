"""From scored matches to the few that are worth showing."""

from collections import Counter

from agent_relay.store.database import Database, json_list
from agent_relay.store.search import ID_BITS, ID_MASK
from agent_relay.store.search.ranking import Match

ROLE_WEIGHTS = {"user": 1.0, "assistant": 1.0, "tool": 0.9, "system": 0.8}
REPEAT_WEIGHT = 0.7
"""Each further hit in one session counts less, so that no long session fills the list."""


def choose(db: Database, matches: list[Match], limit: int) -> list[Match]:
    """The best first. A message that a fork has copied is there once."""
    rows = db.execute(
        "SELECT document, key, role FROM search_entries JOIN messages USING (id)"
        " WHERE id IN (SELECT value FROM json_each(?))",
        (json_list(match.document & ID_MASK for match in matches),),
    )
    facts = {document: (key, ROLE_WEIGHTS[role]) for document, key, role in rows}
    weighted = (
        Match(m.document, m.score * facts[m.document][1], m.complete)
        for m in matches
        if m.document in facts
    )
    distinct: dict[str, Match] = {}
    for match in sorted(weighted, key=_order):
        distinct.setdefault(facts[match.document][0], match)
    earlier: Counter[int] = Counter()
    for match in distinct.values():
        session = match.document >> ID_BITS
        match.score *= REPEAT_WEIGHT ** min(earlier[session], 3)
        earlier[session] += 1
    return sorted(distinct.values(), key=_order)[:limit]


def _order(match: Match) -> tuple[bool, float, int]:
    return not match.complete, -match.score, match.document
