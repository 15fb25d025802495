"""What the four APIs have in common."""

import json
import re
import time
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from tests.support.models.script import Entry, Reply, Request

OUTPUT_TOKENS = 10
NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class MalformedError(Exception):
    """The real API would refuse this request."""


@dataclass
class Response:
    status: int
    text: str
    headers: dict[str, str] = field(default_factory=dict)
    content_type: str = "application/json"


class Api(Protocol):
    route: re.Pattern
    """Matches the paths that ask for a reply."""
    base_path: str
    """What clients expect at the end of their base URL."""

    def entries(self, body: dict) -> Iterable[Entry]: ...

    def tools(self, body: dict) -> list[dict]:
        """The declared tools, each with a `name`."""

    def validate(self, body: dict) -> None: ...

    def answer(self, request: Request, reply: Reply) -> Response: ...

    def fail(self, request: Request, reply: Reply) -> Response: ...

    def refuse(self, reason: str) -> Response: ...


def require(condition, reason: str):
    if not condition:
        raise MalformedError(reason)


def require_name(name: str):
    require(NAME.fullmatch(name), f"the tool name {name!r} does not match {NAME.pattern}")


def require_results_follow_calls(entries: Iterable[Entry]):
    """Each reply's calls are answered once each, before anything else is said."""
    waiting, answering = [], False
    for entry in entries:
        if entry.kind == "result":
            require(entry.call_id in waiting, f"the result {entry.call_id!r} has no call")
            waiting.remove(entry.call_id)
            answering = bool(waiting)
        elif entry.role != "tool":
            same_reply = entry.role == "assistant" and not answering
            require(same_reply or not waiting, f"the calls {waiting} have no result")
            waiting += [entry.call_id] if entry.kind == "call" else []
    require(not waiting, f"the calls {waiting} have no result")


def parts_of(content) -> list[dict]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content) -> str:
    return "\n".join(part["text"] for part in parts_of(content) if "text" in part)


def dump(value) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


def reset_time(reply: Reply) -> int:
    return int(time.time()) + reply.resets_in


def event_stream(events: Iterable[dict | str]) -> Response:
    def frame(event):
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        return f"{name}data: {dump(event)}\n\n"

    return Response(200, "".join(map(frame, events)), content_type="text/event-stream")


def openai_error(status: int, message: str, headers=None, **fields) -> Response:
    error = {"message": message, "type": "invalid_request_error", "param": None, "code": None}
    return Response(status, dump({"error": error | fields}), headers or {})
