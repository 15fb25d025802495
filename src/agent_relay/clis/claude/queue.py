"""Prompts typed while the agent works, in versions that record them only in the log of the queue.

That log says when the queue is drawn on, but not for what. A running turn takes all that waits,
except slash commands; any other prompt leaves the queue to open a turn of its own.
"""

import re

import msgspec
from msgspec import Struct

from agent_relay.clis.claude.messages import message_of
from agent_relay.clis.claude.prompts import parts_by_origin
from agent_relay.clis.claude.records import Block, Record, blocks_of
from agent_relay.model.messages import Message, Text

ATTACHED_SINCE = [2, 1, 149]
"""The first version that is known to write each as a `queued_command` attachment."""
MAX_WAITING = 16

_NO_PROMPT = ("/", "<", "{")  # the log does not say who sent a notice


class Queue(Struct, omit_defaults=True):
    waiting: list[str] = []
    taken: list[str] = []
    """Those that the model gets with its next request."""
    attached: bool = False
    """The transcript has attachments for them, whatever its version."""

    def note(self, operation: Record, version: str) -> None:
        if self.attached or list(map(int, re.findall(r"\d{1,9}", version))) >= ATTACHED_SINCE:
            return
        if operation.operation == "enqueue":
            self.waiting = [*self.waiting, _words(operation)][-MAX_WAITING:]
        elif operation.operation == "remove":
            self.taken += [text for text in self.waiting if not text.startswith(_NO_PROMPT)]
            self.waiting = [text for text in self.waiting if text.startswith("/")]
        elif operation.operation == "popAll":  # back into the editor
            self.waiting = []

    def see(self, prompt: Message) -> None:
        """Note a `user` record. One that was typed while the agent rested found nothing waiting."""
        if (text := prompt.text.strip()) in self.waiting:
            del self.waiting[: self.waiting.index(text) + 1]
        elif prompt.opens_turn:
            self.waiting = []

    def before(self, record: Record) -> list[Message]:
        """The words that were taken, as messages that precede this record's."""
        if record.attachment and record.attachment.type == "queued_command":
            self.waiting, self.taken, self.attached = [], [], True
        if record.type != "assistant" or not self.taken:
            return []
        words, self.taken = "\n\n".join(filter(None, self.taken)), []
        message = message_of(record, "user", "user", [Text(words)], aside=True)
        message.key += ":queued"
        return [message] if words else []


def _words(enqueued: Record) -> str:
    content = msgspec.json.decode(enqueued.content, type=str | list[Block] | None)
    parts = parts_by_origin(blocks_of(content), "user").get("user", [])
    return "\n\n".join(part.text for part in parts if isinstance(part, Text)).strip()
