"""The stored embeddings. They are made in order of arrival, and anew for another model."""

from collections.abc import Iterable

from agent_relay.model.messages import Message
from agent_relay.store import Store

_MODEL = "search.embedding_model"
_PENDING = "id > (SELECT ifnull(max(id), 0) FROM search_vectors) AND kind IN ('typed', 'spoken')"


class Vectors:
    def __init__(self, store: Store, model: str) -> None:
        self._store, self._model = store, model
        if not self._is_current():
            with store.transaction():
                store.db.execute("DELETE FROM search_vectors")
                store.state.set(_MODEL, model)

    def count_pending(self) -> int:
        query = f"SELECT count(*) FROM messages WHERE {_PENDING}"
        return int(self._store.db.execute(query).fetchone()[0])

    def pending(self, most: int) -> list[Message]:
        return list(self._store.messages.select(f"{_PENDING} ORDER BY id LIMIT ?", most))

    def add(self, vectors: Iterable[tuple[int, bytes | None]]) -> bool:
        """False if another process has changed the model meanwhile."""
        with self._store.transaction():
            if current := self._is_current():
                self._store.db.executemany(
                    "REPLACE INTO search_vectors SELECT id, ?2 FROM messages WHERE id = ?1",
                    vectors,
                )
        return current

    def _is_current(self) -> bool:
        return self._store.state.get(_MODEL, str) == self._model
