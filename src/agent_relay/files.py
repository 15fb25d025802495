"""Writing files so that a crash or a full disk never leaves one half done."""

import os
from collections.abc import Iterable
from pathlib import Path


def replace_file(path: Path, chunks: Iterable[bytes], mode: int = 0o600) -> None:
    """Create or replace a file in one step. A symbolic link is replaced, not followed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.writelines(chunks)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def append_lines(path: Path, lines: bytes) -> None:
    """Add lines to a file, after a line break if it lacks its last one."""
    with path.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - 1))
        pending = memoryview(lines if file.read(1) in (b"", b"\n") else b"\n" + lines)
        try:
            while pending:
                pending = pending[file.write(pending) :]
        except BaseException:
            file.truncate(size)
            raise
