"""A call of the model, and its reply as it arrives."""

import re
from typing import Any

from agent_relay.agent.formats import Entry, from_sdk
from agent_relay.agent.thinking import Thought
from agent_relay.errors import RelayError
from agent_relay.model.messages import Message
from agent_relay.model.text import one_line, well_formed

_TOO_LONG = (
    r"(?i)context.{0,12}(length|size|window|limit)|too (long|many tokens)|maximum.{0,30}tokens"
)


class Request:
    """The driver hands it each chunk, or the one whole response, or sets its `error`."""

    def __init__(self, **parameters: Any) -> None:
        self.parameters = parameters
        self.streams = bool(parameters.get("stream"))
        self.error: Exception | None = None
        self.text, self.thought = "", Thought()
        self._model, self._usage = "", None
        self._calls: list[Entry] = []
        self._numbers: dict[object, int] = {}
        self._answered, self._instead = False, "nothing"

    @property
    def overflowed(self) -> bool:
        """Compatible servers share no code for it, only the sense of their message."""
        if self.error is None or self.text:
            return False
        status = getattr(self.error, "status_code", 400)
        says_so = re.search(_TOO_LONG, str(self.error)) is not None
        return status == 413 or (status in (400, 422, 500) and says_so)

    def absorb(self, piece: Any) -> str:
        """Returns the text that is new."""
        self._usage = getattr(piece, "usage", None) or self._usage
        if not getattr(piece, "choices", None):
            self._instead = str(getattr(piece, "error", piece))
            return ""
        self._answered, self._model = True, piece.model or self._model
        choice = piece.choices[0]
        if (delta := choice.delta if self.streams else choice.message) is None:
            return ""
        if isinstance(reasoning := getattr(delta, "reasoning_content", None), str):
            earlier = self.thought.reasoning_content or ""
            self.thought.reasoning_content = earlier + well_formed(reasoning)
        for position, call in enumerate(delta.tool_calls or ()):
            self._absorb_call(call, call.index if self.streams else position)
        text: str = delta.content or getattr(delta, "refusal", None) or ""
        self.text += text
        return text

    def finish(self) -> None:
        """The SDK passes on whatever comes with a status of 200: a gateway's error, a web page."""
        if not self._answered:
            raise RelayError(
                f"The server answered with {one_line(self._instead, 300)} in place of a reply."
                " Check the client's base URL, or try again."
            )

    def reply(self) -> Message:
        facts = {"role": "assistant", "model": self._model, "usage": self._usage}
        return from_sdk({"content": self.text, "tool_calls": self._calls, **facts})[0]

    def _absorb_call(self, piece: Any, index: object) -> None:
        """Some servers give every call one index or none, or repeat the name in each piece."""
        number, name = self._numbers.get(index), getattr(piece.function, "name", None)
        if number is None or (name and piece.id and piece.id != self._calls[number]["id"]):
            number = self._numbers[index] = len(self._calls)
            self._calls.append({"id": piece.id, "function": {"name": "", "arguments": ""}})
        function = self._calls[number]["function"]
        function["name"] = name or function["name"]
        function["arguments"] += getattr(piece.function, "arguments", None) or ""
        if extra := getattr(piece, "extra_content", None):
            self.thought.extra_content[number] = extra
