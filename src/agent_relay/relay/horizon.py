"""How far a handoff goes: a turn that a CLI is still working on waits, to arrive whole."""

from collections.abc import Iterable

from msgspec import Struct

from agent_relay import clis
from agent_relay.model.messages import Message
from agent_relay.store import Store
from agent_relay.store.sessions import Session
from agent_relay.store.threads import Thread


class Horizon(Struct, frozen=True):
    newest: int
    """The id of the session's newest message when the handoff began."""
    running: set[int] = set()

    @property
    def settled(self) -> int:
        """The id up to which the handoff deals with every message."""
        return min(self.running) - 1 if self.running else self.newest

    def within(self, messages: Iterable[Message]) -> list[Message]:
        return [m for m in messages if m.id <= self.newest and m.id not in self.running]


def horizon_of(store: Store, session: Session) -> Horizon:
    running: set[int] = set()
    with store.transaction():
        newest = store.messages.newest_id(session.id)
        for reading in store.threads.readings(session.id):
            turn = store.messages.turn_backwards(session.id, reading.progress.turn)
            last = next(turn, None)
            if last is None or reading.progress.limit:
                continue
            if (last.role != "assistant" or last.calls) and is_open(reading.thread):
                running |= {last.id, *(message.id for message in turn)}
    # Where there is nothing else yet, half a turn is better than no history.
    return Horizon(newest, running if len(running) < session.messages else set())


def is_open(thread: Thread) -> bool:
    return clis.transcripts(thread.cli).is_open(thread.native_id)
