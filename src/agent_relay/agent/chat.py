"""`LongRunningAgent`: an agent that outlives its windows and its process."""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any, Self

import msgspec
from openai import AsyncOpenAI, OpenAI

from agent_relay.agent.conversation import Conversation
from agent_relay.agent.grants import DEFAULT_CHANNEL, Grant
from agent_relay.agent.queueing import POLL_SECONDS, Place
from agent_relay.agent.tools import Tool
from agent_relay.agent.turn import SEARCH, Persona, Request, Step, Turn
from agent_relay.config import Strategy
from agent_relay.errors import RelayError
from agent_relay.model.ids import digest, random_uuid
from agent_relay.model.tokens import text_tokens
from agent_relay.relay.search import Hit


class LongRunningAgent:
    """An agent of the same `name` goes on where it was. Each channel has a window of its own.

    `options` go into every request, as in `{"temperature": 0}`.
    """

    def __init__(
        self,
        system_prompt: str = "",
        *,
        model: str,
        context_limit: int = 100_000,
        name: str | None = None,
        tools: Sequence[Callable[..., Any]] = (),
        threshold: float = 0.7,
        strategy: Strategy | None = None,
        summary_model: str | None = None,
        client: OpenAI | AsyncOpenAI | None = None,
        options: dict[str, Any] | None = None,
        home: Path | str | None = None,
    ) -> None:
        self.name = random_uuid() if name is None else name
        named = {tool.name: tool for tool in map(Tool, tools)}
        if len(named) < len(tools) or SEARCH in named:
            raise RelayError(f"Each tool needs a name of its own, other than {SEARCH}.")
        self._persona = Persona(
            system_prompt=system_prompt,
            model=model,
            summary_model=summary_model,
            tools=named,
            options=options or {},
        )
        fixed = system_prompt + msgspec.json.encode(self._persona.schemas).decode()
        self._open = partial(
            Conversation,
            self.name,
            context_limit=context_limit,
            threshold=threshold,
            strategy=strategy,
            reserved_tokens=text_tokens(fixed),
            home=home,
            archive_hint=f"Reach it with the tool {SEARCH}, by words or by #id.",
        )
        self._given = client
        self._client: Any = None if isinstance(client, AsyncOpenAI) else client
        self._async_client: Any = client if isinstance(client, AsyncOpenAI) else None
        self._loop: object = None
        self._channels = {DEFAULT_CHANNEL: self._open(DEFAULT_CHANNEL)}
        self._opening = threading.Lock()
        self._queues = defaultdict[str, list[Place]](list)
        self._locks = self.channel().home / "locks"
        self._locks.mkdir(exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        for conversation in self._channels.values():
            conversation.close()

    def channel(self, name: str = DEFAULT_CHANNEL) -> Conversation:
        """For its `session_id` and `tokens`, or to `add` a message that needs no answer."""
        with self._opening:
            if name not in self._channels:
                self._channels[name] = self._open(name)
            return self._channels[name]

    def chat(self, text: str, channel: str = DEFAULT_CHANNEL) -> str:
        """The final reply. After an error, the same `text` carries on with the same turn."""
        turn = Turn(self._persona, self.channel(channel))
        for _ in self._drive(turn.steps(text), channel):
            pass
        return turn.answer

    def stream(self, text: str, channel: str = DEFAULT_CHANNEL) -> Iterator[str]:
        turn = Turn(self._persona, self.channel(channel), stream=True)
        return self._drive(turn.steps(text), channel)

    async def achat(self, text: str, channel: str = DEFAULT_CHANNEL) -> str:
        turn = Turn(self._persona, self.channel(channel))
        async for _ in self._adrive(turn.steps(text), channel):
            pass
        return turn.answer

    def astream(self, text: str, channel: str = DEFAULT_CHANNEL) -> AsyncIterator[str]:
        turn = Turn(self._persona, self.channel(channel), stream=True)
        return self._adrive(turn.steps(text), channel)

    def maybe_switch(self, channel: str = DEFAULT_CHANNEL) -> bool:
        """Move to a new window if that is due. Chatting does this by itself."""
        if self._queues[channel]:
            return False  # the turn that is under way sees to it
        turn = Turn(self._persona, self.channel(channel))
        for _ in self._drive(turn.switch_if_due(), channel):
            pass
        return turn.switched

    def search_archive(
        self, query: str, top_k: int = 5, channel: str = DEFAULT_CHANNEL
    ) -> list[Hit]:
        return self.channel(channel).search(query, top_k)

    @property
    def grants(self) -> list[Grant]:
        return self.channel().grants()

    def grant(self, source: str, target: str, *, once: bool = False) -> Grant:
        """Let the channel `target` draw on the history of `source`."""
        return self.channel(target).grant(source, once=once)

    def revoke(self, source: str, target: str) -> None:
        self.channel(target).revoke(source)

    def _queue_up(self, channel: str, task: object = None) -> Place:
        lock = self._locks / digest(f"turn:{self.channel(channel).session_id}")
        return Place(self._queues[channel], lock, task)

    def _drive(self, steps: Iterator[Step], channel: str) -> Iterator[str]:
        with self._queue_up(channel) as place:
            while not place.step_up():
                time.sleep(POLL_SECONDS)
            for step in steps:
                try:
                    if isinstance(step, Request):
                        yield from self._send(step)
                    else:
                        value = step.tool.call(**step.arguments)
                        step.value = asyncio.run(value) if step.tool.is_async else value
                except Exception as error:
                    step.error = error
                place.confirm()

    async def _adrive(self, steps: Iterator[Step], channel: str) -> AsyncIterator[str]:
        with self._queue_up(channel, asyncio.current_task()) as place:
            while not place.step_up():
                await asyncio.sleep(POLL_SECONDS)
            while step := await _next_in_thread(steps):
                try:
                    if isinstance(step, Request):
                        async with aclosing(self._asend(step)) as texts:
                            async for text in texts:
                                yield text
                    elif step.tool.is_async:
                        step.value = await step.tool.call(**step.arguments)
                    else:
                        step.value = await asyncio.to_thread(step.tool.call, **step.arguments)
                except Exception as error:
                    step.error = error
                place.confirm()

    def _send(self, request: Request) -> Iterator[str]:
        self._client = self._client or _like(self._given, OpenAI)
        response = self._client.chat.completions.create(**request.parameters)
        if not request.parameters.get("stream"):
            request.absorb(response)
            return
        with response:
            yield from filter(None, map(request.absorb, response))

    async def _asend(self, request: Request) -> AsyncGenerator[str, None]:
        loop = asyncio.get_running_loop()
        if loop is not self._loop and not isinstance(self._given, AsyncOpenAI):
            # A client's connections belong to one event loop, and each `asyncio.run` has its own.
            self._loop, self._async_client = loop, _like(self._given, AsyncOpenAI)
        response = await self._async_client.chat.completions.create(**request.parameters)
        if not request.parameters.get("stream"):
            request.absorb(response)
            return
        async with response:
            async for chunk in response:
                if text := request.absorb(chunk):
                    yield text


async def _next_in_thread(steps: Iterator[Step]) -> Step | None:
    """The store may have to wait for another writer. A cancelled turn waits for its last write."""
    step = asyncio.ensure_future(asyncio.to_thread(next, steps, None))
    try:
        return await asyncio.shield(step)
    except asyncio.CancelledError:
        await asyncio.wait([step])
        raise


def _like(other: OpenAI | AsyncOpenAI | None, kind: Callable[..., Any]) -> Any:
    """A client for the same server as the one of the other kind, never for the default one."""
    settings = ("base_url", "api_key", "organization", "project", "timeout", "max_retries")
    return kind(**{name: getattr(other, name) for name in settings if other})
