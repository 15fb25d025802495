"""The one search that the command, MCP, HTTP and the library share."""

import time
from pathlib import Path

from msgspec.structs import replace

from agent_relay.errors import RelayError
from agent_relay.relay import Relay
from agent_relay.relay.importing import import_new
from agent_relay.relay.search.hits import Hit, hits_of
from agent_relay.store.search import index
from agent_relay.store.search.choice import choose
from agent_relay.store.search.query import Query, parse
from agent_relay.store.search.ranking import Match, rank
from agent_relay.store.search.scope import Filters, Scope

__all__ = ["MAX_HITS", "Filters", "Hit", "search"]

MAX_HITS = 1000
CANDIDATES = 60

_next_scan: dict[Path, float] = {}


def search(
    relay: Relay,
    text: str,
    filters: Filters | None = None,
    *,
    first: str | None = None,
    limit: int = 10,
) -> list[Hit]:
    """The messages that match `text` best, after catching up with what is new.

    Any text is a valid query. The hits of the session `first` come before others as complete.
    """
    if not 1 <= limit <= MAX_HITS:
        raise RelayError(f"A search gives 1 to {MAX_HITS:,} hits. Choose a limit in that range.")
    _scan_folders(relay)
    index.catch_up(relay.store.db)
    query, filters = parse(text), filters or Filters()
    matches = _best(relay, query, filters, limit)
    if first and (filters.sessions is None or first in filters.sessions):
        own = _best(relay, query, replace(filters, sessions=[first]), limit)
        matches = sorted([*own, *matches], key=lambda match: not match.complete)
    return hits_of(relay, query, matches, limit)


def _best(relay: Relay, query: Query, filters: Filters, limit: int) -> list[Match]:
    scope = Scope(relay.store.db, filters)
    return choose(relay.store.db, rank(scope, query, CANDIDATES + 2 * limit), limit)


def _scan_folders(relay: Relay) -> None:
    """Import what the CLIs have written, but spend little of a long-lived caller's time looking."""
    started = time.monotonic()
    if started >= _next_scan.get(relay.home, 0):
        import_new(relay)
        pause = 50 * (time.monotonic() - started)
        _next_scan[relay.home] = time.monotonic() + min(max(pause, 1), 10)
