"""Where Codex keeps its threads, each in a file that it calls a rollout."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from agent_relay.files import worktree_root

ORIGINATOR = "agent-relay"
"""What the threads that we create name as their maker."""

_NAME = r"rollout-[\dT-]{19}-([\da-f-]{36})(?:_([\da-f-]{36}))?\.jsonl(?:\.zst)?"


def codex_home() -> Path:
    return Path(os.path.realpath(os.environ.get("CODEX_HOME") or Path.home() / ".codex"))


def new_path(thread_id: str, now: int) -> Path:
    name = time.strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S", time.localtime(now // 1000))
    return codex_home() / "sessions" / f"{name}-{thread_id}.jsonl"


def lock_folder() -> Path:
    return codex_home() / "thread-writer-locks"


def is_archived(path: Path) -> bool:
    return path.parent.name == "archived_sessions"


def ids_of(path: Path | str) -> tuple[str, str]:
    """The thread's id and the file's own, which differ after a rewind. Empty for other names."""
    match = re.fullmatch(_NAME, os.path.basename(path))
    return (match[1], match[2] or match[1]) if match else ("", "")


def rollouts() -> Iterator[str]:
    """Every rollout, the newest first and the archived last."""
    home = codex_home()
    yield from _walk(str(home / "sessions"))
    yield from _walk(str(home / "archived_sessions"))


def files_of(thread_id: str) -> Iterator[Path]:
    """A thread's files, the live one first."""
    return (Path(path) for path in rollouts() if thread_id in path and ids_of(path)[0] == thread_id)


def rollouts_near(workdir: Path) -> Iterator[str]:
    """All but those whose first bytes show them to be from outside this worktree."""
    root = os.path.join(worktree_root(workdir) or workdir, "")
    resolve = cache(os.path.realpath)
    for path in rollouts():
        with suppress(OSError), open(path, "rb") as file:
            folder = re.search(rb'"cwd":"([^"\\]+)"', file.read(2048))
            if not folder or (resolve(os.fsdecode(folder[1])) + os.sep).startswith(root):
                yield path


def is_locked(thread_id: str) -> bool:
    """A process holds a thread's lock for as long as it has the thread open."""
    path = lock_folder() / f"{thread_id}.lock"
    if sys.platform == "win32":
        return path.exists()
    import fcntl

    try:
        with path.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _walk(folder: str) -> Iterator[str]:
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        for name in sorted(os.listdir(folder), reverse=True):
            if name.isdigit():
                yield from _walk(folder + os.sep + name)
            elif name.startswith("rollout-") and name.endswith((".jsonl", ".jsonl.zst")):
                yield folder + os.sep + name
