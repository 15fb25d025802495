"""`agent-relay export`."""

from pathlib import Path
from typing import get_args

import click

from agent_relay.commands import common
from agent_relay.relay.exports import Format, export


@click.command("export")
@common.source_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(get_args(Format), case_sensitive=False),
    default="markdown",
    show_default=True,
    help="`import` reads the JSON back; the HTML is one self-contained page.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write this file instead of standard output.",
)
@common.mask_option
def export_command(source: str | None, form: Format, output: Path | None, no_mask: bool) -> None:
    """Write a conversation as Markdown, JSON or HTML, with secrets masked."""
    relay = common.open_relay(no_mask=no_mask)
    content = export(relay, common.session_of(relay, source), form).encode()
    if output:
        output.write_bytes(content)
    else:
        click.echo(content, nl=False)
