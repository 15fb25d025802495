"""The state of checks and of running commands, past failures, and what was published."""

import posixpath
import re
import shlex

from msgspec import Struct
from msgspec.structs import replace

from agent_relay.memory.ledger.shell import Effects
from agent_relay.memory.ledger.shell import carried_out as carried_out
from agent_relay.memory.wording import excerpt
from agent_relay.model.messages import ToolResult
from agent_relay.shell import errors
from agent_relay.shell.checks import Check, Outcome
from agent_relay.shell.errors import signature as signature
from agent_relay.shell.outcomes import Command, Ending, command_of, continued, ending_of
from agent_relay.shell.programs import TASK_RUNNERS, operands
from agent_relay.shell.publishing import Act
from agent_relay.shell.steps import Step

MAX_RUNS = 60
MAX_JOBS = 12
MAX_COMMAND = 10_000
MAX_TESTS = 4
COMMAND_WIDTH = 160
ERROR_WIDTH = 160
NO_OUTPUT = "no output"
_NAMELESS = "\0"
"""Begins the name of a job to which its CLI gave no handle."""
_MAY_INCLUDE = {
    "test": ("build", "types"),
    "build": ("types",),
    "types": ("build",),
    "lint": ("format", "types", "build"),
}


class Run(Struct, array_like=True):
    id: int
    """The message that shows its outcome."""
    command: str
    outcome: Outcome
    check: list[str] = []
    """If it tests, builds or lints: the kind of check, its folder, its program and its operands."""
    summary: str = ""
    """The output's own verdict, such as `12 passed in 0.4s`."""
    error: str = ""
    handle: str = ""
    """What the CLI calls it while it runs in the background."""
    began: int = 0
    commits: bool = False
    """It made a git commit."""
    closed_by: int = 0
    """The run that got past this one's error."""

    @property
    def folder(self) -> str:
        """Where a check ran, if its call says so."""
        return self.check[1] if self.check else ""


class Publication(Struct, array_like=True):
    id: int
    kind: Act
    text: str
    """What the record shows of its hash, branch, subject and address."""


class Background(Struct, array_like=True):
    """A command that outlasted its call. It is kept after its end, which may be told twice."""

    began: int
    command: str
    folder: str
    output: str = ""
    is_running: bool = True
    exit_code: int | None = None
    made: list[str] = []


class Runs(Struct):
    """The most recent last."""

    failures: list[Run] = []
    published: list[Publication] = []
    standing: list[Run] = []
    """The checks that no later run has overtaken."""
    jobs: dict[str, Background] = {}
    last_check: int = 0
    latest: int = 0
    """The last run of any program."""
    stashed: int = 0

    def checks(self) -> list[Run]:
        """The latest run of each check that can still be stated, newest first."""
        return self.standing[::-1]

    def running(self) -> list[Run]:
        """The commands that nothing has settled yet, newest first."""
        return [
            Run(
                job.began,
                as_one_line(job.command),
                "running",
                handle=name.partition(_NAMELESS)[0],
                began=job.began,
            )
            for name, job in reversed(self.jobs.items())
            if job.is_running
        ]

    def add(self, message_id: int, effects: Effects, result: ToolResult) -> Run | None:
        """Takes polls and reports too. Returns the run that the result tells of, if it does."""
        run = self._add(message_id, effects.shell, result)
        for stash in effects.stashes:
            if stash == "push":
                self.stashed = message_id
            elif self.stashed:  # what was checked meanwhile was other code
                self.standing = [check for check in self.standing if check.began < self.stashed]
                self.stashed = 0
        return run

    def _add(self, message_id: int, command: Command | None, result: ToolResult) -> Run | None:
        job = result.job
        if job and job.kind == "command" and (job.handle or job.state == "running"):
            name = job.handle or f"{_NAMELESS}{message_id}"
            if command and (command.news or job.state == "running"):
                self._begin(name, message_id, command)
            return self._follow(message_id, name, result) if name in self.jobs else None
        if not (command and command.news):
            return None
        return self._record(message_id, command, result, Background(message_id, "", ""))

    def _begin(self, handle: str, message_id: int, command: Command) -> None:
        text, folder = command.script.text, command.script.steps[0].folder
        if len(text) > MAX_COMMAND:  # a part of it would be another command
            text = f"# {as_one_line(text)}"
        # Of a command that is started again, only the new start is of interest.
        for name in [n for n, job in self.jobs.items() if n == handle or job.command == text]:
            self._forget_running(self.jobs.pop(name).began)
        self.jobs[handle] = Background(message_id, text, folder)
        if len(self.jobs) > MAX_JOBS:
            ended = (name for name, job in self.jobs.items() if not job.is_running)
            dropped = self.jobs.pop(next(ended, next(iter(self.jobs))))
            self._forget_running(dropped.began)

    def _follow(self, message_id: int, handle: str, result: ToolResult) -> Run | None:
        job = self.jobs[handle]
        is_running = result.job is not None and result.job.state == "running"
        is_repeated = result.text.strip() in job.output
        if not job.is_running and (
            is_running or (is_repeated and result.exit_code in (None, job.exit_code))
        ):
            return None
        job.output, job.is_running = continued(job.output, result.text), is_running
        job.exit_code = job.exit_code if result.exit_code is None else result.exit_code
        command = command_of(job.command, job.folder)
        if (
            is_running
            and job.began != message_id
            and not command.acts
            and "ci" not in command.kinds.values()
        ):
            return None
        whole = replace(result, text=job.output, exit_code=job.exit_code)
        return self._record(message_id, command, whole, job, handle if is_running else "")

    def _record(
        self,
        message_id: int,
        command: Command,
        result: ToolResult,
        job: Background,
        handle: str = "",
    ) -> Run | None:
        ending = ending_of(command, result)
        if not any(ending.states):
            return None
        line, self.latest = as_one_line(command.script.text), message_id
        whole = Run(message_id, line, ending.outcome, handle=handle, began=job.began)
        if command.formats:
            self.standing = [r for r in self.standing if r.check[0] != "format" or not r.error]
        if job.command:
            self._forget_running(job.began)
        runs = [_run_of(check, whole, command, result.text) for check in ending.checks]
        for run in runs:
            self._state(run)
        self._publish(whole, ending, job)
        failed = [run for run in runs if run.outcome == "failed"]
        if ending.outcome == "failed" and not failed:
            whole.error = error_line(result.text) or NO_OUTPUT
            failed = [whole]
        if failed:
            earlier = [run for run in self.failures if run.began != job.began]
            self.failures = [*earlier, *failed][-MAX_RUNS:]
        for run in (*runs, whole) if self.failures else ():
            if run.outcome == "passed":
                self._close(run)
        told = (failed or runs or [whole])[-1]
        told.commits = whole.commits
        return told

    def _forget_running(self, began: int) -> None:
        self.standing = [run for run in self.standing if run.began != began or not run.handle]

    def _state(self, run: Run) -> None:
        self.last_check = max(self.last_check, run.began)
        later = (other for other in self.standing if other.began > run.began)
        if not any(_overtakes(other, run) for other in later):
            kept = [other for other in self.standing if not _overtakes(run, other)]
            overtaken = {other.handle for other in self.standing if other.check == run.check}
            for handle in overtaken.intersection(self.jobs).difference([run.handle]):
                self.jobs[handle].is_running = False
            self.standing = [*kept[1 - MAX_RUNS :], run]

    def _close(self, passed: Run) -> None:
        for failure in self.failures:
            if failure.closed_by or failure.began >= passed.began:
                continue
            if failure.command == passed.command or covers(passed.check, failure.check):
                failure.closed_by = passed.id

    def _publish(self, run: Run, ending: Ending, job: Background) -> None:
        for kind, text in ending.published:
            if (text := excerpt(text, COMMAND_WIDTH)) in job.made:
                continue
            job.made = [*job.made[1 - MAX_RUNS :], text]
            self.published = [*self.published[1 - MAX_RUNS :], Publication(run.id, kind, text)]
            run.commits = run.commits or kind == "commit"
            if kind == "push":  # CI begins anew
                self.standing = [r for r in self.standing if r.check[0] != "ci" or r.id == run.id]


def _run_of(check: Check, whole: Run, command: Command, output: str) -> Run:
    first = check.steps[0]
    text = " && ".join(map(_spelled, check.steps))
    if first.folder != command.script.steps[0].folder:
        *above, last = first.folder.rstrip("/").split("/")
        text = f"cd {'…/' if above else ''}{last} && {text}"
    scope = [word.rstrip("./") for word in operands(first.words[:20]) if word != "run"]
    folder = posixpath.normpath(first.folder) if first.folder else ""
    name = [check.kind, folder[:300], first.program, *(word[:100] for word in scope if word)]
    run = Run(whole.id, excerpt(text, COMMAND_WIDTH), check.outcome, name, began=whole.began)
    run.summary = check.summary and excerpt(check.summary, ERROR_WIDTH)
    if check.outcome == "failed":
        run.error = excerpt(check.error, ERROR_WIDTH) or _error_of(check, output)
    elif check.outcome == "unknown" and whole.handle:
        run.outcome, run.handle = "running", whole.handle
    return run


def _spelled(step: Step) -> str:
    return " ".join(shlex.quote(word) if re.search("[ |;&]", word) else word for word in step.words)


def _error_of(check: Check, output: str) -> str:
    line = error_line(output) or NO_OUTPUT
    tests = errors.failing_tests(output) if check.kind in ("test", "all") else []
    if not tests or (len(tests) == 1 and tests[0] in line):
        return line
    more = f" and {len(tests) - MAX_TESTS} more" if tests[MAX_TESTS:] else ""
    return f"{line} (failing: {'; '.join(excerpt(test, 90) for test in tests[:MAX_TESTS])}{more})"


def _overtakes(later: Run, earlier: Run) -> bool:
    """Whether the earlier outcome may no longer hold. When in doubt, it is not stated."""
    if later.began < earlier.began:
        return False
    if later.check == earlier.check:
        return True
    if later.began == earlier.began or (earlier.outcome == "passed" and later.outcome != "failed"):
        return False
    (kind, folder, program, *scope), (old_kind, old_folder, old_program, *old_scope) = (
        later.check,
        earlier.check,
    )
    if not (_is_within(folder, old_folder) or _is_within(old_folder, folder)):
        return False
    if "ci" in (kind, old_kind):
        return kind == old_kind
    is_task = program in TASK_RUNNERS or old_program in TASK_RUNNERS
    if kind != old_kind:
        includes = old_kind in _MAY_INCLUDE.get(kind, ()) and (is_task or program == old_program)
        return "all" in (kind, old_kind) or (includes and earlier.outcome != "passed")
    if program != old_program:
        return is_task or kind == "test"
    paths, old_paths = ([word for word in words if _is_path(word)] for words in (scope, old_scope))
    old_paths = old_paths or re.findall(r"[\w./-]+\.\w+(?=::)", earlier.error)
    return not (paths and old_paths) or any(a in b or b in a for a in paths for b in old_paths)


def _is_within(folder: str, other: str) -> bool:
    is_comparable = folder[:1] == other[:1] == "/" or "/" not in (folder[:1], other[:1])
    return not (other and is_comparable) or f"{folder}/".startswith(f"{other}/")


def _is_path(word: str) -> bool:
    return "/" in word or "." in word


def covers(passed: list[str], failed: list[str]) -> bool:
    """Whether a check that passed surely ran at least what another had failed on."""
    if not (passed and failed) or passed[1:3] != failed[1:3]:
        return False
    if passed[0] == "test" and failed[0] == "build":  # tests do not pass unless the code compiles
        return True
    words = " ".join(failed[2:])
    return passed[0] == failed[0] and all(f" {scope}" in words for scope in passed[3:])


def as_one_line(command: str) -> str:
    return excerpt(command.strip().replace("\\\n", " ").replace("\n", "; "), COMMAND_WIDTH)


def has_failed(result: ToolResult, effects: Effects) -> bool:
    if result.failed and result.exit_code is None:  # a hook is told no more
        return True
    return effects.shell is not None and ending_of(effects.shell, result).outcome == "failed"


def error_line(output: str) -> str:
    return excerpt(errors.error_line(output), ERROR_WIDTH)
