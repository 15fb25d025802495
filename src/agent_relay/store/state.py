"""Small named values: checkpoints, a pipeline's progress, which CLIs are limited."""

from typing import TypeVar

import msgspec

from agent_relay.store.database import Database

T = TypeVar("T")


class State:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, name: str, shape: type[T]) -> T | None:
        row = self._db.execute("SELECT value FROM state WHERE name = ?", (name,)).fetchone()
        return msgspec.json.decode(row[0], type=shape) if row else None

    def set(
        self, name: str, value: object, session: str | None = None, *, derived: bool = False
    ) -> None:
        """Names are global. A value goes with its `session` and, if `derived`, with a rewind."""
        row = (name, session, derived, msgspec.json.encode(value))
        with self._db.transaction():
            self._db.execute("INSERT OR REPLACE INTO state VALUES (?, ?, ?, ?)", row)

    def delete(self, name: str) -> None:
        self._db.execute("DELETE FROM state WHERE name = ?", (name,))
