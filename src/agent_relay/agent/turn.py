"""One turn as a series of steps with no I/O, so that the sync and async drivers share it."""

import logging
import re
import time
from collections.abc import Generator, Iterator
from typing import Any

from msgspec import Struct

from agent_relay.agent.conversation import Conversation
from agent_relay.agent.formats import Entry, from_sdk, new_message
from agent_relay.agent.tools import Tool, as_text
from agent_relay.errors import RelayError
from agent_relay.model.messages import Message, ToolCall, ToolResult

MAX_STEPS = 100
SEARCH = "search_archive"
SEARCH_SCHEMA = {
    "type": "function",
    "function": {
        "name": SEARCH,
        "description": "Search earlier conversation by words, or read a message by its #id.",
        "parameters": {
            "type": "object",
            "properties": {"query": {"type": "string"}, "offset": {"type": "integer"}},
            "required": ["query"],
        },
    },
}
_SUMMARISE = (
    "Summarise this conversation for whoever takes it over, in its own language: the goal, the"
    " progress, each decision with its reason, and the next steps. Invent nothing."
)
_TOO_LONG = (
    r"(?i)context.{0,12}(length|size|window|limit)|too (long|many tokens)|maximum.{0,30}tokens"
)


class Request:
    """A call of the model. The driver hands it each chunk, or the one whole response."""

    def __init__(self, **parameters: Any) -> None:
        self.parameters = parameters
        self.error: Exception | None = None
        self.text, self.model, self.usage = "", "", None
        self._calls: list[Entry] = []
        self._by_index: dict[object, Entry] = {}

    def absorb(self, piece: Any) -> str:
        """Returns the text that is new."""
        self.model, self.usage = piece.model or self.model, piece.usage or self.usage
        if not piece.choices:
            return ""
        choice = piece.choices[0]
        delta = choice.delta if self.parameters.get("stream") else choice.message
        if delta is None:
            return ""
        for position, call in enumerate(delta.tool_calls or ()):
            self._absorb_call(call, call.index if self.parameters.get("stream") else position)
        text: str = delta.content or getattr(delta, "refusal", None) or ""
        self.text += text
        return text

    def _absorb_call(self, piece: Any, index: object) -> None:
        """Some servers give every call one index or none, or repeat the name in each piece."""
        call = self._by_index.get(index)
        name = getattr(piece.function, "name", None)
        if call is None or (name and piece.id and piece.id != call["id"]):
            call = self._by_index[index] = {
                "id": piece.id,
                "function": {"name": "", "arguments": ""},
            }
            self._calls.append(call)
        call["function"]["name"] = name or call["function"]["name"]
        call["function"]["arguments"] += getattr(piece.function, "arguments", None) or ""

    def reply(self) -> Message:
        entry = {
            "content": self.text,
            "tool_calls": self._calls,
            "model": self.model,
            "usage": self.usage,
        }
        return from_sdk({"role": "assistant", **entry})[0]


class ToolUse:
    """A call of one of the user's functions. The driver sets its `value` or its `error`."""

    def __init__(self, tool: Tool, arguments: dict[str, Any]) -> None:
        self.tool, self.arguments = tool, arguments
        self.value: object = None
        self.error: Exception | None = None


Step = Request | ToolUse


class Persona(Struct, frozen=True, kw_only=True):
    system_prompt: str
    model: str
    summary_model: str | None
    tools: dict[str, Tool]
    options: dict[str, Any]

    @property
    def schemas(self) -> list[Any]:
        return [*(tool.schema for tool in self.tools.values()), SEARCH_SCHEMA]


class Turn:
    def __init__(
        self, persona: Persona, conversation: Conversation, *, stream: bool = False
    ) -> None:
        self.answer = ""
        self.switched = False
        self._persona, self._conversation = persona, conversation
        self._streaming = (
            {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
        )

    def steps(self, text: str) -> Iterator[Step]:
        if not text.strip():
            raise RelayError("The message is empty.")
        (prompt,) = from_sdk({"role": "user", "content": text})
        if not self._conversation.is_waiting(prompt.text):  # else this is a retry: carry on
            self._conversation.record([prompt])
        for _ in range(MAX_STEPS):
            reply = yield from self._ask()
            if not reply.calls:
                self.answer = reply.text
                return
            for call in reply.calls:
                yield from self._use(call)
        raise RelayError(f"The model is still calling tools after {MAX_STEPS} steps. Ask again.")

    def switch_if_due(self) -> Iterator[Step]:
        if self._conversation.switch_due():
            yield from self._switch()

    def _switch(self, *, overflowed: bool = False) -> Iterator[Step]:
        summary = ""
        model = self._persona.summary_model
        text, tokens = self._conversation.to_summarise() if model else ("", 0)
        if text:
            messages = [
                {"role": "system", "content": _SUMMARISE},
                {"role": "user", "content": text},
            ]
            request = Request(model=model, messages=messages, max_completion_tokens=tokens)
            yield request
            summary = "" if request.error else request.reply().text
            if request.error:
                logging.getLogger("agent_relay").warning(
                    "Switching with no summary: %s", request.error
                )
        self._conversation.switch(summary, overflowed=overflowed)
        self.switched = True

    def _ask(self) -> Generator[Step, None, Message]:
        yield from self.switch_if_due()
        request, started = self._request(), time.monotonic()
        yield request
        if request.error and not request.text and _is_overflow(request.error):
            yield from self._switch(overflowed=True)
            request = self._request()
            yield request
        if request.error:
            raise request.error
        reply = request.reply()
        self._conversation.record([reply], milliseconds=round((time.monotonic() - started) * 1000))
        return reply

    def _request(self) -> Request:
        persona = self._persona
        messages = self._conversation.window()
        if persona.system_prompt:
            messages.insert(0, {"role": "system", "content": persona.system_prompt})
        parameters = {"model": persona.model, "messages": messages, "tools": persona.schemas}
        return Request(**self._streaming | persona.options | parameters)

    def _use(self, call: ToolCall) -> Iterator[Step]:
        if call.name == SEARCH:
            self._conversation.answer_search(call)
            return
        result = ToolResult(call.id, f"There is no tool {call.name!r}.", failed=True)
        if tool := self._persona.tools.get(call.name):
            use = ToolUse(tool, call.arguments)
            yield use
            failure = f"{type(use.error).__name__}: {use.error}" if use.error else ""
            result = ToolResult(call.id, as_text(failure or use.value), failed=bool(failure))
        self._conversation.record([new_message("tool", [result])])


def _is_overflow(error: Exception) -> bool:
    """Compatible servers share no code for it, only the sense of their message."""
    status = getattr(error, "status_code", 400)
    return status == 413 or (status in (400, 422, 500) and bool(re.search(_TOO_LONG, str(error))))
