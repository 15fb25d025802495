"""Keeping the index up to date. Only a search does so: capture never waits for it."""

from collections.abc import Iterator

from agent_relay.store.database import Database, json_list
from agent_relay.store.messages import decode_message
from agent_relay.store.search import ID_BITS
from agent_relay.store.search.words import indexed, role_of

BATCH_BYTES = 2 << 20

_INDEXED_UP_TO = "(SELECT ifnull(max(id), 0) FROM search_entries)"


def catch_up(db: Database) -> None:
    """Index what has arrived. The write lock is free while each batch is prepared."""
    (newest,) = db.execute("SELECT ifnull(max(id), 0) FROM messages").fetchone()
    while batch := list(_next_batch(db, newest)):
        with db.transaction():
            _add(db, batch)


def remove(db: Database, sessions: list[str]) -> None:
    """Take sessions out of the index, in the transaction that deletes their messages."""
    rows = db.execute(
        "SELECT document, id, body FROM messages JOIN search_entries USING (id)"
        " WHERE session IN (SELECT value FROM json_each(?)) ORDER BY document",
        (json_list(sessions),),
    )
    texts = ((document, indexed(decode_message(*row))) for document, *row in rows)
    db.executemany(
        "INSERT INTO search_words (search_words, rowid, words) VALUES ('delete', ?, ?)",
        (row for row in texts if row[1]),
    )


def purge(db: Database) -> None:
    """Rewrite the index, where removed words stay until then."""
    db.execute("INSERT INTO search_words (search_words) VALUES ('optimize')")


_Prepared = tuple[int, str, str, tuple[str, str, str, int]]


def _next_batch(db: Database, newest: int) -> Iterator[_Prepared]:
    rows = db.execute(
        "SELECT id, session, position, body FROM messages"
        f" WHERE id > {_INDEXED_UP_TO} AND id <= ? ORDER BY id",
        (newest,),
    )
    room = BATCH_BYTES
    for message_id, session, position, body in rows:
        message = decode_message(message_id, body)
        facts = (position.rpartition(".")[0], role_of(message), message.cli, message.created_at)
        yield message_id, session, indexed(message), facts
        if (room := room - len(body)) < 0:
            break
    rows.close()


def _add(db: Database, batch: list[_Prepared]) -> None:
    # Meanwhile another process may have indexed some of the batch, or removed them.
    query = f"SELECT id FROM messages WHERE id > {_INDEXED_UP_TO} AND id <= ?"
    wanted = {message_id for (message_id,) in db.execute(query, (batch[-1][0],))}
    batch = [row for row in batch if row[0] in wanted]
    numbers = {session: _number(db, session) for session in dict.fromkeys(r[1] for r in batch)}
    rows = sorted((numbers[s] << ID_BITS | id_, id_, text, facts) for id_, s, text, facts in batch)
    db.executemany(
        "INSERT INTO search_entries VALUES (?, ?, ?, ?, ?, ?)",
        ((message_id, document, *facts) for document, message_id, _, facts in rows),
    )
    db.executemany(
        "INSERT INTO search_words (rowid, words) VALUES (?, ?)",
        ((document, text) for document, _, text, _ in rows if text),
    )


def _number(db: Database, session: str) -> int:
    rows = db.execute(
        "INSERT INTO search_sessions (session) VALUES (?)"
        " ON CONFLICT DO UPDATE SET session = session RETURNING number",
        (session,),
    ).fetchall()
    return int(rows[0][0])
