"""The messages of one session that hold a name. A hook asks, so nothing is indexed for it."""

from collections.abc import Iterator

from agent_relay.model.messages import Message
from agent_relay.store import Store
from agent_relay.store.messages import SPOKEN
from agent_relay.store.search import ID_BITS, ID_MASK
from agent_relay.store.search.index import INDEXED_UP_TO
from agent_relay.store.search.query import phrase


def mentions(store: Store, session: str, name: str) -> Iterator[Message]:
    """Newest first, and read on demand. Only what the index has yet to take in is scanned."""
    (indexed,) = store.db.execute(f"SELECT {INDEXED_UP_TO}").fetchone()
    holding = f"{SPOKEN} AND instr(body, ?3) ORDER BY id DESC"
    parameters = (session, indexed, name.encode())
    yield from store.messages.select(f"session = ?1 AND id > ?2 AND {holding}", *parameters)
    first = f"(SELECT number << {ID_BITS} FROM search_sessions WHERE session = ?1)"
    matching = (
        f"SELECT rowid & {ID_MASK} FROM search_words"
        f" WHERE search_words MATCH ?4 AND rowid BETWEEN {first} AND {first} + ?2"
    )
    clauses = f"id IN ({matching}) AND +session = ?1 AND {holding}"
    yield from store.messages.select(clauses, *parameters, phrase(name).expression)
