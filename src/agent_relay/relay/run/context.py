"""What stays the same through one `agent-run`, however many CLIs it starts."""

from typing import Protocol

from msgspec import Struct

from agent_relay.relay import Relay


class Console(Protocol):
    def remark(self, text: str) -> None: ...

    def confirm(self, question: str, *, default: bool) -> bool | None:
        """None where there is no terminal to ask on."""


class Run(Struct, frozen=True, kw_only=True):
    relay: Relay
    console: Console
    session: str | None = None
    new: bool = False
    max_tokens: int | None = None
    fallback: list[str] = []
