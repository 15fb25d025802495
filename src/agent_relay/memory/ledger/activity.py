"""What the agent is in the middle of, which gives a change its reason and work its breakpoints."""

from msgspec import Struct
from msgspec.structs import replace

from agent_relay.memory.ledger.changes import explanation, is_causal
from agent_relay.memory.ledger.runs import NO_OUTPUT, Run
from agent_relay.memory.ledger.shell import Effects, shows_whole_file
from agent_relay.memory.ledger.words import Quote
from agent_relay.memory.ledger.worklog import File, Worklog
from agent_relay.memory.wording import ends
from agent_relay.model.messages import Message, ToolCall
from agent_relay.model.patches import Edit

MAX_PATHS = 60
SPEECH_WIDTH = 700
READS_IN_A_BATCH = 3
MAX_REMARKS = 4
EDITS_PER_ERROR = 3
"""Later edits are more likely other work than an answer to the error."""


class PendingCall(Struct, frozen=True, array_like=True):
    """A call with no result yet."""

    step: int
    """The id of its message."""
    call: ToolCall
    motive: Quote | None


class Activity(Struct):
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
    request: int = 0
    """The id of the user's latest message."""
    pause: str = ""

    def answers_error(self, file: File) -> bool:
        """New words before an edit to another file begin other work, unless the error names it."""
        if not self.error or self.answers >= EDITS_PER_ERROR:
            return False
        goes_on = not (self.answers and self.remarks) or file.path in self.unchecked
        return goes_on or file.name in self.error.text

    def pending(self, step: int, call: ToolCall) -> PendingCall:
        return PendingCall(step, call, self.motive)

    def add_speech(self, work: Worklog, message_id: int, text: str) -> None:
        said = self.motive = Quote(message_id, ends(text, SPEECH_WIDTH))
        self.remarks = [*self.remarks[1 - MAX_REMARKS :], said]
        for file in filter(None, map(work.files.get, self.uncommented)):
            if file.changes and (reason := explanation(said.text, file.changes[-1])):
                file.changes[-1].reason = Quote(message_id, reason)
        self.uncommented = []

    def add_files(self, work: Worklog, made: PendingCall, done: Effects, result: Message) -> None:
        """`done` is the part of the call's effects that really happened."""
        step = made.step
        for path in done.named:
            if "/" in path or work.get(path):  # else it may be any word with a dot in it
                work.touch(path, step)
        for path in done.reads:
            self._add_read(work, result.id, path)
        for edit in done.edits:
            self._add_edit(work, step, edit, made.motive)
        for path in done.restored:
            for change in work.uncommitted(work.touch(path, step)):
                change.undone_by = step
        if shows_whole_file(made.call, done):
            work.touch(done.reads[0], result.id).see(result.text)

    def add_run(self, work: Worklog, run: Run) -> None:
        self.motive, self.reads = None, 0
        for file in filter(None, map(work.files.get, self.unchecked if run.check else ())):
            file.check = Quote(run.id, run.command)
        if run.outcome == "failed":
            self.error = None if run.error == NO_OUTPUT else Quote(run.id, run.error)
            self.answers, self.pause = 0, ""
        elif run.commits:
            work.committed, self.error = run.id, None
            self.reach("work was committed")
        elif run.check and run.outcome == "passed":
            self.error = None
            self.reach("tests have passed")

    def reach(self, pause: str) -> None:
        self.pause, self.unchecked = pause, []

    def _add_read(self, work: Worklog, message_id: int, path: str) -> None:
        work.touch(path, message_id).read = message_id
        self.reads += 1
        if not self.unchecked:
            self.pause = "a batch of reads has ended" if self.reads >= READS_IN_A_BATCH else ""
        if self.reads == 1 and self.motive and not is_causal(self.motive.text):
            self.motive = None  # it announced the reading

    def _add_edit(self, work: Worklog, step: int, edit: Edit, motive: Quote | None) -> None:
        file = work.touch(edit.path, step)
        if edit.kind == "move":
            edit = replace(edit, new=work.touch(edit.new, step).path)
        change = file.apply(step, edit)
        first = work.files.get(self.uncommented[0], file) if self.uncommented else file
        moved_on = first is not file and first.touched != step
        change.reason = None if moved_on and motive and file.name not in motive.text else motive
        for remark in reversed(self.remarks):
            if remark != change.reason and (cause := explanation(remark.text, change)):
                change.reason = Quote(remark.id, cause)
        change.failure = self.error if self.answers_error(file) else None
        self.remarks = []
        change.request = self.request
        self.pause, self.reads, self.answers = "", 0, self.answers + 1
        for paths in (self.uncommented, self.unchecked):
            if file.path not in paths:
                paths[:] = [*paths[1 - MAX_PATHS :], file.path]
