"""The brief of a stored session."""

from agent_relay.model.actions import action_of
from agent_relay.model.tokens import clip
from agent_relay.relay import Relay
from agent_relay.store.sessions import Session


def handoff_brief(relay: Relay, session: Session, tokens: int) -> str:
    """The brief that opens a handoff, which carries the user's words by itself."""
    actions = (action_of(c) for m in relay.store.messages.history(session.id) for c in m.calls)
    paths = dict.fromkeys(path for action in actions if action.edits for path in action.paths)
    return clip(relay.mask("Files changed: " + ", ".join(paths)), tokens) if paths else ""
