"""Codex runs a hook only if a hash of it is on record. We record those of our own, and no other."""

import json
import re
from collections.abc import Iterator
from hashlib import sha256

from agent_relay.clis.common import hook_json
from agent_relay.clis.common.hook_json import Json
from agent_relay.clis.common.settings_file import discard

FLAGS = "/<session-flags>/config.toml"
"""Where Codex says that a hook comes from if it was given by `-c`."""


def grant(config: Json, source: str, groups: dict[str, Json]) -> None:
    """Add our groups of hooks, each with its trust."""
    hook_json.add_hooks(config, groups)
    state = config["hooks"].setdefault("state", {})
    for event, group in groups.items():
        place = len(config["hooks"][event]) - 1
        state[f"{_prefix(source, event, place)}0"] = {"trusted_hash": _hash(event, group)}


def holds(config: Json, source: str) -> bool:
    state = config.get("hooks", {}).get("state", {})
    return any(
        state.get(f"{_prefix(source, event, place)}0", {}).get("trusted_hash")
        == _hash(event, groups[place])
        for event, groups, place in _ours(config)
    )


def withdraw(config: Json, source: str) -> None:
    """Remove our hooks. Trust goes by position, so it moves up with the groups behind ours."""
    state = config.get("hooks", {}).get("state", {})
    for event, groups, place in reversed(list(_ours(config))):
        if len(groups[place]["hooks"]) > 1:  # the user has added to it, so it keeps its place
            continue
        discard(config, "hooks", "state", f"{_prefix(source, event, place)}0")
        for later in range(place + 1, len(groups)):
            old, new = _prefix(source, event, later), _prefix(source, event, later - 1)
            for key in [key for key in state if key.startswith(old)]:
                state[new + key.removeprefix(old)] = state.pop(key)
    hook_json.remove_hooks(config)


def _ours(config: Json) -> Iterator[tuple[str, list[Json], int]]:
    for event, groups in hook_json.events(config):
        yield from (
            (event, groups, n) for n, group in enumerate(groups) if hook_json.has_ours(group)
        )


def _prefix(source: str, event: str, place: int) -> str:
    return f"{source}:{_snake_case(event)}:{place}:"


def _hash(event: str, group: Json) -> str:
    handlers = [{"async": False} | h if h["type"] == "command" else h for h in group["hooks"]]
    identity = group | {"event_name": _snake_case(event), "hooks": handlers}
    text = json.dumps(identity, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    return f"sha256:{sha256(text.encode()).hexdigest()}"


def _snake_case(event: str) -> str:
    return re.sub(r"\B[A-Z]", r"_\g<0>", event).lower()
