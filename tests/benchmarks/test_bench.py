import json
import sys
from datetime import UTC, datetime

import pytest

from benchmarks.bench import measure, measure_floor
from benchmarks.synthetic import FORMATS, write_archive


def test_peak_memory_is_the_commands_own(sandbox):
    ballast = b"x" * 200_000_000

    small = measure(sandbox, sys.executable, "-c", "print('hi')")
    large = measure(sandbox, sys.executable, "-c", "b'x' * 100_000_000")

    assert small.stdout == "hi\n"
    assert small.peak_mb < 100 < large.peak_mb < len(ballast) / 1e6


def test_a_failed_command_gives_no_figure(sandbox):
    with pytest.raises(AssertionError, match="exited with 3"):
        measure(sandbox, "sh", "-c", "exit 3")


def test_the_floor_replays_a_command_that_has_really_run(sandbox, home, project):
    FORMATS["claude"](home, project).add_turn("Feed the zebra.")

    floor = measure_floor(sandbox, "agent-relay", "search", "zebra", "--json")

    assert [hit["snippet"] for hit in json.loads(floor.stdout)] == ["Feed the zebra."]


@pytest.mark.parametrize("kind", FORMATS.values())
def test_a_seed_decides_a_transcript(kind, tmp_path, project):
    start = datetime(2026, 1, 1, tzinfo=UTC)

    first, again, other = (
        kind(tmp_path / str(number), project, seed, start).grow_to(100_000).path.read_bytes()
        for number, seed in enumerate([1, 1, 2])
    )

    assert first == again != other


def test_an_archive_has_the_size_asked_for(home, project):
    threads = write_archive(home, [project], sessions=20, size=3_000_000)

    assert len({thread.path for thread in threads}) == 20
    assert 3_000_000 <= sum(thread.path.stat().st_size for thread in threads) < 3_600_000


@pytest.mark.e2e
@pytest.mark.parametrize("name", FORMATS)
def test_the_real_cli_resumes_a_synthetic_transcript(real_cli, name, home, project):
    cli = real_cli(name)
    thread = FORMATS[name](home, project).grow_to(2_000_000).add_turn("The newest prompt.")

    cli.run("Go on.", resume=thread.native_id)

    assert "The newest prompt." in cli.model.last.text
    assert cli.model.last.calls
    assert not cli.model.refusals
