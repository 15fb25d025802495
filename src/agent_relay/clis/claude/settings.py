"""The user's settings, as far as they decide the window and the permission mode."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent_relay.clis.claude.paths import config_home
from agent_relay.clis.common.arguments import Scan
from agent_relay.clis.common.jsonl import decode
from agent_relay.clis.protocols.transcripts import Window

STANDARD_WINDOW = 200_000
LARGE_WINDOW = 1_000_000
LEAST_COMPACTION_WINDOW = 100_000
DEFAULT_COMPACTION_WINDOW = 400_000
COMPACTION_MARGIN = 33_000
ANSWER_ROOM = 20_000

_PROJECT_FILES = (".claude/settings.json", ".claude/settings.local.json")


def load_settings(workdir: Path, extra: str = "") -> dict[str, Any]:
    """The user's, the project's and those of `--settings`. Tables are merged one level deep."""
    files = [config_home() / "settings.json", *(workdir / name for name in _PROJECT_FILES)]
    inline = extra.lstrip().startswith("{")
    layers = [*map(read_object, files), _object(extra) if inline else read_object(workdir / extra)]
    merged: dict[str, Any] = {"env": {}, "permissions": {}}
    for key, value in (item for layer in layers for item in layer.items()):
        if not isinstance(merged.get(key), dict):
            merged[key] = value
        elif isinstance(value, dict):
            merged[key] |= value
    return merged


def read_object(path: Path) -> dict[str, Any]:
    """Empty for a file that is missing or broken, which Claude Code passes over too."""
    with suppress(OSError):
        if path.is_file():  # reading a pipe would take its content from Claude Code
            return _object(path.read_bytes())
    return {}


def model_window(model: str) -> int:
    older = re.search(r"claude-(3|\w+-4(-[0-6])?(?!-?\d{1,2}\b))", model)
    return STANDARD_WINDOW if older and "[1m]" not in model.lower() else LARGE_WINDOW


def window(workdir: Path, given: Scan, thread_window: int = 0) -> Window:
    settings = load_settings(workdir, given.value("--settings"))
    variables = {**os.environ, **settings["env"]}
    model = given.value("--model") or variables.get("ANTHROPIC_MODEL") or settings.get("model")
    size = model_window(str(model)) if model else thread_window or LARGE_WINDOW
    if str(variables.get("CLAUDE_CODE_DISABLE_1M_CONTEXT")).lower() in ("1", "true", "yes", "on"):
        size = STANDARD_WINDOW
    chosen = (
        _number(given.value("--autocompact"))
        or _number(variables.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW"))
        or _number(settings.get("autoCompactWindow"))
    )
    usable = min(size, max(chosen or DEFAULT_COMPACTION_WINDOW, LEAST_COMPACTION_WINDOW))
    percent = _number(variables.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE")) or 100
    return Window(usable, min(usable - COMPACTION_MARGIN, (size - ANSWER_ROOM) * percent // 100))


def _number(value: object) -> int:
    return int(str(value)) if str(value).isdecimal() else 0


def _object(text: bytes | str) -> dict[str, Any]:
    with suppress(ValueError):
        return decode(text, dict[str, Any])
    return {}
