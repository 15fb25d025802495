"""Our home folder, and the `config.toml` in it."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct, field

from agent_relay.errors import RelayError

T = TypeVar("T")
Positive = Annotated[int, Meta(gt=0)]
Strategy = Literal["truncate", "summary", "hybrid"]

DEFAULT_COMPRESS_THRESHOLD = 0.75


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a TOML file, in which a misspelt key is an error."""


class ContextConfig(Section, frozen=True):
    compress_threshold: Annotated[float, Meta(gt=0, le=1)] | None = None
    """None until the user sets it, since only then may we move some CLIs' own threshold."""
    strategy: Strategy = "hybrid"
    keep_action_log: bool = True
    action_log_limit: Annotated[int, Meta(ge=0)] = 50
    recall: bool = True
    undo_guard: bool = True


class CliConfig(Section, frozen=True):
    args: list[str] = []


class StoreConfig(Section, frozen=True):
    backup_every_days: Positive | None = None
    prune_after_days: Positive | None = None


class SearchConfig(Section, frozen=True):
    embedding_model: str | None = None


class SyncConfig(Section, frozen=True):
    auto: bool = False


class Config(Section, frozen=True):
    fallback: list[str] = []
    context: ContextConfig = field(default_factory=ContextConfig)
    cli: dict[str, CliConfig] = {}
    tools: dict[str, dict[str, Any]] = {}
    store: StoreConfig = field(default_factory=StoreConfig)
    search: SearchConfig = field(default_factory=SearchConfig)
    sync: SyncConfig = field(default_factory=SyncConfig)


def default_home() -> Path:
    return Path(os.environ.get("AGENT_RELAY_HOME") or "~/.agent-relay").expanduser().absolute()


def load_config(home: Path) -> Config:
    path = home / "config.toml"
    return read_toml(path, Config) if path.exists() else Config()


def read_toml(path: Path, shape: type[T]) -> T:
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=shape)
    except UnicodeDecodeError as error:
        raise RelayError(f"{path} is not UTF-8 text. Save it as UTF-8 and try again.") from error
    except msgspec.DecodeError as error:
        raise RelayError(f"{path}: {error}. Correct the file and try again.") from error
