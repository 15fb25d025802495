"""From scored matches to the few that are worth showing."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from agent_relay.model.messages import Message
from agent_relay.store.database import Database
from agent_relay.store.messages import decode_message
from agent_relay.store.search import ID_BITS, ID_MASK
from agent_relay.store.search.query import Query
from agent_relay.store.search.ranking import Match
from agent_relay.store.search.words import searchable

REPEAT_WEIGHT = 0.6
"""Each further hit in one session counts less, so that no long session fills the list."""
ECHO_WEIGHT = 0.5
"""So does the same text again."""
SPARE = 20
"""This many more messages are read than are shown, since their text has the last word."""


class Found(Struct):
    """A match whose message has been read."""

    match: Match
    session: str
    message: Message
    text: str
    rewound: bool


def choose(db: Database, query: Query, matches: list[Match], limit: int) -> list[Found]:
    """The best first. A message that a fork has copied is there once."""
    read = {f.match.document: f for f in islice(_read(db, _varied(matches)), limit + SPARE)}
    words, texts = [word for term in query.terms for word in term.words], set()
    for found in read.values():
        found.match.score *= _spelling(words, found.text)
        found.match.score *= ECHO_WEIGHT if found.text in texts else 1
        texts.add(found.text)
    return [read[m.document] for m in _varied([f.match for f in read.values()])[:limit]]


def _varied(matches: list[Match]) -> list[Match]:
    """Those with every term first, then by score, less for each better one in the session."""
    earlier: Counter[int] = Counter()
    scores = {}
    for match in sorted(matches, key=lambda m: (m.complete, m.score, m.document), reverse=True):
        session = match.document >> ID_BITS
        scores[match.document] = match.score * REPEAT_WEIGHT ** min(earlier[session], 2)
        earlier[session] += 1
    return sorted(matches, key=lambda m: (m.complete, scores[m.document], m.document), reverse=True)


def _read(db: Database, matches: list[Match]) -> Iterator[Found]:
    keys = set()
    for match in matches:
        message_id = match.document & ID_MASK
        query = "SELECT key, session, rewinds % 2, body FROM messages WHERE id = ?"
        for key, session, rewound, body in db.execute(query, (message_id,)).fetchall():
            if key not in keys:
                keys.add(key)
                message = decode_message(message_id, body)
                yield Found(match, session, message, searchable(message), bool(rewound))


def _spelling(words: list[str], text: str) -> float:
    """The index knows neither how often a text has a word, nor whether it has it as typed."""
    counts = map(text.count, words)
    return 1 + sum(count / (count + 1) for count in counts) / len(words)
