"""`agent-relay hook`."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from threading import Timer

import click

from agent_relay.relay.hooks.responder import DEADLINE_SECONDS, Responder


# A usage error exits 2, which the CLIs take for "block", so no argument may cause one.
@click.command("hook", context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@click.argument("cli", default="")
@click.option("--lines", is_flag=True, help="Answer one payload a line, until the input ends.")
def hook_command(cli: str, lines: bool) -> None:
    """Answer a hook of a CLI, whose payload is on standard input.

    It always exits 0, so that it never holds up an agent. `agent-relay doctor` shows failures.
    """
    with closing(Responder()) as responder:
        for payload in sys.stdin.buffer if lines else [sys.stdin.buffer.read()]:
            with _deadline(responder, cli):
                click.echo(responder.answer(cli, payload).encode(), nl=lines)
                responder.follow_up()


@contextmanager
def _deadline(responder: Responder, cli: str) -> Iterator[None]:
    def give_up() -> None:
        responder.log_timeout(cli)
        os._exit(0)

    deadline = Timer(DEADLINE_SECONDS, give_up)
    deadline.start()
    try:
        yield
    finally:
        deadline.cancel()
