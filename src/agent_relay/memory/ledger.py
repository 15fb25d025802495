"""The facts of a conversation, computed by a fold over its messages.

Nothing is summarised, so nothing decays from one compaction to the next. Every list is bounded, so
a message costs the same however many came before it.
"""

import posixpath
from collections.abc import Iterable
from typing import Literal, Self, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from agent_relay.memory.changes import Change, change_of
from agent_relay.memory.runs import Failure, covers, error_line, has_failed
from agent_relay.memory.shell import Effects, check_of, effects_of, is_file
from agent_relay.memory.wording import cut, excerpt
from agent_relay.memory.words import Quote, Words
from agent_relay.model.actions import PlanStep, action_of
from agent_relay.model.messages import Message, Text, ToolCall, ToolResult
from agent_relay.model.patches import Edit

T = TypeVar("T")

FORMAT = 1
"""Raise it when the fields or the fold change: stored checkpoints are then rebuilt."""

MAX_FILES = 600
MAX_CHANGES_PER_FILE = 60
MAX_ENTRIES = 60
SMALL_FILE = 1500
SPEECH_WIDTH = 700
COMMAND_WIDTH = 160
READS_IN_A_BATCH = 3


class File(Struct, array_like=True):
    path: str
    touched: int = 0
    read: int = 0
    changes: list[Change] = []
    content: str = ""
    """That of a small file, where known: only with it can we tell what a rewrite changes."""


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
    roots: list[str] = []
    """The folders that the conversation was held in. Paths are kept relative to them."""
    seen: int = 0
    words: Words = field(default_factory=Words)
    files: dict[str, File] = {}
    """The most recently touched last, like all that follows."""
    failures: list[Failure] = []
    passing: dict[str, Quote] = {}
    commands: dict[str, int] = {}
    notes: list[Note] = []
    plan: list[PlanStep] = []
    planned: int = 0
    committed: int = 0
    stretches: list[Stretch] = []
    said: Quote | None = None
    """The agent's latest words."""
    restated: str | None = None
    """Its first words since the last compaction; None if there was none."""
    pause: str = ""
    """Why work stands at a natural breakpoint, if it does."""
    reads: int = 0
    unchecked: list[str] = []
    """The files changed in this turn since a check last passed."""
    motive: Quote | None = None
    trouble: Quote | None = None
    """The words and the error that an edit made now would answer."""
    waiting: dict[str, tuple[int, ToolCall, Quote | None]] = {}

    def fold(self, messages: Iterable[Message]) -> Self:
        for message in messages:
            self.seen = max(self.seen, message.id)
            if message.origin == "tool":
                self._add_result(message)
            elif message.origin == "model":
                self._add_reply(message)
            elif message.typed:
                self._add_request(message)
            elif message.compaction:
                self.restated = ""
                _push(self.stretches, Stretch(message.id, message.id))
            if not self.stretches:
                self.stretches.append(Stretch(message.id, message.id))
            self.stretches[-1].last = message.id
        return self

    def relative(self, path: str) -> str:
        path = posixpath.normpath(path.replace("\\", "/"))
        for root in self.roots:
            if path[: len(root) + 1].lower() == root.replace("\\", "/").lower() + "/":
                return path[len(root) + 1 :]
        return path

    @property
    def changes(self) -> list[Change]:
        """The action log, oldest first."""
        logged = (change for file in self.files.values() for change in file.changes)
        return sorted(logged, key=lambda change: change.step)

    def _add_request(self, message: Message) -> None:
        if text := message.text.strip():
            self.words.add(message.id, text)
            if not self.stretches:
                self.stretches.append(Stretch(message.id, message.id))
            self.stretches[-1].topic = self.stretches[-1].topic or excerpt(text, 60)
        if message.opens_turn:
            self.pause, self.unchecked = "a turn has ended", []
            self.motive = self.trouble = None

    def _add_reply(self, message: Message) -> None:
        for part in message.parts:
            if isinstance(part, Text) and part.text.strip():
                self._add_speech(message.id, part.text.strip())
            elif isinstance(part, ToolCall):
                _put(self.waiting, part.id, (message.id, part, self.motive))

    def _add_speech(self, message_id: int, text: str) -> None:
        self.said = self.motive = Quote(message_id, cut(text, SPEECH_WIDTH))
        if self.restated == "":
            self.restated = cut(text, 8 * SPEECH_WIDTH)

    def _add_result(self, message: Message) -> None:
        result = message.result
        if result is None or result.call_id not in self.waiting:
            return
        step, call, motive = self.waiting.pop(result.call_id)
        effects = effects_of_call(call)
        if effects.programs:
            self._add_run(message.id, action_of(call).command, effects, result)
        elif result.failed:
            return
        elif call.name == "update_plan":
            self._add_plan(step, action_of(call).plan)
        elif call.name.endswith("note") and (call.name == "note" or "relay" in call.name):
            self._add_note(step, call)
        for path in effects.named:
            self._touch(path, step)
        for path in effects.reads:
            self._add_read(message.id, path)
        if not result.failed:
            for edit in effects.edits:
                self._add_edit(step, edit, motive)
            for path in effects.restored:
                for change in self._touch(path, step).changes:
                    change.undone_by = change.undone_by or step

    def _touch(self, path: str, step: int) -> File:
        path = self.relative(path)
        file = self.files.pop(path, None) or File(path)
        self.files[path], file.touched = file, step
        if len(self.files) > MAX_FILES:
            unchanged = (f for f in self.files.values() if not f.changes and f is not file)
            del self.files[next(unchanged, next(iter(self.files.values()))).path]
        return file

    def _add_read(self, message_id: int, path: str) -> None:
        self._touch(path, message_id).read = message_id
        self.reads += 1
        if not self.unchecked:
            self.pause = "a batch of reads has ended" if self.reads >= READS_IN_A_BATCH else ""

    def _add_edit(self, step: int, edit: Edit, motive: Quote | None) -> None:
        file = self._touch(edit.path, step)
        if edit.kind == "write":
            edit = replace(edit, old=file.content)
        known = edit.new if edit.kind == "write" else file.content.replace(edit.old, edit.new, 1)
        file.content = (
            known if (file.content or edit.kind == "write") and len(known) < SMALL_FILE else ""
        )
        change = change_of(step, edit, file.path)
        change.reason, change.failure = motive, self.trouble
        change.request = self.words.requests[-1].id if self.words.requests else 0
        for earlier in file.changes:
            if earlier.added == change.removed and earlier.removed == change.added:
                earlier.undone_by = earlier.undone_by or (
                    step if earlier.added or earlier.removed else 0
                )
        _push(file.changes, change, MAX_CHANGES_PER_FILE)
        self.pause, self.reads = "", 0
        if file.path not in self.unchecked:
            _push(self.unchecked, file.path)

    def _add_run(self, message_id: int, command: str, effects: Effects, result: ToolResult) -> None:
        check = check_of(effects)
        command = excerpt(command, COMMAND_WIDTH)
        self.motive, self.reads = None, 0
        if has_failed(result, is_check=bool(check)):
            failure = Failure(message_id, command, error_line(result.text), check[:20])
            _push(self.failures, failure)
            self.trouble, self.pause = Quote(message_id, failure.error), ""
            return
        for failure in self.failures:
            if not failure.closed_by and (
                failure.command == command or covers(check, failure.check)
            ):
                failure.closed_by, failure.fixes = message_id, self.unchecked[-3:]
        if check:
            _put(self.passing, " ".join(check), Quote(message_id, command))
            self.pause, self.unchecked, self.trouble = "tests have passed", [], None
        else:
            _put(self.commands, command, message_id)

    def _add_plan(self, step: int, plan: list[PlanStep]) -> None:
        done = {item.text for item in self.plan if item.status == "completed"}
        self.plan = [PlanStep(excerpt(item.text, 200), item.status) for item in plan[:MAX_ENTRIES]]
        self.planned = step
        if any(item.status == "completed" and item.text not in done for item in self.plan):
            self.pause, self.unchecked = "a step of the plan is done", []

    def _add_note(self, step: int, call: ToolCall) -> None:
        text, path = (str(call.arguments.get(name) or "") for name in ("text", "path"))
        kind = "dead_end" if call.arguments.get("kind") == "dead_end" else "decision"
        if text:
            _push(self.notes, Note(step, kind, excerpt(text, 400), path and self.relative(path)))


def effects_of_call(call: ToolCall) -> Effects:
    action = action_of(call)
    if action.kind == "run":
        return effects_of(action.command, str(call.arguments.get("workdir") or ""))
    if action.kind == "edit":
        return Effects(edits=action.edits)
    return Effects(reads=[p for p in action.paths if action.kind == "read" or is_file(p)])


def _push(entries: list[T], entry: T, limit: int = MAX_ENTRIES) -> None:
    entries.append(entry)
    del entries[:-limit]


def _put(entries: dict[str, T], key: str, entry: T) -> None:
    entries.pop(key, None)
    entries[key] = entry
    if len(entries) > MAX_ENTRIES:
        del entries[next(iter(entries))]
