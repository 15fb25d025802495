"""Which messages answer a query best: BM25, helped by what is said around each message.

Scoring costs time for each match, so at most `SCORED` are scored for each way of matching.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from math import log

from msgspec import Struct

from agent_relay.store.search import ID_BITS
from agent_relay.store.search.query import Query
from agent_relay.store.search.scope import Scope

SCORED = 1500
NEARBY = 2
"""Messages this close usually speak of one thing: a question and its answer, a call and result."""
NEARBY_WEIGHT = 0.5
SESSION_WEIGHT = 1.0
FILLER_WEIGHT = 1.5
PHRASE_WEIGHT = 2.0


class Match(Struct):
    document: int
    score: float
    complete: bool
    """It holds every term."""


def rank(scope: Scope, query: Query, keep: int) -> list[Match]:
    """The best matches, in no order."""
    found = {term.expression: scope.matching(term.expression, SCORED) for term in query.terms}
    terms = [_Occurrences(scope, documents) for documents in found.values() if documents]
    if not terms:
        return []
    complete = _complete(scope, query, keep) if all(found.values()) else {}
    scores = complete
    if len(found) > 1 and len(complete) < keep:
        scores = scope.best(" OR ".join(_rarest(found)), SCORED, keep) | complete
    return [
        Match(document, score + sum(t.support(document) for t in terms), document in complete)
        for document, score in scores.items()
    ]


def _complete(scope: Scope, query: Query, keep: int) -> dict[int, float]:
    """The messages with every term. The closer one keeps to the query, the more it counts."""
    terms = " AND ".join(term.expression for term in query.terms)
    scores = scope.best(terms, SCORED, keep)
    closer = []
    if query.fillers:
        closer.append(
            (" AND ".join([terms, *(f.expression for f in query.fillers)]), FILLER_WEIGHT)
        )
    if query.terms != [query.whole]:
        closer.append((query.whole.expression, PHRASE_WEIGHT))
    for expression, weight in closer if scores else []:
        best = scope.best(expression, SCORED, keep)
        floor = min(scores.values())
        scores |= {document: weight * scores.get(document, floor) for document in best}
    return scores


def _rarest(found: dict[str, list[int]]) -> list[str]:
    """As many terms as can be scored."""
    chosen, total = [], 0
    for expression, documents in sorted(found.items(), key=lambda item: len(item[1])):
        if documents and (not total or total + len(documents) <= SCORED):
            chosen.append(expression)
            total += len(documents)
    return chosen


class _Occurrences:
    """Where one term occurs."""

    def __init__(self, scope: Scope, documents: list[int]) -> None:
        common = len(documents) >= SCORED  # its list is cut short, and would favour new sessions
        self._documents = documents if not common else []
        counts = Counter(document >> ID_BITS for document in self._documents)
        among_sessions = SESSION_WEIGHT * _rarity(len(counts), len(scope.sizes))
        self._by_session = {key: among_sessions * 2 * n / (n + 1) for key, n in counts.items()}
        self._nearby = NEARBY_WEIGHT * _rarity(len(documents), sum(scope.sizes.values()))

    def support(self, document: int) -> float:
        """What the term's occurrences in the document's session add to its score."""
        if not (score := self._by_session.get(document >> ID_BITS, 0)):
            return 0
        start = bisect_left(self._documents, document - NEARBY)
        near = self._documents[start : bisect_right(self._documents, document + NEARBY, start)]
        return score + self._nearby if near and document not in near else score


def _rarity(having: int, total: int) -> float:
    return log(1 + (max(0, total - having) + 0.5) / (having + 0.5))
