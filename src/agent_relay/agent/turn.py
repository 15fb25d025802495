"""One turn as a series of steps with no I/O, so that the sync and async drivers share it."""

import logging
import time
from collections.abc import Generator, Iterator
from typing import Any

from msgspec import Struct

from agent_relay.agent.channel import Channel
from agent_relay.agent.formats import new_message
from agent_relay.agent.requests import Request
from agent_relay.agent.tools import SEARCH, SEARCH_SCHEMA, Tool, as_text
from agent_relay.errors import RelayError
from agent_relay.model.messages import Message, Text, ToolCall, ToolResult
from agent_relay.model.text import well_formed

MAX_STEPS = 100
_SUMMARISE = (
    "Summarise this conversation for whoever takes it over, in its own language: the goal, the"
    " progress, each decision with its reason, and the next steps. Invent nothing."
)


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
    def __init__(self, persona: Persona, channel: Channel, *, stream: bool = False) -> None:
        self.answer = ""
        self.switched = False
        self._persona, self._channel = persona, channel
        self._streaming = (
            {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
        )

    def steps(self, text: str) -> Iterator[Step]:
        if not (isinstance(text, str) and text.strip()):
            raise RelayError("The message is empty, or is no text.")
        prompt = new_message("user", [Text(well_formed(text))])
        if not self._channel.is_waiting(prompt.text):  # else this is a retry: carry on
            self._channel.record(prompt)
        for _ in range(MAX_STEPS):
            reply = yield from self._ask()
            if not reply.calls:
                self.answer = reply.text
                return
            for call in reply.calls:
                yield from self._use(call)
        raise RelayError(f"The model is still calling tools after {MAX_STEPS} steps. Ask again.")

    def switch_if_due(self) -> Iterator[Step]:
        if self._channel.is_full():
            yield from self._switch()

    def _switch(self, *, overflowed: bool = False) -> Iterator[Step]:
        summary = ""
        model = self._persona.summary_model
        text, tokens = self._channel.to_summarise() if model else ("", 0)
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
        self._channel.switch(summary, overflowed=overflowed)
        self.switched = True

    def _ask(self) -> Generator[Step, None, Message]:
        yield from self.switch_if_due()
        request, started = self._request(), time.monotonic()
        yield request
        if request.overflowed:
            yield from self._switch(overflowed=True)
            request = self._request()
            yield request
        if request.error:
            raise request.error
        reply, seconds = request.reply(), time.monotonic() - started
        self._channel.record_reply(reply, request.thought, self._persona.model, seconds)
        return reply

    def _request(self) -> Request:
        persona = self._persona
        messages = self._channel.to_send(persona.model)
        if persona.system_prompt:
            messages.insert(0, {"role": "system", "content": persona.system_prompt})
        defaults = {"model": persona.model, "tools": persona.schemas, **self._streaming}
        return Request(**defaults | persona.options, messages=messages)

    def _use(self, call: ToolCall) -> Iterator[Step]:
        if call.name == SEARCH:
            self._channel.answer_search(call)
            return
        result = ToolResult(call.id, f"There is no tool {call.name!r}.", failed=True)
        if tool := self._persona.tools.get(call.name):
            use = ToolUse(tool, call.arguments)
            yield use
            failure = f"{type(use.error).__name__}: {use.error}" if use.error else ""
            result = ToolResult(call.id, as_text(failure or use.value), failed=bool(failure))
        self._channel.record(new_message("tool", [result]))
