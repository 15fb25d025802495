"""Connecting a CLI to our hooks and MCP server, for one run or for all."""

import sys
from contextlib import AbstractContextManager
from pathlib import Path

from agent_relay import clis
from agent_relay.clis import versions
from agent_relay.clis.protocols.hooks import Wiring
from agent_relay.clis.protocols.launcher import Additions, Invocation
from agent_relay.errors import RelayError
from agent_relay.relay import Relay


def wired(relay: Relay, cli: str, invocation: Invocation) -> AbstractContextManager[Additions]:
    """What one run needs added. The CLI starts our server, which ends with it."""
    return clis.hooks(cli).for_run(_wiring(relay), invocation)


def install(relay: Relay, cli: str) -> list[Path]:
    if why := versions.unhookable(cli):
        raise RelayError(f"Cannot install in {clis.title(cli)}: {why}. Upgrade it and try again.")
    return clis.hooks(cli).install(_wiring(relay))


def uninstall(relay: Relay, cli: str) -> list[Path]:
    return clis.hooks(cli).uninstall(_wiring(relay))


def _wiring(relay: Relay) -> Wiring:
    # Without -P, a cloned repository could put its own modules in place of ours.
    command = [sys.executable, "-P", "-m", "agent_relay"]
    return Wiring(command=command, home=relay.home, context=relay.config.context)
