"""The user's own settings, which we read to know what Gemini CLI will do."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from agent_relay.clis.common import json_text
from agent_relay.clis.gemini.folders import gemini_folder


def user_settings_path() -> Path:
    return gemini_folder() / "settings.json"


def setting(workdir: Path, section: str, name: str) -> Any:
    """The project's value, or else the user's. Gemini CLI itself reports a broken file."""
    for path in (workdir / ".gemini" / "settings.json", user_settings_path()):
        with suppress(OSError, ValueError, LookupError, TypeError):
            return json_text.loads(path.read_text("utf-8-sig"), "comments")[section][name]
    return None
