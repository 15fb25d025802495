"""A conversation as `LongRunningAgent` drives it. None of this is public."""

from agent_relay.agent.conversation import Conversation
from agent_relay.agent.formats import Entry
from agent_relay.agent.switching import prose_tokens
from agent_relay.agent.thinking import Thinking, Thought
from agent_relay.agent.tools import SEARCH
from agent_relay.model.messages import Message, ToolCall
from agent_relay.model.tokens import clip


class Channel(Conversation):
    _HINT = f"Reach it with the tool {SEARCH}, by words or by #id."

    def to_send(self, model: str) -> list[Entry]:
        """The window itself, whose entries must not be changed."""
        with self._lock:
            return self._thinking(model).restore(self._messages("openai"))

    def record(self, message: Message) -> None:
        self._record([message])

    def record_reply(self, reply: Message, thought: Thought, model: str, seconds: float) -> None:
        with self._lock, self._store.durably():
            self._record([reply])
            self._store.events.add(self.session_id, "reply", milliseconds=round(seconds * 1000))
            if reply.calls and thought != Thought():
                self._thinking(model).keep(reply, thought, self._window.render("openai"))

    def is_waiting(self, text: str) -> bool:
        """Whether this is the newest prompt, and the model has yet to close its turn."""
        with self._lock:
            window = self._current()
            ids = [] if window.answered else [m.id for m in window.turns[-1] if m.typed]
            stored = self._store.messages.get(ids[-1]) if ids else None  # the window's may be cut
            return stored is not None and stored[1].text == text

    def is_full(self) -> bool:
        with self._lock:
            return self._switch_due()

    def to_summarise(self) -> tuple[str, int]:
        """What a summary should cover, and the tokens kept free for it; none under `truncate`."""
        with self._lock:
            if self._relay.config.context.strategy == "truncate":
                return "", 0
            said = (m for turn in self._current().turns for m in turn if m.spoken and m.text)
            lines = [self._opening.summary, *(f"{m.role}: {clip(m.text, 500)}" for m in said)]
            room = self._limits.room(self._window)
            return clip(self._relay.mask("\n".join(lines).strip()), room // 2), prose_tokens(room)

    def answer_search(self, call: ToolCall) -> None:
        with self._lock:
            self._record(self._retrieval.answer(call, self._limits.size // 10))

    def _thinking(self, model: str) -> Thinking:
        return Thinking(self._store, self.session_id, model)
