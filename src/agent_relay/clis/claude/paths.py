"""Where Claude Code keeps things."""

import os
import re
import unicodedata
from pathlib import Path

MAX_FOLDER_NAME = 200
_BASE_36 = "0123456789abcdefghijklmnopqrstuvwxyz"


def config_home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").absolute()


def projects_home() -> Path:
    # Resolved, so that a transcript has one location whether we find it or the user names it.
    return Path(os.path.realpath(config_home() / "projects"))


def project_folder(workdir: Path) -> Path:
    """Different projects can share one, so only a record's `cwd` says where it belongs."""
    return projects_home() / folder_name(unicodedata.normalize("NFC", os.path.realpath(workdir)))


def folder_name(workdir: str) -> str:
    units = memoryview(workdir.encode("utf-16", "surrogatepass")).cast("H")[1:]
    name = re.sub("[^A-Za-z0-9]", "-", "".join(map(chr, units)))
    if len(name) <= MAX_FOLDER_NAME:
        return name
    checksum = 0
    for unit in units:
        checksum = (checksum * 31 + unit + 2**31) % 2**32 - 2**31
    return f"{name[:MAX_FOLDER_NAME]}-{_in_base_36(abs(checksum))}"


def is_uuid(text: str) -> bool:
    return re.fullmatch(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text) is not None


def _in_base_36(number: int) -> str:
    return (_in_base_36(number // 36) if number >= 36 else "") + _BASE_36[number % 36]
