"""The one search that the command, MCP, HTTP and the library share."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from agent_relay.errors import RelayError
from agent_relay.relay import Relay, Remark
from agent_relay.relay.importing import discover, import_transcripts
from agent_relay.relay.search.hits import Hit, hits_of
from agent_relay.store.search import index
from agent_relay.store.search.choice import choose
from agent_relay.store.search.query import parse
from agent_relay.store.search.ranking import Match, rank
from agent_relay.store.search.scope import Filters, Scope

if TYPE_CHECKING:
    from agent_relay.relay.search.meaning import Meaning

__all__ = ["MAX_HITS", "Filters", "Hit", "meaning_of", "scan_folders", "search"]

MAX_HITS = 1000
CANDIDATES = 60
NOTICEABLE_BYTES = 100_000_000
EMBEDDING_SECONDS = 2
"""A search leaves the rest of a backlog to later ones, and finds it by words meanwhile."""

_next_scan: dict[Path, float] = {}


def search(
    relay: Relay,
    text: str,
    filters: Filters | None = None,
    *,
    first: str | None = None,
    limit: int = 10,
    scan: bool = True,
) -> list[Hit]:
    """The messages that match `text` best, after catching up with what is new.

    Any text is a valid query. The hits of the session `first` come first, though none
    that lacks a term comes before one that has them all. Without `scan`, the CLIs' folders are
    left alone.
    """
    if not 1 <= limit <= MAX_HITS:
        raise RelayError(f"A search gives 1 to {MAX_HITS:,} hits. Choose a limit in that range.")
    if scan:
        scan_folders(relay)
    index.catch_up(relay.store.db)
    db, query, filters = relay.store.db, parse(text), filters or Filters()
    meaning = meaning_of(relay) if query.terms else None
    if meaning:
        deadline = time.monotonic() + EMBEDDING_SECONDS
        any(time.monotonic() > deadline for _ in meaning.embed_pending())

    def best(filters: Filters) -> list[Match]:
        scope, keep = Scope(db, filters), CANDIDATES + 2 * limit
        while True:
            matches = rank(scope, query, keep)
            blended = meaning.blend(scope, text, matches, keep) if meaning else matches
            chosen = choose(db, query, blended)
            if len(chosen) >= limit or len(matches) < keep:
                return chosen[:limit]
            keep *= 8  # most were copies in forks

    matches = best(filters)
    if first and (filters.sessions is None or first in filters.sessions):
        own = best(replace(filters, sessions=[first]))
        matches = sorted([*own, *matches], key=lambda match: not match.complete)
    return hits_of(relay, query, matches, limit)


def scan_folders(relay: Relay, remark: Remark | None = None) -> None:
    """Import what the CLIs have written, but spend little of a long-lived caller's time on it."""
    started = time.monotonic()
    if started >= _next_scan.get(relay.home, 0):
        unread = relay.store.threads.unread(discover())
        if remark and (size := sum(transcript.size for transcript in unread)) > NOTICEABLE_BYTES:
            remark(f"Catching up with {size // 10**6:,} MB of transcripts first.")
        list(import_transcripts(relay, unread))
        pause = 50 * (time.monotonic() - started)
        _next_scan[relay.home] = time.monotonic() + min(max(pause, 1), 10)


def meaning_of(relay: Relay) -> "Meaning | None":
    """None unless the user has named an embedding model."""
    if not (model := relay.config.search.embedding_model):
        return None
    try:
        from agent_relay.relay.search.meaning import Meaning
    except ModuleNotFoundError as error:
        raise RelayError(
            f"`embedding_model` in {relay.home / 'config.toml'} needs {error.name}. Install"
            " agent-relay with its `embeddings` extra, or remove that line."
        ) from error
    return Meaning(relay, model)
