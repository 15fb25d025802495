"""Adding a session or turns to OpenCode's database: new rows only, in one transaction.

`opencode import` inserts the same rows, but it takes seconds to start, and one that fails leaves
half a conversation behind.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from agent_relay.clis.opencode import paths
from agent_relay.clis.opencode.database import Database, connect, snapshot
from agent_relay.clis.opencode.flags import scan_flags
from agent_relay.clis.opencode.records import MARK, Model, Session
from agent_relay.clis.opencode.settings import Settings, model_named
from agent_relay.clis.opencode.writer import Choice, write
from agent_relay.clis.protocols.transcripts import Destination
from agent_relay.errors import RelayError
from agent_relay.model.messages import Turn

VERSION = "1.19.5"
"""The release whose records we write."""
NO_PROJECT = "global"
NO_MODEL = Model(MARK, "none")
"""With this, OpenCode's screen falls back to its default, and `run` needs `--model`."""


def create(destination: Destination, turns: list[Turn]) -> None:
    project, now = _project_for(destination.workdir), destination.now
    with _transaction(paths.database_path()) as (db, database):
        if project == NO_PROJECT and database.project_at(Path("/")) is None:
            row = {"id": project, "worktree": "/", "sandboxes": "[]"}
            _insert(db, "project", row | {"time_created": now, "time_updated": now})
        root = paths.folders_to_root(destination.workdir)[-1]
        session = {
            "id": destination.native_id,
            "project_id": project,
            "slug": "relayed",
            "directory": str(destination.workdir),
            "title": destination.title,
            "version": VERSION,
            "time_created": now,
            "time_updated": now,
        }
        if "path" in database.columns("session"):
            session["path"] = "/".join(destination.workdir.relative_to(root).parts)
        _insert(db, "session", session)
        _add(db, database, destination, turns)


def append(destination: Destination, path: Path, turns: list[Turn]) -> None:
    with _transaction(path) as (db, database):
        _add(db, database, destination, turns)
        query = "UPDATE session SET time_updated = ? WHERE id = ?"  # for `--continue`
        db.execute(query, [destination.now, destination.native_id])


@contextmanager
def _transaction(path: Path) -> Iterator[tuple[sqlite3.Connection, Database]]:
    with connect(path, "rw") as db:
        db.execute("PRAGMA foreign_keys = ON")
        db.execute("BEGIN IMMEDIATE")
        database = Database(path, db)
        if reason := database.unwritable():
            raise RelayError(f"Cannot write to OpenCode: {reason}. Use `agent-run opencode`.")
        yield db, database
        db.execute("COMMIT")


def _project_for(workdir: Path) -> str:
    """OpenCode itself adopts a session without a project, if that is at the top of a worktree."""
    path, root = paths.database_path(), paths.worktree_of(workdir)

    def known() -> str | None:
        with snapshot(path) as database:
            return database.project_at(root)

    if not path.exists() or (root != workdir and not known()):
        from agent_relay.clis.opencode.processes import register

        register(workdir)
    return known() or NO_PROJECT


def _add(
    db: sqlite3.Connection, database: Database, destination: Destination, turns: list[Turn]
) -> None:
    native_id = destination.native_id
    choice = _choice(database, destination)
    for message in write(destination, turns, choice, after=database.last(native_id)[0]):
        row = {
            "session_id": native_id,
            "time_created": message.created,
            "time_updated": message.created,
        }
        _insert(db, "message", row | {"id": message.id, "data": _json(message.info)})
        for part_id, part in message.parts.items():
            _insert(
                db, "part", row | {"id": part_id, "message_id": message.id, "data": _json(part)}
            )


def _choice(database: Database, destination: Destination) -> Choice:
    """What the coming run would use without us."""
    session = database.session(destination.native_id) or Session("")
    flags, settings = scan_flags(destination.arguments), Settings(destination.workdir)
    agent = flags.value("--agent") or session.agent or settings.agent
    if name := flags.value("--model", "-m"):
        return Choice(agent, model_named(name))
    return Choice(
        agent, session.model or settings.model(agent) or database.last_model() or NO_MODEL
    )


def _insert(db: sqlite3.Connection, table: str, row: dict[str, Any]) -> None:
    marks = ", ".join("?" * len(row))
    db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", list(row.values()))


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
