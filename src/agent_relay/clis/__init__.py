"""The CLIs that we speak to. No other package knows a CLI's name or format.

A CLI is a row in `REGISTRY` and a folder with four modules, one for each of the protocols in
`protocols`. They load on first use, so that a hook never pays for a launcher.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from agent_relay.errors import RelayError

if TYPE_CHECKING:
    from agent_relay.clis.protocols.hooks import Hooks
    from agent_relay.clis.protocols.launcher import Launcher
    from agent_relay.clis.protocols.probe import Probe
    from agent_relay.clis.protocols.transcripts import Transcripts


class Cli(NamedTuple):
    title: str
    npm_package: str
    reader: int
    """Raise it when the CLI's records read differently: stored transcripts are then read again."""
    aliases: tuple[str, ...] = ()
    kept_prompts: int = 0
    """The bytes of the newest prompts that it surely keeps across a compaction, by itself."""
    keeps_plan: bool = False
    """Whether it gives the model the plan of its own plan mode again after a compaction."""
    steerable: bool = True
    """Whether it takes advice on what its summary should hold."""
    attaches: bool = False
    """Whether it attaches the file that a prompt on its command line names as `@path`."""


REGISTRY = {
    "claude": Cli(
        "Claude Code",
        "@anthropic-ai/claude-code",
        1,
        ("claude-code",),
        keeps_plan=True,
        attaches=True,
    ),
    "codex": Cli("Codex", "@openai/codex", 1, kept_prompts=60_000, steerable=False),
    "gemini": Cli(
        "Gemini CLI", "@google/gemini-cli", 1, ("gemini-cli",), steerable=False, attaches=True
    ),
    "opencode": Cli("OpenCode", "opencode-ai", 1),
}
"""By the name of the CLI's command, which is also that of its folder here."""
FOLDER_VARIABLES = (
    "HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "XDG_DATA_HOME",
    "OPENCODE_DB",
)
"""Those that say where the CLIs keep their transcripts."""


def known_name(name: str) -> str | None:
    spelling = name.strip().lower()
    return next((n for n, cli in REGISTRY.items() if spelling in (n, *cli.aliases)), None)


def canonical_name(name: str) -> str:
    if known := known_name(name):
        return known
    raise RelayError(f"Unknown CLI {name!r}. Choose one of: {', '.join(REGISTRY)}.")


def title(name: str) -> str:
    return REGISTRY[name].title if name in REGISTRY else name


def as_quotation(name: str, text: str) -> str:
    """For another CLI's words in a prompt of ours. An attached file would go out unmasked."""
    return text.replace("@", "\\@") if REGISTRY[name].attaches else text


def reader_version(name: str) -> int:
    return REGISTRY[name].reader


def reader_versions() -> dict[str, int]:
    return {name: cli.reader for name, cli in REGISTRY.items()}


def transcripts(name: str) -> "Transcripts":
    return cast("Transcripts", _load(name, "transcripts"))


def launcher(name: str) -> "Launcher":
    return cast("Launcher", _load(name, "launcher"))


def hooks(name: str) -> "Hooks":
    return cast("Hooks", _load(name, "hooks"))


def probe(name: str) -> "Probe":
    return cast("Probe", _load(name, "probe"))


def _load(name: str, facet: str) -> Any:
    return getattr(import_module(f"{__name__}.{canonical_name(name)}.{facet}"), facet.upper())
