"""The user's settings, as far as they decide the window and the permission mode."""

import json
import os
import re
from pathlib import Path
from typing import Any

from agent_relay.clis.claude.paths import config_home
from agent_relay.clis.protocols.transcripts import Window

STANDARD_WINDOW = 200_000
LARGE_WINDOW = 1_000_000
LEAST_COMPACTION_WINDOW = 100_000
DEFAULT_COMPACTION_WINDOW = 400_000
COMPACTION_MARGIN = 33_000
ANSWER_ROOM = 20_000


def load_settings(workdir: Path) -> dict[str, Any]:
    """The user's settings, with the project's on top. Tables are merged one level deep."""
    project = workdir / ".claude"
    merged: dict[str, Any] = {"env": {}, "permissions": {}}
    files = (
        config_home() / "settings.json",
        project / "settings.json",
        project / "settings.local.json",
    )
    for path in files:
        for key, value in read_object(path).items():
            if not isinstance(merged.get(key), dict):
                merged[key] = value
            elif isinstance(value, dict):
                merged[key] |= value
    return merged


def read_object(path: Path) -> dict[str, Any]:
    """Empty for a file that is missing or broken, which Claude Code passes over too."""
    try:
        value = json.loads(path.read_bytes()) if path.is_file() else None
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def model_window(model: str) -> int:
    large = r"(?i)\[1m\]|^(default|opus|sonnet|fable|best)?$|(opus|sonnet|fable)-([5-9])"
    return LARGE_WINDOW if re.search(large, model) else STANDARD_WINDOW


def window(workdir: Path, thread_window: int = 0) -> Window:
    settings = load_settings(workdir)
    variables = {**os.environ, **settings["env"]}
    model = str(variables.get("ANTHROPIC_MODEL") or settings.get("model") or "")
    size = model_window(model) if model else thread_window or LARGE_WINDOW
    if str(variables.get("CLAUDE_CODE_DISABLE_1M_CONTEXT")).lower() in ("1", "true", "yes", "on"):
        size = STANDARD_WINDOW
    chosen = _number(variables.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW")) or _number(
        settings.get("autoCompactWindow")
    )
    usable = min(size, max(chosen or DEFAULT_COMPACTION_WINDOW, LEAST_COMPACTION_WINDOW))
    percent = _number(variables.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE")) or 100
    return Window(usable, min(usable - COMPACTION_MARGIN, (size - ANSWER_ROOM) * percent // 100))


def _number(value: object) -> int:
    return int(str(value)) if str(value).isdecimal() else 0
