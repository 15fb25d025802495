"""`agent-relay export`."""

from pathlib import Path
from typing import get_args

import click

from agent_relay.commands import common
from agent_relay.relay.exports import SUFFIXES, Format, export


@click.command("export")
@common.source_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(get_args(Format), case_sensitive=False),
    help="By default as the output's name ends, or else Markdown. `import` reads the JSON back;"
    " the HTML is one self-contained page.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Write this file instead of standard output.",
)
@common.mask_option
def export_command(
    source: str | None, form: Format | None, output: Path | None, no_mask: bool
) -> None:
    """Write a conversation as Markdown, JSON or HTML."""
    suffix = output.suffix.lower() if output else ""
    form = form or next((name for name in SUFFIXES if SUFFIXES[name] == suffix), "markdown")
    relay = common.open_relay(no_mask=no_mask)
    content = export(relay, common.session_of(relay, source), form).encode()
    if output and output != Path("-"):
        output.write_bytes(content)
    else:
        click.echo(content, nl=False)
