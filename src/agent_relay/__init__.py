"""One memory for coding CLIs and long-running agents. docs/library.md describes these names."""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from agent_relay.agent.chat import LongRunningAgent as LongRunningAgent
    from agent_relay.agent.conversation import Conversation as Conversation
    from agent_relay.agent.grants import Grant as Grant
    from agent_relay.agent.library import Archive as Archive
    from agent_relay.errors import RelayError as RelayError
    from agent_relay.relay.search import Filters as Filters
    from agent_relay.relay.search import Hit as Hit

# Every command imports this module, so each name loads on first use.
_MODULES = {
    "Archive": "agent.library",
    "Conversation": "agent.conversation",
    "Filters": "relay.search",
    "Grant": "agent.grants",
    "Hit": "relay.search",
    "LongRunningAgent": "agent.chat",
    "RelayError": "errors",
}
__all__ = ["Archive", "Conversation", "Filters", "Grant", "Hit", "LongRunningAgent", "RelayError"]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
