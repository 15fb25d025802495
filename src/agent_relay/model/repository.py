"""What git says of a repository."""

from msgspec import Struct


class Repository(Struct, frozen=True):
    commits: list[str]
    """The newest few, each as its hash and subject."""
    uncommitted: list[str] | None = None
    """As in `git status --short`. None if git did not say, and then nothing below is known."""
    branch: str = ""
    """Empty if none is checked out."""
    upstream: str = ""
    unpushed: int = 0
    """The commits that the upstream lacked when it was last fetched."""
