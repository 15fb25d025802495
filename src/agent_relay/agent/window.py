"""What a model sees between two switches, kept so that a turn costs only what is new."""

import re

from msgspec.structs import replace

from agent_relay.agent.formats import Entry, Style, to_sdk
from agent_relay.memory.repair import repair
from agent_relay.memory.shrink import tokens_of
from agent_relay.model.messages import Message
from agent_relay.model.tokens import message_tokens

LEAST_CREDIBLE_SCALE = 1 / 6
MAX_SCALE = 4.0


class Window:
    def __init__(self, opening: list[Message], fixed_tokens: int, scale: float = 1) -> None:
        self.turns: list[list[Message]] = [[]]
        """As stored, our own notes included."""
        self.scale = scale
        """Reported tokens for each one that we estimate, but never under 1."""
        self.ids: set[int] = set()
        self._settled = list(opening)
        self._rendered: dict[Style, list[Entry]] = {}
        self._words = ""
        self._estimate = self._unreported = fixed_tokens + tokens_of(opening)
        self._reported = 0

    @property
    def tokens(self) -> int:
        return self._reported + round(self._unreported * self.scale)

    @property
    def between_turns(self) -> bool:
        """Nothing has been done yet for the newest prompt, or it has been answered."""
        last = self.turns[-1][-1:]
        return not last or not (last[0].result or last[0].calls)

    @property
    def awaits_results(self) -> bool:
        answered = {message.result.call_id for message in self.turns[-1] if message.result}
        return any(call.id not in answered for m in self.turns[-1] for call in m.calls)

    def add(self, message: Message) -> None:
        if message.opens_turn and any(m.role == "assistant" for m in self.turns[-1]):
            self._settled += _shaped(self.turns[-1])
            self._words += "".join(f"\n{m.text.lower()}" for m in self.turns[-1])
            self.turns.append([])
        usage, cost = message.usage, message_tokens(message)
        # Some servers report a constant, or only the tokens that missed their cache.
        if usage and usage.input_tokens >= self._estimate * LEAST_CREDIBLE_SCALE:
            self.scale = min(max(usage.input_tokens / max(1, self._estimate), 1), MAX_SCALE)
            self._reported, self._unreported = usage.input_tokens, 0
        self._estimate += cost
        self._unreported += cost
        self.turns[-1].append(message)
        self.ids.add(message.id)

    def mentions(self, words: tuple[str, ...]) -> bool:
        """Whether an earlier turn has these words in a row."""
        lower = [word.lower() for word in words]
        if not all(word in self._words for word in lower):
            return False
        pattern = r"[\W_]*".join(map(re.escape, lower)) + "(?![a-z0-9])" * lower[-1].isascii()
        return re.search(pattern, self._words) is not None

    def render(self, style: Style) -> list[Entry]:
        rendered = self._rendered.setdefault(style, [])
        rendered += [to_sdk(message, style) for message in self._settled[len(rendered) :]]
        current = _shaped(self.turns[-1])
        if current and current[-1].origin == "relay" and current[-1].role == "assistant":
            current.pop()  # the line that would close a turn which the model is about to answer
        return [*rendered, *(to_sdk(message, style) for message in current)]


def as_sent(turn: list[Message]) -> list[Message]:
    """A turn with our notes made part of it. One that is a result replaces the stored result."""
    noted = {m.result.call_id for m in turn if m.injected and m.result}
    return [
        replace(message, origin="tool") if message.injected else message
        for message in turn
        if message.injected or not (message.result and message.result.call_id in noted)
    ]


def _shaped(turn: list[Message]) -> list[Message]:
    return [message for shaped in repair(as_sent(turn)) for message in shaped.messages]
