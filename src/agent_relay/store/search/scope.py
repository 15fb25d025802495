"""The part of the index that a search may look at."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from agent_relay.model.actions import action_of
from agent_relay.model.messages import Role
from agent_relay.store.database import Database, json_list
from agent_relay.store.messages import decode_message
from agent_relay.store.search import ID_BITS, ID_MASK
from agent_relay.store.search.query import phrase


class Filters(Struct, frozen=True, kw_only=True):
    """A hit passes all that are set. A session's subagents go wherever it does."""

    project: str | None = None
    sessions: Sequence[str] | None = None
    cli: str | None = None
    role: Role | None = None
    file: str | None = None
    """Only turns in which a call names a path that ends like this."""
    since: int | None = None
    until: int | None = None
    """Epoch milliseconds; `until` itself is outside."""


class Scope:
    def __init__(self, db: Database, filters: Filters) -> None:
        self._db = db
        self.sizes = _sessions(db, filters)
        """How many messages each session has, by its number."""
        self._parameters: dict[str, object] = {
            "numbers": json_list(self.sizes),
            "low": min(self.sizes, default=0) << ID_BITS,
            "high": max(self.sizes, default=0) << ID_BITS | ID_MASK,
            **msgspec.structs.asdict(filters),
        }
        tests = {
            "cli = :cli": filters.cli,
            "role = :role": filters.role,
            "created_at >= :since": filters.since,
            "created_at < :until": filters.until,
        }
        self._tests = [test for test, value in tests.items() if value is not None]
        if filters.file:
            self._parameters["turns"] = json_list(self._turns_naming(filters.file))
            self._tests.append("turn IN (SELECT value FROM json_each(:turns))")

    def matching(self, expression: str, most: int) -> list[int]:
        """The documents that match, in order; of more than `most`, the newest sessions'."""
        inner = self._select("rowid", self._tests)
        (found,) = self._run(f"SELECT json_group_array(rowid) FROM ({inner})", expression, most)[0]
        return sorted(msgspec.json.decode(found))

    def best(self, expression: str, most: int, keep: int) -> dict[int, float]:
        """The `keep` of those documents that BM25 scores highest."""
        inner = self._select("rowid, -bm25(search_words) AS score", self._tests)
        query = f"SELECT * FROM ({inner}) ORDER BY score DESC LIMIT {keep}"
        return dict(self._run(query, expression, most))

    def vectors(self) -> list[tuple[int, bytes]]:
        """Each document that has an embedding, in order."""
        tests = ["vector NOT NULL", _among_sessions("document"), *self._tests]
        query = "SELECT document, vector FROM search_vectors CROSS JOIN search_entries USING (id)"
        return sorted(self._db.execute(f"{query} WHERE {' AND '.join(tests)}", self._parameters))

    def _select(self, columns: str, tests: list[str]) -> str:
        entry = " AND ".join([f"id = search_words.rowid & {ID_MASK}", *tests])
        return (
            f"SELECT {columns} FROM search_words"
            " WHERE search_words MATCH :expression AND rowid BETWEEN :low AND :high"
            f" AND {_among_sessions('rowid')}"
            + (f" AND EXISTS (SELECT 1 FROM search_entries WHERE {entry})" if tests else "")
            + " ORDER BY rowid DESC LIMIT :most"
        )

    def _run(self, query: str, expression: str, most: int) -> list[Any]:
        parameters = self._parameters | {"expression": expression, "most": most}
        return self._db.execute(query, parameters).fetchall()

    def _turns_naming(self, file: str) -> set[str]:
        names = re.split(r"[/\\]+", file.removeprefix("./").strip("/\\"))
        path = re.compile(r"(?<![\w.-]){}(?![\w-]|\.\w)".format(r"\W+".join(map(re.escape, names))))
        inner = self._select(f"rowid & {ID_MASK}", ["role = 'assistant'"])
        query = (
            f"SELECT turn, body FROM search_entries JOIN messages USING (id) WHERE id IN ({inner})"
        )
        return {
            turn
            for turn, body in self._run(query, phrase(file).expression, -1)
            for action in map(action_of, decode_message(0, body).calls)
            if any(map(path.search, [action.command, *action.paths]))
        }


def _among_sessions(document: str) -> str:
    return f"{document} >> {ID_BITS} IN (SELECT value FROM json_each(:numbers))"


def _sessions(db: Database, filters: Filters) -> dict[int, int]:
    tests = {
        "id IN (SELECT session FROM places WHERE project = :project)": filters.project,
        "id IN (SELECT value FROM json_each(:sessions))": filters.sessions,
    }
    where = " AND ".join(test for test, value in tests.items() if value is not None)
    rows = db.execute(
        f"WITH RECURSIVE chosen (id, messages) AS (SELECT id, messages FROM sessions"
        f"  WHERE {where or 1} UNION SELECT s.id, s.messages FROM chosen JOIN sessions s"
        "   ON parent = chosen.id AND parent != '' AND kind = 'subagent')"
        " SELECT number, messages FROM chosen JOIN search_sessions ON session = id",
        {"project": filters.project, "sessions": json_list(filters.sessions or ())},
    )
    return dict(rows)
