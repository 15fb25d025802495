"""The files that a conversation has read and changed."""

import posixpath
import re

from msgspec import Struct
from msgspec.structs import replace

from agent_relay.memory.ledger.changes import Change, change_of
from agent_relay.memory.ledger.words import Quote
from agent_relay.model.patches import Edit

MAX_FILES = 600
MAX_CHANGES_PER_FILE = 60
SMALL_FILE = 2000


class File(Struct, array_like=True):
    path: str
    touched: int = 0
    read: int = 0
    changes: list[Change] = []
    content: str = ""
    """That of a small file, as last read or written. It tells what a rewrite changes."""
    check: Quote | None = None
    """The test, build or lint command that last followed a change to it."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def changed_since_read(self) -> bool:
        return bool(self.changes) and self.changes[-1].step > self.read

    @property
    def standing(self) -> list[Change]:
        """The changes that nothing has undone or written over, newest first."""
        found: list[Change] = []
        since_removed: set[str] = set()
        for change in reversed(self.changes):
            if not change.undone_by and not (change.added and change.added[0] in since_removed):
                found.append(change)
            if change.action == "delete" or change.is_fresh_start:
                break
            since_removed.update(change.removed)
        return found

    def see(self, shown: str) -> None:
        """Take a read's output for the content, without the line numbers that a tool adds."""
        lines = f"\n{shown}" if len(shown) <= SMALL_FILE else ""
        self.content = re.sub(r"\n *\d+(?:\t|→|: |\| )", "\n", lines)[1:]

    def completed(self, edit: Edit) -> Edit:
        """A rewrite with the text that it replaces, where we know it and much of it stays."""
        if edit.kind != "write":
            return edit
        words = re.findall(r"\w+", self.content)
        is_revision = 2 * sum(word in edit.new for word in words) >= len(words)
        return replace(edit, old=self.content if is_revision else "")

    def apply(self, step: int, edit: Edit) -> Change:
        change = change_of(step, self.completed(edit), self.path)
        if edit.kind == "write":
            self.content = edit.new if len(edit.new) <= SMALL_FILE else ""
        elif self.content:
            fits = edit.old and edit.old in self.content and len(edit.new) <= SMALL_FILE
            self.content = self.content.replace(edit.old, edit.new, 1) if fits else ""
        if change.removed or change.added:
            for earlier in self.changes:
                if earlier.added == change.removed and earlier.removed == change.added:
                    earlier.undone_by = earlier.undone_by or step
        self.changes = [*self.changes[1 - MAX_CHANGES_PER_FILE :], change]
        return change


class Worklog(Struct):
    roots: list[str] = []
    """The folders that the conversation was held in. Paths are kept relative to them."""
    files: dict[str, File] = {}
    """The most recently touched last."""
    committed: int = 0
    """Git cannot take back a change made before this step."""

    @property
    def changes(self) -> list[Change]:
        """The action log, oldest first."""
        logged = (change for file in self.files.values() for change in file.changes)
        return sorted(logged, key=lambda change: change.step)

    def get(self, path: str) -> File | None:
        return self.files.get(self.relative(path))

    def named(self, names: list[str]) -> list[File]:
        """A name may be the end of a known path, or a longer way to write it."""
        wanted: dict[str, list[str]] = {}
        for path in map(_slashed, names):
            wanted.setdefault(path.rpartition("/")[2], []).append(path)
        return [
            file
            for file in reversed(self.files.values())
            if (paths := wanted.get(file.name))
            and any(
                _slashed(file.path).endswith(p) or p.endswith(_slashed(file.path)) for p in paths
            )
        ]

    def relative(self, path: str) -> str:
        path = path.replace("\\", "/")
        if "./" in path or "//" in path:
            path = posixpath.normpath(path)
        if path[:1] != "/" and path[1:2] != ":":
            return path
        roots, lowered = [root.replace("\\", "/").lower() for root in self.roots], path.lower()
        for root in roots:
            if lowered.startswith(f"{root}/"):
                return path[len(root) + 1 :]
        for parent in (root.rpartition("/")[0] for root in roots):
            if parent and lowered.startswith(f"{parent}/"):
                return f"..{path[len(parent) :]}"
        return path

    def touch(self, path: str, step: int) -> File:
        path = self.relative(path)
        file = self.files.pop(path, None) or File(path)
        if len(self.files) >= MAX_FILES:
            unchanged = (known for known, other in self.files.items() if not other.changes)
            del self.files[next(unchanged, next(iter(self.files)))]
        self.files[path], file.touched = file, step
        return file

    def uncommitted(self, file: File) -> list[Change]:
        return [c for c in file.changes if c.step > self.committed and not c.undone_by]


def _slashed(path: str) -> str:
    return "/" + path.replace("\\", "/").removeprefix("./").lstrip("/")
