"""What an agent must know when a conversation goes on in another folder."""

from agent_relay.relay import Relay
from agent_relay.relay.workspace import Workspace
from agent_relay.store.sessions import Session


def move_note(relay: Relay, session: Session, workspace: Workspace) -> str:
    if workspace.contains(session.workdir):
        return ""
    return (
        f"The conversation so far took place in {session.workdir}; it goes on in"
        f" {workspace.workdir}. Files did not move with it, so check before relying on them."
    )
