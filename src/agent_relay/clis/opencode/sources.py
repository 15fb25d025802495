"""The two places that a session is read from: the database, and an `opencode export` document."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec import Struct

from agent_relay.clis.common.jsonl import decode, read_whole
from agent_relay.clis.opencode.database import Database
from agent_relay.clis.opencode.records import DAMAGE, Info, Position, Row, Session
from agent_relay.errors import RelayError


class Source(Protocol):
    session: Session
    unfinished: Position | None
    """From where on OpenCode may still change the messages."""

    def rows(self, after: Position) -> Iterator[Row]: ...

    def position(self, message_id: str) -> Position | None: ...

    def count(self, until: Position) -> int:
        """Of the messages that have parts."""


class Stored:
    def __init__(self, database: Database, session: Session) -> None:
        self.session = session
        self._database = database
        self.unfinished = database.in_progress(session.id)

    def rows(self, after: Position) -> Iterator[Row]:
        return self._database.rows(self.session.id, after)

    def position(self, message_id: str) -> Position | None:
        return self._database.position(message_id)

    def count(self, until: Position) -> int:
        return self._database.count(self.session.id, until)


class _Message(Struct):
    info: msgspec.Raw = msgspec.Raw(b"null")
    parts: list[msgspec.Raw] = []


class _Document(Struct):
    info: Session
    messages: list[_Message]


class Exported:
    unfinished: Position | None = None

    def __init__(self, path: Path) -> None:
        document = _load(path)
        self.session = document.info
        self._rows: list[Row] = []
        position = (0, "")
        for message in document.messages:
            with suppress(*DAMAGE):  # the reader reports it
                info = decode(message.info, Info)
                position = (info.time.created, info.id)
            self._rows.append(Row(position, message.info, message.parts))

    def rows(self, after: Position) -> Iterator[Row]:
        return (row for row in self._rows if row.position > after)

    def position(self, message_id: str) -> Position | None:
        return next((row.position for row in self._rows if row.position[1] == message_id), None)

    def count(self, until: Position) -> int:
        return sum(row.position <= until for row in self._rows if row.parts)


def _load(path: Path) -> _Document:
    data = read_whole(path, "Import OpenCode's database instead.")
    try:
        return decode(data, _Document)
    except DAMAGE as error:
        raise RelayError(
            f"{path}:{getattr(error, 'lineno', 1)}: this OpenCode export is damaged or cut short"
            f" ({error}). Write it again with `opencode export ID > FILE`: a pipe can cut it."
        ) from error
