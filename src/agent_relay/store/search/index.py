"""Keeping the index up to date. Only a search does so: capture never waits for it."""

from collections.abc import Iterator
from typing import NamedTuple

from agent_relay.store.database import Database, json_list
from agent_relay.store.messages import decode_message
from agent_relay.store.search import ID_BITS
from agent_relay.store.search.words import indexed, role_of

BATCH_BYTES = 2 << 20

INDEXED_UP_TO = "(SELECT ifnull(max(id), 0) FROM search_entries)"


class _Prepared(NamedTuple):
    id: int
    session: str
    words: str
    entry: tuple[object, ...]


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


def _next_batch(db: Database, newest: int) -> Iterator[_Prepared]:
    rows = db.execute(
        "SELECT id, session, position, body FROM messages"
        f" WHERE id > {INDEXED_UP_TO} AND id <= ? ORDER BY id",
        (newest,),
    )
    room = BATCH_BYTES
    for message_id, session, position, body in rows:
        message = decode_message(message_id, body)
        turn, failed = position.rpartition(".")[0], bool(message.result and message.result.failed)
        entry = (turn, role_of(message), message.cli, message.created_at, failed)
        yield _Prepared(message_id, session, indexed(message), entry)
        if (room := room - len(body)) < 0:
            break
    rows.close()


def _add(db: Database, batch: list[_Prepared]) -> None:
    # Meanwhile another process may have indexed some of the batch, or removed them.
    query = f"SELECT id FROM messages WHERE id > {INDEXED_UP_TO} AND id <= ?"
    wanted = {message_id for (message_id,) in db.execute(query, (batch[-1].id,))}
    batch = [row for row in batch if row.id in wanted]
    numbers = {name: _number(db, name) for name in dict.fromkeys(row.session for row in batch)}
    documents = sorted((numbers[row.session] << ID_BITS | row.id, row) for row in batch)
    db.executemany(
        "INSERT INTO search_entries VALUES (?, ?, ?, ?, ?, ?, ?)",
        ((row.id, document, *row.entry) for document, row in documents),
    )
    db.executemany(
        "INSERT INTO search_words (rowid, words) VALUES (?, ?)",
        ((document, row.words) for document, row in documents if row.words),
    )


def _number(db: Database, session: str) -> int:
    rows = db.execute(
        "INSERT INTO search_sessions (session) VALUES (?)"
        " ON CONFLICT DO UPDATE SET session = session RETURNING number",
        (session,),
    ).fetchall()
    return int(rows[0][0])
