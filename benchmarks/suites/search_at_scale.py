"""Search in a synthetic archive of 5 GB. It needs 10 GB of disk and some minutes."""

from functools import partial

from benchmarks.bench import COST_UNITS, Table, measure
from benchmarks.suites.search import in_process
from benchmarks.synthetic import write_archive

SIZE = 5_000_000_000
BYTES_PER_SESSION = 2_000_000
COMMAND = ["agent-relay", "search", "AssertionError pytest"]


def run(bench, size=SIZE):
    table = Table(
        f"Search in {size / 1e9:g} GB of synthetic transcripts ({COST_UNITS})",
        [
            "First search",
            "Store",
            "The command after that",
            "In process: median",
            "95th percentile",
        ],
    )
    with bench.sandbox() as box:
        projects = [box.project, *(box.new_project(f"other-{n}") for n in range(4))]
        write_archive(box.home, projects, size // BYTES_PER_SESSION, size)
        first = measure(box, *COMMAND)
        later = bench.repeat(partial(measure, box, *COMMAND))
        assert "AssertionError" in later.stdout
        stored = (box.home / ".agent-relay" / "sessions.db").stat().st_size
        table.add(first, f"{stored / 1e6:,.0f} MB", later, *in_process(box))
    yield table
