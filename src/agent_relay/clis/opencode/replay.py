"""A session as its raw bytes have it: every row that we have read, deleted ones too."""

import re
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from agent_relay.clis.common.jsonl import decode
from agent_relay.clis.opencode.reader import Cursor, read
from agent_relay.clis.opencode.records import DAMAGE, Position, Row, Session
from agent_relay.clis.opencode.sources import Exported
from agent_relay.clis.tools import ToolNames
from agent_relay.errors import RelayError
from agent_relay.model.threads import Batch


class _Record(Struct, rename={"parent": "parentID"}):
    """A row, or the session that precedes them."""

    position: Position | None = None
    info: Raw = Raw(b"null")
    parts: list[Raw] = []
    parent: str | None = None


def replay(location: str, raw: Iterable[bytes], cursor: bytes, tools: ToolNames) -> Iterator[Batch]:
    """What was deleted or undone is not in them, so the cursor keeps what it knew of that."""
    stopped = Cursor.of(cursor)
    for batch in read(_Kept(stopped.native_id, raw), location, b"", tools):
        state = replace(
            Cursor.of(batch.cursor),
            position=stopped.position,
            count=stopped.count,
            undone_from=stopped.undone_from,
            title=stopped.title,
        )
        batch.cursor = msgspec.json.encode(state)
        yield batch


class _Kept(Exported):
    def __init__(self, native_id: str, raw: Iterable[bytes]) -> None:
        self.session, rows = Session(native_id), dict[Position, Row]()
        for record in (record for piece in raw for record in _records(piece)):
            if (at := record.position) is None:
                self.session = Session(native_id, parent=record.parent)
            elif at not in rows or len(record.parts) >= len(rows[at].parts):  # parts come later
                rows[at] = Row(at, record.info, record.parts)
        self._rows = [rows[position] for position in sorted(rows)]


def _records(piece: bytes) -> list[_Record]:
    """A row from an export keeps the line breaks that it had there."""
    try:
        return [decode(data, _Record) for data in re.split(rb'\n(?=\{"position":\[)', piece)]
    except DAMAGE as error:
        raise RelayError(f"A stored row of OpenCode's is damaged ({error}).") from error
