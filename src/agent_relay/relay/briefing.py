"""The ledger, brief, pins and status file of a stored session."""

import os
from collections.abc import Iterator

from agent_relay.memory.brief import TOOLS, render
from agent_relay.memory.layout import Cap
from agent_relay.memory.ledger import FORMAT, Ledger
from agent_relay.memory.words import Pins
from agent_relay.model.messages import Message
from agent_relay.relay import Relay
from agent_relay.relay.workspace import Workspace
from agent_relay.store.messages import SPOKEN
from agent_relay.store.sessions import Session

STATUS_FILE = ".agent-status.md"
CHECKPOINT_EVERY = 100
"""Folding this many messages again costs about as much as saving the ledger."""


class Briefing:
    """A session's memory. Kept alive, it pays only for the messages that are new."""

    def __init__(self, relay: Relay, session_id: str) -> None:
        self._relay, self._store, self._session = relay, relay.store, session_id
        self._ledger, self._epoch, self._unsaved = Ledger(), "", 0

    def ledger(self) -> Ledger:
        epoch = self._current_epoch()
        if epoch != self._epoch:
            saved = self._store.state.get(self._name("ledger"), Ledger)
            self._ledger, self._epoch, self._unsaved = saved or Ledger(), epoch, 0
        if self._store.messages.newest_id(self._session) > self._ledger.seen:
            self._epoch = ""  # a fold that is interrupted leaves a ledger that is not to be used
            self._ledger.roots = self._folders()
            self._ledger.fold(self._arrivals())
            self._epoch = epoch
        if self._unsaved >= CHECKPOINT_EVERY:
            self._save()
        return self._ledger

    def brief(
        self,
        cap: Cap | None = None,
        *,
        quoting: bool = True,
        resume_check: bool = False,
        tools: str = TOOLS,
    ) -> str:
        """Masked, and marked as ours. See `memory.brief.render`."""
        return render(
            self.ledger(),
            cap or Cap(),
            self._relay.config.context,
            pins=self.pins(),
            mask=self._relay.mask,
            quoting=quoting,
            resume_check=resume_check,
            tools=tools,
        )

    def write_status(self, workspace: Workspace) -> None:
        if brief := self.brief():
            workspace.write(STATUS_FILE, f"{brief}\n")

    def mentions(self, name: str) -> Iterator[Message]:
        clauses = f"session = ? AND {SPOKEN} AND instr(body, ?) ORDER BY id DESC LIMIT 8"
        return self._store.messages.select(clauses, self._session, name.encode())

    def pins(self) -> Pins:
        return self._store.state.get(self._name("pins"), Pins) or Pins()

    def _current_epoch(self) -> str:
        """A name for the live history, which lasts until a rewind drops it with the checkpoint."""
        state, name = self._store.state, self._name("epoch")
        epoch = state.get(name, str) or ""
        if not epoch.startswith(f"{FORMAT}:"):
            epoch = f"{FORMAT}:{os.urandom(8).hex()}"
            with self._store.transaction():
                state.delete(self._name("ledger"))
                state.set(name, epoch, self._session, derived=True)
        return epoch

    def _arrivals(self) -> Iterator[Message]:
        for message in self._store.messages.arrived_after(self._session, self._ledger.seen):
            self._unsaved += 1
            yield message

    def _save(self) -> None:
        state = self._store.state
        with self._store.transaction():
            if state.get(self._name("epoch"), str) == self._epoch:
                state.set(self._name("ledger"), self._ledger, self._session, derived=True)
        self._unsaved = 0

    def _folders(self) -> list[str]:
        session = self._store.sessions.get(self._session)
        folders = {r.progress.header.workdir for r in self._store.threads.readings(self._session)}
        folders.update(self._ledger.roots, [session.workdir] if session else [])
        return sorted(folders - {""})

    def _name(self, value: str) -> str:
        return f"{value}:{self._session}"


def handoff_brief(relay: Relay, session: Session, tokens: int) -> str:
    """The brief that opens a handoff, which carries the user's words by itself."""
    return Briefing(relay, session.id).brief(Cap.of_tokens(tokens), quoting=False)
