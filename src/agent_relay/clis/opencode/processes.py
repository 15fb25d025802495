"""OpenCode's processes: finding those that run, and starting one to set up its database."""

import math
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from agent_relay.clis.opencode.records import CLI
from agent_relay.clock import SECOND
from agent_relay.errors import RelayError

SET_UP_SECONDS = 120


def running_since(database: Path) -> float:
    """When the oldest OpenCode that has the database open started; infinity if none has."""
    starts, path = [math.inf], os.path.realpath(database)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if CLI in process.name().lower() and any(f.path == path for f in process.open_files()):
                starts.append((process.create_time() - 1) * SECOND)  # it is exact to a second
    return min(starts)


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
