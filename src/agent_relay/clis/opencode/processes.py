"""OpenCode's processes: finding those that run, and starting one to set up its database."""

import os
import subprocess
from contextlib import suppress
from itertools import chain
from pathlib import Path

import psutil

from agent_relay.clis.opencode.records import CLI
from agent_relay.clock import SECOND
from agent_relay.errors import RelayError

SET_UP_SECONDS = 120

_last_found: dict[Path, psutil.Process] = {}
"""A run is polled several times a second, which must not search all processes each time."""


def runs_since(database: Path, moment: int) -> bool:
    """Whether an OpenCode that has the database open was already running at `moment`."""
    path = os.path.realpath(database)
    likely = [_last_found[database]] if database in _last_found else []
    for process in chain(likely, psutil.process_iter()):
        with suppress(psutil.Error):
            if (
                CLI in process.name().lower()
                and (process.create_time() - 1) * SECOND <= moment  # it is exact to a second
                and any(file.path == path for file in process.open_files())
            ):
                _last_found[database] = process
                return True
    return False


def register(workdir: Path) -> None:
    """Have OpenCode create its database, and note the project that `workdir` belongs to."""
    command = [CLI, "session", "list", "--pure", "--max-count", "1"]
    try:
        subprocess.run(
            command, cwd=workdir, input=b"", capture_output=True, timeout=SET_UP_SECONDS, check=True
        )
    except FileNotFoundError as error:
        raise RelayError(
            "OpenCode is not on PATH, and only it can set up its database."
            " Install it with `npm install -g opencode-ai`."
        ) from error
    except subprocess.SubprocessError as error:
        raise RelayError(
            f"OpenCode could not set up its database. Run `{' '.join(command)}` to see why."
        ) from error
