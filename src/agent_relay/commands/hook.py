"""`agent-relay hook`."""

import os
import sys
from threading import Timer

import click

from agent_relay.relay.hooks.responder import DEADLINE_SECONDS, Responder


# A usage error exits 2, which the CLIs take for "block", so no argument may cause one.
@click.command("hook", context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.argument("cli", default="")
def hook_command(cli: str) -> None:
    """Answer one hook of a CLI, whose payload is on standard input.

    It always exits 0, so that it never holds up an agent. `agent-relay doctor` shows failures.
    """
    responder = Responder()

    def give_up() -> None:
        responder.log_timeout(cli)
        os._exit(0)

    deadline = Timer(DEADLINE_SECONDS, give_up)
    deadline.start()
    try:
        reply = responder.answer(cli, sys.stdin.buffer.read())
    finally:
        deadline.cancel()
    click.echo(reply.encode(), nl=False)
    responder.close()
