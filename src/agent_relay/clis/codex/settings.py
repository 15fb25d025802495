"""The user's Codex settings, as its config files and a run's arguments add up."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from agent_relay.clis.codex.flags import CONFIG, scan_flags
from agent_relay.clis.codex.rollouts import codex_home
from agent_relay.clis.common.arguments import Scan
from agent_relay.config import read_toml
from agent_relay.errors import RelayError
from agent_relay.files import worktree_root

SYSTEM_CONFIG = Path("/etc/codex/config.toml")

Table = dict[str, Any]


class Settings(Struct):
    model_provider: str = "openai"
    oss_provider: str = "ollama"
    model_context_window: int = 0
    model_auto_compact_token_limit: int = 0
    sandbox_mode: str = ""
    default_permissions: str = ""
    trust_level: str = ""
    """What the user has decided about the project, if anything."""


def load_settings(workdir: Path, arguments: list[str]) -> Settings:
    flags = scan_flags(arguments)
    user, overrides = _user_config(flags), _overrides(flags)
    folders = _project_folders(workdir)
    trust = _trust_level(folders, user)
    project: Table = {}
    for folder in reversed(folders if trust == "trusted" else []):
        if folder / ".codex" != codex_home():
            project |= _read(folder / ".codex" / "config.toml")
    project.pop("model_provider", None)  # Codex lets no project choose where requests go
    try:
        settings = msgspec.convert(user | project | overrides | {"trust_level": trust}, Settings)
    except msgspec.ValidationError as error:
        raise RelayError(f"Codex's settings: {error}. Correct that key and try again.") from error
    if flags.has("--oss"):
        settings.model_provider = flags.value("--local-provider") or settings.oss_provider
    settings.sandbox_mode = flags.value("-s", "--sandbox") or settings.sandbox_mode
    return settings


def _user_config(flags: Scan) -> Table:
    home = codex_home()
    config = _read(SYSTEM_CONFIG)
    if not flags.has("--ignore-user-config"):
        config |= _read(home / "config.toml")
    if profile := flags.value("-p", "--profile"):
        config |= _read(home / f"{profile}.config.toml")
    return config


def _overrides(flags: Scan) -> Table:
    overrides = {}
    for override in flags.values(*CONFIG):
        key, _, value = override.partition("=")
        try:
            overrides[key.strip()] = msgspec.toml.decode(f"value = {value}")["value"]
        except msgspec.DecodeError:  # Codex takes what is no TOML as a string
            overrides[key.strip()] = value.strip().strip("\"'")
    return overrides


def _project_folders(workdir: Path) -> list[Path]:
    root = worktree_root(workdir) or workdir
    return [folder for folder in (workdir, *workdir.parents) if folder.is_relative_to(root)]


def _trust_level(folders: list[Path], config: Table) -> str:
    for folder in folders:
        match config.get("projects"):
            case dict(projects) if isinstance(entry := projects.get(str(folder)), dict):
                return str(entry.get("trust_level", ""))
    return ""


def _read(path: Path) -> Table:
    return read_toml(path, Table) if path.is_file() else {}
