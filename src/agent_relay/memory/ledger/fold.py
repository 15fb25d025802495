"""The facts of a conversation, computed by a fold over its messages.

Nothing is summarised, so nothing decays from one compaction to the next. Every list is bounded, so
a message costs the same however many came before it.
"""

from collections.abc import Iterable
from typing import Literal, Self, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from agent_relay.memory.ledger.changes import explanation, is_causal
from agent_relay.memory.ledger.runs import NO_OUTPUT, Runs, as_one_line
from agent_relay.memory.ledger.shell import Effects, effects_of_call, shows_whole_file
from agent_relay.memory.ledger.words import Quote, Words
from agent_relay.memory.ledger.worklog import File, Worklog
from agent_relay.memory.wording import cut, ends, excerpt
from agent_relay.model.actions import PlanStep, action_of
from agent_relay.model.messages import Message, Text, ToolCall, ToolResult
from agent_relay.model.patches import Edit

T = TypeVar("T")

FORMAT = 3
"""Raise it when the fields or the fold change: stored checkpoints are then rebuilt."""

MAX_ENTRIES = 60
SPEECH_WIDTH = 700
READS_IN_A_BATCH = 3
MAX_REMARKS = 4
EDITS_PER_ERROR = 3
"""Later edits are more likely other work than an answer to the error."""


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


class Moment(Struct):
    """What the agent is in the middle of."""

    motive: Quote | None = None
    """Its words that an edit made now would follow from."""
    remarks: list[Quote] = []
    """What it has said since its last edit, where it may have given the cause of the next."""
    error: Quote | None = None
    answers: int = 0
    """How many edits have followed the error."""
    uncommented: list[str] = []
    """The files that it has changed since it last spoke."""
    unchecked: list[str] = []
    """Those that it has changed since the last breakpoint."""
    reads: int = 0
    concluded: bool = False
    """No call has followed its last words."""
    pause: str = ""

    def answers_error(self, file: File) -> bool:
        """New words before an edit to another file begin other work, unless the error names it."""
        if not self.error or self.answers >= EDITS_PER_ERROR:
            return False
        goes_on = not (self.answers and self.remarks) or file.path in self.unchecked
        return goes_on or file.name in self.error.text


class Ledger(Struct):
    seen: int = 0
    words: Words = field(default_factory=Words)
    work: Worklog = field(default_factory=Worklog)
    runs: Runs = field(default_factory=Runs)
    now: Moment = field(default_factory=Moment)
    notes: list[Note] = []
    plan: list[PlanStep] = []
    planned: int = 0
    stretches: list[Stretch] = []
    said: Quote | None = None
    """The agent's latest words."""
    reports: list[Quote] = []
    """Those with which it ended earlier turns."""
    restated: str | None = None
    """Its first words since the last compaction; None if there was none."""
    waiting: dict[str, tuple[int, ToolCall, Quote | None]] = {}
    """Calls with no result yet, each with its message and its motive."""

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
                self._add_result(message.id, result)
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
            self.stretches[-1].topic = self.stretches[-1].topic or excerpt(text, 50)
        if message.opens_turn:
            if self.said and self.now.concluded:
                _push(self.reports, self.said)
            self.now = Moment(pause="a turn has ended")

    def _add_reply(self, message: Message) -> None:
        for part in message.parts:
            if isinstance(part, ToolCall):
                self.waiting[part.id] = (message.id, part, self.now.motive)
                self.now.concluded = False
                if len(self.waiting) > MAX_ENTRIES:
                    del self.waiting[next(iter(self.waiting))]
            elif isinstance(part, Text) and (text := part.text.strip()):
                self._add_speech(message.id, text)

    def _add_speech(self, message_id: int, text: str) -> None:
        self.said = self.now.motive = Quote(message_id, ends(text, SPEECH_WIDTH))
        self.now.remarks = [*self.now.remarks[1 - MAX_REMARKS :], self.said]
        if self.restated == "":
            self.restated = cut(text, 8 * SPEECH_WIDTH)
        for file in filter(None, map(self.work.files.get, self.now.uncommented)):
            if file.changes and (reason := explanation(self.said.text, file.changes[-1])):
                file.changes[-1].reason = Quote(message_id, reason)
        self.now.uncommented, self.now.concluded = [], True

    def _add_result(self, message_id: int, result: ToolResult) -> None:
        if result.call_id not in self.waiting:
            return
        step, call, motive = self.waiting.pop(result.call_id)
        effects = effects_of_call(call)
        if not result.failed or (effects.programs and result.exit_code):  # or else it never ran
            self._add_files(message_id, step, effects, motive)
            if shows_whole_file(call, effects):
                self.work.touch(effects.reads[0], message_id).see(result.text)
        if effects.programs:
            self._add_run(message_id, effects, result)
        elif result.failed:
            return
        elif call.name == "update_plan":
            self._add_plan(step, action_of(call).plan)
        elif call.name == "note" or (call.name.endswith("note") and "relay" in call.name):
            self._add_note(step, call)

    def _add_files(self, result_id: int, step: int, effects: Effects, motive: Quote | None) -> None:
        for path in effects.named:
            if "/" in path or self.work.get(path):  # else it may be any word with a dot in it
                self.work.touch(path, step)
        for path in effects.reads:
            self._add_read(result_id, path)
        for edit in effects.edits:
            self._add_edit(step, edit, motive)
        for path in effects.restored:
            for change in self.work.uncommitted(self.work.touch(path, step)):
                change.undone_by = step

    def _add_read(self, message_id: int, path: str) -> None:
        self.work.touch(path, message_id).read = message_id
        now = self.now
        now.reads += 1
        if not now.unchecked:
            now.pause = "a batch of reads has ended" if now.reads >= READS_IN_A_BATCH else ""
        if now.reads == 1 and now.motive and not is_causal(now.motive.text):
            now.motive = None  # it announced the reading

    def _add_edit(self, step: int, edit: Edit, motive: Quote | None) -> None:
        now, file = self.now, self.work.touch(edit.path, step)
        if edit.kind == "move":
            edit = replace(edit, new=self.work.touch(edit.new, step).path)
        change = file.apply(step, edit)
        first = self.work.files.get(now.uncommented[0], file) if now.uncommented else file
        moved_on = first is not file and first.touched != step
        change.reason = None if moved_on and motive and file.name not in motive.text else motive
        for remark in reversed(now.remarks):
            if remark != change.reason and (cause := explanation(remark.text, change)):
                change.reason = Quote(remark.id, cause)
        change.failure = now.error if now.answers_error(file) else None
        now.remarks = []
        change.request = self.words.requests[-1].id if self.words.requests else 0
        now.pause, now.reads, now.answers = "", 0, now.answers + 1
        for paths in (now.uncommented, now.unchecked):
            if file.path not in paths:
                _push(paths, file.path)

    def _add_run(self, message_id: int, effects: Effects, result: ToolResult) -> None:
        now = self.now
        now.motive, now.reads = None, 0
        for file in filter(None, map(self.work.files.get, now.unchecked if effects.check else ())):
            file.check = Quote(message_id, as_one_line(effects.command))
        if failure := self.runs.add(message_id, effects, result):
            now.error = None if failure.error == NO_OUTPUT else Quote(message_id, failure.error)
            now.answers, now.pause = 0, ""
            return
        if self.runs.failures and not self.runs.failures[-1].is_open_check:
            now.error = None
        if any(words[:2] == ["git", "commit"] for words in effects.programs):
            self.work.committed = message_id
            now.pause, now.unchecked = "work was committed", []
        elif effects.check:
            now.pause, now.unchecked, now.error = "tests have passed", [], None

    def _add_plan(self, step: int, plan: list[PlanStep]) -> None:
        done = {item.text for item in self.plan if item.status == "completed"}
        self.plan = [PlanStep(excerpt(item.text, 200), item.status) for item in plan[:MAX_ENTRIES]]
        self.planned = step
        if any(item.status == "completed" and item.text not in done for item in self.plan):
            self.now.pause, self.now.unchecked = "a step of the plan is done", []

    def _add_note(self, step: int, call: ToolCall) -> None:
        text, path = (str(call.arguments.get(name) or "") for name in ("text", "path"))
        is_dead_end = call.arguments.get("kind") == "dead_end"
        if text:
            text, path = excerpt(text, 400), excerpt(self.work.relative(path), 200)
            _push(self.notes, Note(step, "dead_end" if is_dead_end else "decision", text, path))


def _push(entries: list[T], entry: T) -> None:
    entries.append(entry)
    del entries[:-MAX_ENTRIES]
