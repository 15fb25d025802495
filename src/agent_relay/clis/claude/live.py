"""The threads that are open now. Each Claude Code process keeps a file that names its own."""

import os

from agent_relay.clis.claude.paths import config_home
from agent_relay.clis.claude.settings import read_object


def open_threads() -> dict[int, str]:
    """Native ids by process id."""
    found = {}
    for path in (config_home() / "sessions").glob("*.json"):
        entry = read_object(path)
        pid, native_id = entry.get("pid"), entry.get("sessionId")
        if isinstance(pid, int) and isinstance(native_id, str) and _is_running(pid):
            found[pid] = native_id
    return found


def _is_running(pid: int) -> bool:
    """A process that was killed leaves its file behind."""
    import psutil

    return pid != os.getpid() and psutil.pid_exists(pid)
