"""The two files that we put at the top of a worktree."""

from contextlib import suppress
from pathlib import Path

from agent_relay.files import append_lines, replace_file
from agent_relay.model.messages import is_tagged

SESSION_FILE = ".agent-session"
STATUS_FILE = ".agent-status.md"


def write(root: Path, git_dir: Path | None, name: str, text: str) -> None:
    """Write a file of ours at the root, out of git's sight. A read-only folder goes without."""
    with suppress(OSError):
        if git_dir:
            _exclude(git_dir / "info" / "exclude", name)
        replace_file(root / name, [text.encode()])


def remove_status(root: Path) -> None:
    """Unless the file is someone else's. The next breakpoint writes ours anew."""
    path = root / STATUS_FILE
    with suppress(OSError, ValueError):
        if path.is_file() and is_tagged(path.read_text(encoding="utf-8")):
            path.unlink()


def _exclude(path: Path, name: str) -> None:
    if not path.parent.parent.is_dir():
        return
    path.parent.mkdir(exist_ok=True)
    if not path.exists() or name.encode() not in path.read_bytes().splitlines():
        append_lines(path, f"{name}\n".encode())
