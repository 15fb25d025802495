"""Lowering Claude Code's compaction trigger, which makes room to wait for a breakpoint."""

import os
from pathlib import Path
from typing import Any

from agent_relay.clis.claude import settings as claude
from agent_relay.clis.claude.flags import scan_flags
from agent_relay.clis.common.arguments import Scan
from agent_relay.clis.common.settings_file import discard
from agent_relay.config import DEFAULT_COMPRESS_THRESHOLD, ContextConfig

MARK = "AGENT_RELAY_COMPACT_WINDOW"
"""`LOWERED/ORIGINAL`. It tells a hook that the window in force is ours, and what it was before."""

_FLAG = "--autocompact"
_SETTING = "autoCompactWindow"
_VARIABLE = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"
_OTHER_VARIABLES = ("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", "DISABLE_AUTO_COMPACT", "DISABLE_COMPACT")


def for_run(context: ContextConfig, workdir: Path, given: Scan) -> dict[str, str]:
    """The variables that lower it, unless it is set already, by the user or by `install`."""
    if given.has(_FLAG) or _chosen(claude.load_settings(workdir, given.value("--settings"))):
        return {}
    original = claude.window(workdir, given).size
    lowered = _lowered(context, original)
    return {_VARIABLE: str(lowered), MARK: f"{lowered}/{original}"} if lowered < original else {}


def install(settings: dict[str, Any], context: ContextConfig) -> None:
    """As a setting, which any later choice of the user's overrides."""
    original = claude.DEFAULT_COMPACTION_WINDOW
    if not _chosen(settings) and (lowered := _lowered(context, original)) < original:
        settings[_SETTING] = lowered
        settings.setdefault("env", {})[MARK] = f"{lowered}/{original}"


def uninstall(settings: dict[str, Any]) -> None:
    if mark := settings.get("env", {}).get(MARK):
        discard(settings, "env", MARK)
        if mark.startswith(f"{settings.get(_SETTING)}/"):
            del settings[_SETTING]


def deferrable(workdir: str) -> range:
    """From our trigger to Claude Code's own. Below ours, something else has called for it."""
    given = scan_flags(_parents_arguments())
    project = Path(os.environ.get("CLAUDE_PROJECT_DIR") or workdir)
    settings = claude.load_settings(project, given.value("--settings"))
    lowered, _, original = str(_variables(settings).get(MARK, "")).partition("/")
    if not original or given.has(_FLAG) or _chosen(settings) != lowered:
        return range(0)
    return range(int(lowered) - claude.COMPACTION_MARGIN, int(original) - claude.COMPACTION_MARGIN)


def _parents_arguments() -> list[str]:
    """No payload or variable shows the flags of the Claude Code that started us."""
    import psutil

    try:
        return psutil.Process(os.getppid()).cmdline()[1:]
    except psutil.Error:
        return []


def _chosen(settings: dict[str, Any]) -> str:
    """The window that is set, or the name of what else decides; nothing by default."""
    variables = _variables(settings)
    other = next((name for name in _OTHER_VARIABLES if variables.get(name)), "")
    return other or str(variables.get(_VARIABLE) or settings.get(_SETTING) or "")


def _variables(settings: dict[str, Any]) -> dict[str, Any]:
    return {**os.environ, **settings.get("env", {})}


def _lowered(context: ContextConfig, original: int) -> int:
    trigger = round(original * (context.compress_threshold or DEFAULT_COMPRESS_THRESHOLD))
    return max(trigger + claude.COMPACTION_MARGIN, claude.LEAST_COMPACTION_WINDOW)
