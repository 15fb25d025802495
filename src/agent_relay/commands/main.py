"""The table of commands. A command's module is imported only when it is used."""

import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, cast

import click

from agent_relay import clis
from agent_relay.errors import RelayError
from agent_relay.model.text import printable, well_formed

COMMANDS = {
    "run": "run",
    "handoff": "handoff",
    "import": "importing",
    "sessions": "sessions",
    "attach": "attach",
    "show": "show",
    "search": "search",
    "export": "export",
    "brief": "brief",
    "pin": "brief",
    "unpin": "brief",
    "eval": "evaluate",
    "install": "install",
    "uninstall": "install",
    "doctor": "doctor",
    "serve": "serve",
    "sync": "sync",
    "backup": "care",
    "restore": "care",
    "prune": "care",
    "forget": "care",
    "hook": "hook",
    "mcp": "mcp",
}
"""Each command's module here, which defines it as `NAME_command`."""


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load(cmd_name) if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:
            if cli := clis.known_name(args[0]):
                ctx.fail(f"{error.message} `agent-run {cli}` runs {clis.title(cli)}.")
            raise click.NoSuchCommand(args[0], possibilities=COMMANDS, ctx=ctx) from error

    def main(self, *args: Any, **kwargs: Any) -> Any:
        with plain_errors():
            return super().main(*args, **kwargs)


def load(name: str) -> click.Command:
    module = import_module(f"{__package__}.{COMMANDS[name]}")
    return cast(click.Command, getattr(module, f"{name}_command"))


@contextmanager
def plain_errors() -> Iterator[None]:
    """What the user or their machine can put right is a message, not a traceback."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed, as by `<&-`
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115
    try:
        yield
    except (RelayError, OSError, UnicodeEncodeError, sqlite3.DatabaseError) as error:
        click.echo(printable(f"Error: {_explain(error)}"), err=True)
        raise SystemExit(1) from error


def _explain(error: Exception) -> str:
    if isinstance(error, UnicodeEncodeError):
        return f"{well_formed(error.object[:200])} is not UTF-8 text. Rename or retype it."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if not isinstance(error, sqlite3.DatabaseError):
        return str(error)
    from agent_relay.config import default_home

    if isinstance(error, sqlite3.OperationalError):
        advice = "Check that the disk has room, the folder is writable and no program holds it."
    else:
        advice = "`agent-relay restore` brings back a backup."
    return f"Cannot use the store in {default_home()}: {error}. {advice}"


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="agent-relay")
def agent_relay() -> None:
    """Move a conversation between coding CLIs, and keep it through compaction.

    Start with `agent-run claude` or `agent-run codex`. A SOURCE is a session's id or the start of
    one, a CLI's own id for a conversation, or a transcript file. The default is the current
    session.
    """


def agent_run() -> None:
    with plain_errors():
        load("run").main(prog_name="agent-run")
