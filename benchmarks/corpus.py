"""Puts real transcripts where their CLI would keep them."""

import gzip
import json
import re
import uuid
from datetime import datetime
from pathlib import Path

from benchmarks.synthetic import FORMATS

FOLDERS = {"claude": "claude-code", "codex": "codex"}

_CWD = re.compile(rb'"cwd":\s*"(?:[^"\\]|\\.)*"')
_OWN_ID = {"claude": rb'"sessionId":\s*"([^"]+)"', "codex": rb'"id":\s*"([0-9a-f-]{36})"'}
_CLI_OF_FOLDER = {folder: cli for cli, folder in FOLDERS.items()}


def place(packed: Path, home: Path, project: Path, copy: int = 0) -> tuple[str, Path]:
    """Unpack a corpus file as a thread of the project. Each `copy` has another native id."""
    cli = _CLI_OF_FOLDER[packed.parent.name]
    native_id = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{packed.name}/{copy}"))
    cwd = b'"cwd":' + json.dumps(str(project)).encode()
    data = _CWD.sub(lambda _: cwd, gzip.decompress(packed.read_bytes()))
    if found := re.search(_OWN_ID[cli], data):
        data = data.replace(found[1], native_id.encode())
    path = FORMATS[cli].path_of(home, project, native_id, datetime(2026, 1, 1))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return native_id, path
