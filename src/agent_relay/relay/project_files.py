"""The two files that we put at the top of a worktree. Neither holds text of a conversation."""

from contextlib import suppress
from pathlib import Path

from agent_relay.files import append_lines, replace_file

SESSION_FILE = ".agent-session"
STATUS_FILE = ".agent-status.md"


def write(root: Path, git_dir: Path | None, name: str, text: str) -> None:
    """Write a file of ours at the root, out of git's sight. A read-only folder goes without."""
    with suppress(OSError):
        hide_from_git(git_dir, name)
        # A build that runs as another user, as in a container, must be able to read it.
        replace_file(root / name, [text.encode()], mode=0o644)


def hide_from_git(git_dir: Path | None, name: str) -> None:
    if git_dir and git_dir.is_dir():
        (git_dir / "info").mkdir(exist_ok=True)
        add_line(git_dir / "info" / "exclude", name.encode())


def add_line(path: Path, line: bytes) -> None:
    """Unless the file has it."""
    if not path.exists() or line not in path.read_bytes().splitlines():
        append_lines(path, line + b"\n")
