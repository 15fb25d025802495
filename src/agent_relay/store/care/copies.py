"""Backups, and putting one in the store's place. Each is done whole or not at all."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from agent_relay.errors import RelayError
from agent_relay.store.database import BUSY_SECONDS, MIGRATIONS
from agent_relay.store.health import first_damage

DRAFT = ".draft"


class DamagedError(RelayError):
    pass


def back_up(store: Path, target: Path, *, verify: bool = True) -> None:
    """Copy the store as it is at one moment, while others write."""
    draft = target.with_name(target.name + DRAFT)
    try:
        draft.unlink(missing_ok=True)
        with _opened(store) as source, _copy(source, draft) as copy:
            if verify:
                _verify(copy, store)
        _flush(draft)
        draft.replace(target)
        _flush(target.parent)
    finally:
        draft.unlink(missing_ok=True)


def check_out(backup: Path, draft: Path) -> None:
    """Make a verified copy of a backup, which may be changed."""
    with _opened(backup, "?mode=ro") as source:
        _require_ours(source, backup)
        with _copy(source, draft) as copy:
            _verify(copy, backup)


def restore(draft: Path, store: Path, aside: Path) -> None:
    """Give the store the draft's content, and keep at `aside` what it held, damaged or not."""
    with _opened(draft) as source:
        try:
            _overwrite(source, store, aside)
        except DamagedError:
            for suffix in ("-shm", "-wal", ""):
                if os.path.exists(f"{store}{suffix}"):
                    os.rename(f"{store}{suffix}", f"{aside}{suffix}")
            _overwrite(source, store, aside)


def _overwrite(source: sqlite3.Connection, store: Path, aside: Path) -> None:
    """Through SQLite and in one transaction, so that those who have the store open stay safe."""
    saved = not store.exists()  # there is nothing to save

    def save_first(status: int, *progress: int) -> None:
        # After the first step we hold the write lock, so no write falls between copy and restore.
        nonlocal saved
        if status == sqlite3.SQLITE_BUSY:
            raise RelayError(f"Another program is writing to {store}. Try again when it is done.")
        if not saved:
            back_up(store, aside, verify=False)
            saved = True

    if saved:
        store.touch(0o600)
    with _opened(store) as target:
        (page_size,) = source.execute("PRAGMA page_size").fetchone()
        target.execute(f"PRAGMA page_size = {page_size}")  # for a new file: WAL needs them equal
        target.execute("PRAGMA journal_mode = WAL")
        target.execute("PRAGMA synchronous = NORMAL")  # the log is flushed once the lock is free
        (pages,) = source.execute("PRAGMA page_count").fetchone()
        source.backup(target, pages=pages // 2, progress=save_first)
        target.execute("PRAGMA wal_checkpoint(PASSIVE)")  # or the next writer has to do it


@contextmanager
def _copy(source: sqlite3.Connection, draft: Path) -> Iterator[sqlite3.Connection]:
    """Page by page, into one file that needs no log beside it."""
    draft.touch(0o600, exist_ok=False)
    with closing(sqlite3.connect(draft, isolation_level=None)) as copy:
        copy.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF")
        source.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")
        yield copy


@contextmanager
def _opened(path: Path, options: str = "") -> Iterator[sqlite3.Connection]:
    """As the file is, where `connect` would migrate it."""
    uri = path.absolute().as_uri() + options
    try:
        with closing(
            sqlite3.connect(uri, timeout=BUSY_SECONDS, isolation_level=None, uri=True)
        ) as db:
            yield db
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_ERROR:  # a lock or a full disk is no damage
            raise
        raise _damaged(path, error) from error
    except sqlite3.DatabaseError as error:
        raise _damaged(path, error) from error


def _verify(db: sqlite3.Connection, path: Path) -> None:
    if damage := first_damage(db):
        raise _damaged(path, damage)


def _damaged(path: Path, cause: object) -> DamagedError:
    return DamagedError(
        f"{path} is damaged, or no store of agent-relay ({cause})."
        " Give `agent-relay restore` a sound file that `agent-relay backup` wrote."
    )


def _require_ours(db: sqlite3.Connection, path: Path) -> None:
    applied = {name for (name,) in db.execute("SELECT name FROM migrations")}
    db.execute("SELECT 1 FROM sessions, messages, tombstones LIMIT 0")
    if not applied.issubset(os.listdir(MIGRATIONS)):
        raise RelayError(f"{path} was written by a newer agent-relay. Upgrade to restore it.")


def _flush(path: Path) -> None:
    """A prune relies on the backup, which therefore has to outlast a power cut."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
