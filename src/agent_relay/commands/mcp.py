"""`agent-relay mcp`."""

import gc
import os
import signal
import sys
from contextlib import suppress

import click


@click.command("mcp")
def mcp_command() -> None:
    """Serve this project's archive to an agent, over MCP.

    The agent's CLI starts it, and talks to it on standard input and output.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _join_the_client()
    gc.disable()
    _make_the_sdk_load_quickly()
    from agent_relay.mcp.server import RelayServer

    server = RelayServer()
    gc.freeze()
    gc.enable()
    server.run()


def _join_the_client() -> None:
    """Leave a process group that was made for us alone, and end when our input does.

    A client may otherwise spend a fixed two seconds at its exit waiting for that group.
    """
    if sys.platform != "win32" and os.getpgrp() == os.getpid() and not sys.stdin.isatty():
        with suppress(OSError):
            os.setpgid(0, os.getpgid(os.getppid()))


def _make_the_sdk_load_quickly() -> None:
    """A headless CLI waits for this. The SDK defines hundreds of models, of which we use few."""
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # or it scans every installed package
    sys.modules.setdefault("rich", None)  # type: ignore[arg-type]  # the SDK then logs plainly
    from pydantic import BaseModel, TypeAdapter

    BaseModel.model_config["defer_build"] = True
    # It saves an eighth of the start, and pydantic has no public default for adapters.
    TypeAdapter._defer_build = True  # type: ignore[assignment, method-assign]
