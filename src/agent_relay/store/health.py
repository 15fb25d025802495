"""Questions about the store as a whole."""

import sqlite3

from agent_relay.store.database import Database


def first_damage(db: sqlite3.Connection) -> str:
    """Nothing if the file is sound. It reads every page."""
    (verdict,) = db.execute("PRAGMA quick_check(1)").fetchone()
    return "" if verdict == "ok" else str(verdict)


def skipped_records(db: Database, cli: str) -> dict[str, int]:
    """How many records were not understood, by transcript, the most recently changed first."""
    rows = db.execute(
        "SELECT location, json_extract(CAST(progress AS TEXT), '$.skipped') AS skipped"
        " FROM transcripts WHERE cli = ? AND skipped ORDER BY modified_at DESC",
        (cli,),
    )
    return dict(rows)
