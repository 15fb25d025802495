"""Connecting a CLI to our hooks and MCP server."""

from collections.abc import Iterator
from contextlib import contextmanager

from agent_relay.clis.protocols.launcher import Additions, Invocation
from agent_relay.relay import Relay


@contextmanager
def wired(relay: Relay, cli: str, invocation: Invocation) -> Iterator[Additions]:
    """What one run needs added, valid until the block ends."""
    yield Additions()
