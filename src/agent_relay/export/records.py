"""A message as JSON: the one public form, for the export and the HTTP API."""

from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from agent_relay.model.messages import (
    Image,
    Message,
    Origin,
    Part,
    Role,
    Text,
    ToolCall,
    ToolResult,
)
from agent_relay.model.text import printable_json
from agent_relay.model.tokens import message_tokens

_ORIGINS: dict[Role, Origin] = {
    "user": "user",
    "assistant": "model",
    "tool": "tool",
    "system": "user",
}


class CallRecord(Struct, frozen=True):
    id: str
    name: str
    arguments: dict[str, Any] = {}


class MessageRecord(Struct, kw_only=True):
    id: Annotated[int, Meta(ge=0, lt=1 << 40)] = 0
    role: Role
    text: str = ""
    tool_calls: list[CallRecord] = []
    tool_call_id: str | None = None
    source_cli: str = ""
    created_at: Annotated[int, Meta(ge=0, lt=1 << 46)] = 0
    token_count: int = 0


def to_record(message: Message) -> MessageRecord:
    result = message.result
    record = MessageRecord(
        id=message.id,
        role=message.role,
        text=readable_text(message),
        tool_calls=[CallRecord(call.id, call.name, call.arguments) for call in message.calls],
        tool_call_id=result.call_id if result else None,
        source_cli=message.cli,
        created_at=message.created_at,
    )
    record.token_count = message_tokens(from_record(record, message.key))
    return record


def from_record(record: MessageRecord, key: str) -> Message:
    parts: list[Part] = []
    if record.role == "tool":
        parts.append(ToolResult(record.tool_call_id or "", record.text))
    elif record.text or not record.tool_calls:
        parts.append(Text(record.text))
    parts += [ToolCall(call.id, call.name, call.arguments) for call in record.tool_calls]
    return Message(
        key=key,
        role=record.role,
        origin=_ORIGINS[record.role],
        parts=parts,
        cli=record.source_cli,
        created_at=record.created_at,
    )


def readable_text(message: Message) -> str:
    """The text, with a word in place of each image."""
    images = [f"[image: {part.media_type}]" for part in message.parts if isinstance(part, Image)]
    return "\n\n".join(filter(None, [message.text, *images]))


def to_json(title: str, messages: Iterable[Message]) -> str:
    text = msgspec.json.format(msgspec.json.encode(list(map(to_record, messages)))).decode()
    return f"{printable_json(text)}\n"
