"""Sending a request. A client that we are given is used as it is, with all of its settings."""

import asyncio
from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import closing
from typing import Any, TypeVar

from openai import AsyncOpenAI, OpenAI

from agent_relay.agent.requests import Request
from agent_relay.errors import RelayError

T = TypeVar("T")


class Clients:
    def __init__(self, given: OpenAI | AsyncOpenAI | None) -> None:
        self._given: Any = given
        self._own: Any = None
        self._own_async: Any = None
        self._loop: object = None

    def close(self) -> None:
        if self._own:
            self._own.close()

    def require_sync(self) -> None:
        if isinstance(self._given, AsyncOpenAI):
            raise RelayError("The `client` is async. Use `achat` or `astream`, or give `OpenAI`.")

    def send(self, request: Request) -> Generator[str, None, None]:
        self.require_sync()
        if not (self._given or self._own):
            self._own = OpenAI()
        response = (self._given or self._own).chat.completions.create(**request.parameters)
        if request.streams:
            with response:
                yield from filter(None, map(request.absorb, response))
        else:
            request.absorb(response)
        request.finish()

    async def asend(self, request: Request) -> AsyncGenerator[str, None]:
        if self._given and not isinstance(self._given, AsyncOpenAI):
            with closing(self.send(request)) as texts:
                while text := await next_in_thread(texts):
                    yield text
            return
        client = self._given or self._for_this_loop()
        response = await client.chat.completions.create(**request.parameters)
        if request.streams:
            async with response:
                async for chunk in response:
                    if text := request.absorb(chunk):
                        yield text
        else:
            request.absorb(response)
        request.finish()

    def _for_this_loop(self) -> Any:
        """A client's connections belong to one event loop, and each `asyncio.run` has its own."""
        if (loop := asyncio.get_running_loop()) is not self._loop:
            self._loop, self._own_async = loop, AsyncOpenAI()
        return self._own_async


async def next_in_thread(steps: Iterator[T]) -> T | None:
    """A thread cannot be stopped, so a cancelled task waits for the step that is under way."""
    step = asyncio.ensure_future(asyncio.to_thread(next, steps, None))
    try:
        return await asyncio.shield(step)
    except asyncio.CancelledError:
        await asyncio.wait([step])
        raise
