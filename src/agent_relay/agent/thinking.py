"""What a thinking model gives with its calls, and refuses to go on without.

It goes back to that model alone, and is kept only while its reply is in the window.
"""

from typing import Any

from msgspec import Struct

from agent_relay.agent.formats import Entry
from agent_relay.memory.fitting.repair import repair
from agent_relay.model.messages import Message
from agent_relay.store import Store


class Thought(Struct):
    reasoning_content: str | None = None
    """DeepSeek's field. Even an empty one has to go back."""
    extra_content: dict[int, Any] = {}
    """Gemini's field, for its signatures, by the number of the call."""


class Thinking:
    def __init__(self, store: Store, session: str, model: str) -> None:
        self._state, self._session = store.state, session
        self._name = f"thinking:{session}:{model}"
        self._by_call = self._state.get(self._name, dict[str, Thought]) or {}

    def keep(self, reply: Message, thought: Thought, window: list[Entry]) -> None:
        present = set(map(_first_call, window))
        kept = {call: earlier for call, earlier in self._by_call.items() if call in present}
        as_sent = repair([reply])[0].exchanges[0].reply
        self._state.set(self._name, kept | {as_sent.calls[0].id: thought}, self._session)

    def restore(self, window: list[Entry]) -> list[Entry]:
        return list(map(self._restored, window)) if self._by_call else window

    def _restored(self, entry: Entry) -> Entry:
        if (thought := self._by_call.get(_first_call(entry))) is None:
            return entry
        if thought.reasoning_content is not None:
            entry = entry | {"reasoning_content": thought.reasoning_content}
        extras = {n: {"extra_content": extra} for n, extra in thought.extra_content.items()}
        calls = [call | extras.get(n, {}) for n, call in enumerate(entry["tool_calls"])]
        return entry | {"tool_calls": calls}


def _first_call(entry: Entry) -> str:
    return str(entry["tool_calls"][0]["id"]) if "tool_calls" in entry else ""
