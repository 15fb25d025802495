"""Erasing from the store's files what deleting leaves behind, while others go on writing.

`secure_delete` blanks a row where it lies. But when SQLite repacks a page, earlier copies of its
rows stay in the gap between the page's cell pointers and its cells. No statement but `VACUUM`
clears those, and that rewrites the store under one lock. So we blank the gaps in the file
ourselves: SQLite never reads them. The layout is that of SQLite's documented file format.
"""

import os
import sqlite3
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache
from io import FileIO
from pathlib import Path

from agent_relay.errors import RelayError
from agent_relay.store import Store
from agent_relay.store.database import PAUSE_SECONDS, TURN_SECONDS, Database, begin_read, connect

_HEADER_SIZES = {2: 12, 5: 12, 10: 8, 13: 8}
"""Of a b-tree page, by its first byte."""
_MAP_ENTRY_SIZE = 5
_MAPPED_AS_TREE = (1, 5)


def erase_remains(store: Store) -> None:
    """It reads the whole store, but holds the write lock only for moments."""
    patience = store.db.pragma("busy_timeout") / 1000
    with (
        closing(connect(store.path, patience)) as lock,
        closing(sqlite3.connect(store.path, timeout=min(patience, TURN_SECONDS))) as log,
    ):
        if not lock.pragma("auto_vacuum"):  # some other program has removed the pointer maps
            lock.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
        file = _open_for_good(store.path, store.path.stat().st_ino)
        version = lock.pragma("data_version")
        lock.take_turns(_blank_gaps(file, lock, log, patience))
        if lock.pragma("data_version") != version:  # a writer may have moved a page past us
            lock.take_turns(_blank_gaps(file, lock, log, patience))
        os.fsync(file)
        for _ in _until(lambda: _empty_log(lock, log, patience), patience):
            time.sleep(PAUSE_SECONDS)


@cache
def _open_for_good(path: Path, inode: int) -> FileIO:
    """Closing it would drop the locks of all this process's connections."""
    return FileIO(path, "r+")


def _blank_gaps(
    file: FileIO, lock: Database, log: sqlite3.Connection, patience: float
) -> Iterator[None]:
    """Steps to take under the write lock: one for each pointer map, which lists the next pages."""
    size, (reserved,) = lock.pragma("page_size"), _read(file, 20, 1)
    mapped = (size - reserved) // _MAP_ENTRY_SIZE
    for map_page in range(2, lock.pragma("page_count"), mapped + 1):
        # With no writer and nothing left to copy from the log, nobody else writes to the file.
        yield from _copy_log(log, patience)
        count = max(0, min(mapped, lock.pragma("page_count") - map_page))
        entries = _read(file, (map_page - 1) * size, count * _MAP_ENTRY_SIZE)
        for before, kind in enumerate(entries[::_MAP_ENTRY_SIZE], map_page):
            if kind in _MAPPED_AS_TREE:
                _blank_gap(file, before * size, size)
        # Any commit makes the other connections drop their cached pages, gaps and all.
        lock.execute("PRAGMA user_version = 0")
        yield


def _blank_gap(file: FileIO, offset: int, size: int) -> None:
    page = _read(file, offset, size)
    kind, cells, end = struct.unpack_from(">B2xHH", page)
    if kind in _HEADER_SIZES:
        start = _HEADER_SIZES[kind] + 2 * cells
        gap = page[start:end]
        if gap != (blank := bytes(len(gap))):
            file.seek(offset + start)
            file.write(blank)


def _read(file: FileIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def _copy_log(log: sqlite3.Connection, patience: float) -> Iterator[None]:
    """Steps to take under the write lock, after which all of the log is in the file."""
    return _until(lambda: _checkpoint(log, "PASSIVE"), patience)


def _empty_log(lock: Database, log: sqlite3.Connection, patience: float) -> bool:
    """With the open read that `database.checkpoint` explains. A copied log is free of it."""
    lock.take_turns(_copy_log(log, patience))
    with lock:
        begin_read(lock)
        return _checkpoint(log, "TRUNCATE")


def _checkpoint(log: sqlite3.Connection, mode: str) -> bool:
    busy, frames, copied = log.execute(f"PRAGMA wal_checkpoint({mode})").fetchone()
    return not busy and frames == copied


def _until(succeeds: Callable[[], bool], patience: float) -> Iterator[None]:
    """Yields each time that another program has been in the way."""
    deadline = time.monotonic() + patience
    while not succeeds():
        if time.monotonic() > deadline:
            raise RelayError(
                "The session is removed, but a program that is reading the store keeps its text"
                " from being erased. Close that program and run the command again."
            )
        time.sleep(0.01)
        yield
