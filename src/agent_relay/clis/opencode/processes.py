"""OpenCode's processes: finding those that run, and starting one to set up its database."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from agent_relay.clis.opencode.records import CLI
from agent_relay.clock import SECOND
from agent_relay.errors import RelayError

SET_UP_SECONDS = 120


def was_running(database: Path, moment: int, pid: int | None) -> bool:
    """Whether an OpenCode, that of `pid` if known, has run since `moment` on the database."""
    path = os.path.realpath(database)
    for candidate in [pid] if pid else psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(candidate)
            if (
                (pid or CLI in process.name().lower())
                and (process.create_time() - 1) * SECOND <= moment  # it is exact to a second
                and any(file.path == path for file in process.open_files())
            ):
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
