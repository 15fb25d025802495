"""The facts of a conversation, computed by a fold over its messages.

Nothing is summarised, so nothing decays from one compaction to the next. Every list is bounded, so
a message costs the same however many came before it.
"""

from collections.abc import Iterable
from typing import Literal, Self, TypeVar

from msgspec import Struct, field

from agent_relay.memory.ledger.activity import Activity, PendingCall
from agent_relay.memory.ledger.rules import Rules
from agent_relay.memory.ledger.runs import Runs, carried_out
from agent_relay.memory.ledger.shell import Effects, effects_of_call
from agent_relay.memory.ledger.words import Quote, Words
from agent_relay.memory.ledger.worklog import Worklog
from agent_relay.memory.wording import cut, ends, excerpt
from agent_relay.model.actions import PlanStep, action_of
from agent_relay.model.messages import Message, Text, ToolCall, ToolResult

T = TypeVar("T")

FORMAT = 4
"""Raise it when the fields or the fold change: stored checkpoints are then rebuilt."""

MAX_ENTRIES = 60
SPEECH_WIDTH = 700


class Note(Struct, frozen=True, array_like=True):
    id: int
    kind: Literal["decision", "dead_end"]
    text: str
    path: str = ""

    def __str__(self) -> str:
        about = f" ({self.path})" if self.path else ""
        return f"#{self.id} {self.kind.replace('_', ' ')}{about}: {self.text}"


class Stretch(Struct, array_like=True):
    """The messages of one window."""

    first: int
    last: int
    topic: str = ""


class Ledger(Struct):
    seen: int = 0
    words: Words = field(default_factory=Words)
    work: Worklog = field(default_factory=Worklog)
    runs: Runs = field(default_factory=Runs)
    rules: Rules = field(default_factory=Rules)
    now: Activity = field(default_factory=Activity)
    notes: list[Note] = []
    plan: list[PlanStep] = []
    planned: int = 0
    stretches: list[Stretch] = []
    said: Quote | None = None
    """The agent's latest words."""
    concluded: bool = False
    """No call has followed them."""
    reports: list[Quote] = []
    """Those with which it ended earlier turns."""
    restated: str | None = None
    """Its first words since the last compaction; None if there was none."""
    waiting: dict[str, PendingCall] = {}

    @property
    def breakpoint(self) -> str:
        """Why a compaction would do least harm now, or "" in the middle of a piece of work."""
        return self.now.pause

    @property
    def plan_is_old(self) -> bool:
        """The user has asked for more since the agent last touched it."""
        task = self.words.task
        return task is not None and task.id > self.planned

    def fold(self, messages: Iterable[Message]) -> Self:
        for message in messages:
            if not self.stretches:
                self.stretches.append(Stretch(message.id, message.id))
            if message.origin == "model":
                self._add_reply(message)
            elif result := message.result:
                self._add_result(message, result)
            elif message.typed:
                self._add_request(message)
            elif message.compaction:
                self.restated = ""
                _push(self.stretches, Stretch(message.id, message.id))
            if message.id > self.seen:
                self.seen = self.stretches[-1].last = message.id
        return self

    def _add_request(self, message: Message) -> None:
        if text := message.text.strip():
            self.words.add(message.id, text)
            self.rules.add(message)
            self.stretches[-1].topic = self.stretches[-1].topic or excerpt(text, 50)
        if message.opens_turn:
            if self.said and self.concluded:
                _push(self.reports, self.said)
            self.now, self.concluded = Activity(pause="a turn has ended"), False
        self.now.request = message.id

    def _add_reply(self, message: Message) -> None:
        for part in message.parts:
            if isinstance(part, ToolCall):
                self.waiting[part.id] = self.now.pending(message.id, part)
                self.concluded = False
                if len(self.waiting) > MAX_ENTRIES:
                    del self.waiting[next(iter(self.waiting))]
            elif isinstance(part, Text) and (text := part.text.strip()):
                self._add_speech(message.id, text)

    def _add_speech(self, message_id: int, text: str) -> None:
        self.said, self.concluded = Quote(message_id, ends(text, SPEECH_WIDTH)), True
        self.now.add_speech(self.work, message_id, text)
        if self.restated == "":
            self.restated = cut(text, 8 * SPEECH_WIDTH)

    def _add_result(self, message: Message, result: ToolResult) -> None:
        made = self.waiting.pop(result.call_id, None)
        effects = effects_of_call(made.call) if made else Effects()
        if made:
            self.now.add_files(self.work, made, carried_out(effects, result), message)
        if run := self.runs.add(message.id, effects, result):
            self.now.add_run(self.work, run)
        elif made and not result.failed:
            step, call = made.step, made.call
            if call.name == "update_plan":
                self._add_plan(step, action_of(call).plan)
            elif call.name == "note" or (call.name.endswith("note") and "relay" in call.name):
                self._add_note(step, call)

    def _add_plan(self, step: int, plan: list[PlanStep]) -> None:
        done = {item.text for item in self.plan if item.status == "completed"}
        self.plan = [PlanStep(excerpt(item.text, 200), item.status) for item in plan[:MAX_ENTRIES]]
        self.planned = step
        if any(item.status == "completed" and item.text not in done for item in self.plan):
            self.now.reach("a step of the plan is done")

    def _add_note(self, step: int, call: ToolCall) -> None:
        text, path = (str(call.arguments.get(name) or "") for name in ("text", "path"))
        is_dead_end = call.arguments.get("kind") == "dead_end"
        if text:
            text, path = excerpt(text, 400), excerpt(self.work.relative(path), 200)
            _push(self.notes, Note(step, "dead_end" if is_dead_end else "decision", text, path))


def _push(entries: list[T], entry: T) -> None:
    entries.append(entry)
    del entries[:-MAX_ENTRIES]
