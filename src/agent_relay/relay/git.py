"""The few things that we ask git."""

import os
from pathlib import Path


def head(folder: Path | str) -> str:
    """The commit that is checked out, or nothing."""
    return ask(folder, "rev-parse", "--verify", "--quiet", "HEAD")


def ask(folder: Path | str, *arguments: str) -> str:
    """Nothing where git, the repository or the answer is missing."""
    import subprocess  # most handoffs ask nothing

    # With no protocol allowed, a repository's own config cannot have git fetch through a command.
    environment = {k: v for k, v in os.environ.items() if k != "GIT_DIR"}
    environment["GIT_ALLOW_PROTOCOL"] = ""
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments], capture_output=True, text=True, env=environment
        )
    except (OSError, ValueError):
        return ""
    return "" if done.returncode else done.stdout.strip()
