import os
import platform
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import click

from benchmarks import suites
from benchmarks.bench import Bench
from tests.support.corpus import CORPUS

SUITES = [module.name for module in iter_modules(suites.__path__)]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(SUITES))
@click.option(
    "--corpus",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Real transcripts: gzipped files in the folders claude-code/ and codex/.",
    default=CORPUS,
)
@click.option("--runs", type=click.IntRange(1), default=5, help="Runs per figure.")
@click.option(
    "--locomo",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="LoCoMo's locomo10.zip or .json, from github.com/snap-research/locomo.",
)
@click.option(
    "--embedding-model", help="Also rank with this model: a name on the hub, or a folder."
)
def main(names, **options):
    """Run the named suites, or all, and print their tables as Markdown."""
    bench = Bench(**options)
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    click.echo(f"{machine}, Python {platform.python_version()}.")
    click.echo(
        f"Wall time is the least of {bench.runs} runs, CPU time the median, memory the peak."
    )
    for name in names or SUITES:
        for table in import_module(f"{suites.__name__}.{name}").run(bench):
            click.echo(f"\n{table}")


main(prog_name="python -m benchmarks")
