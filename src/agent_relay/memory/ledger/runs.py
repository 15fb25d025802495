"""Commands that pass, and failures that are open or were overcome."""

import re
from itertools import takewhile
from typing import Literal

from msgspec import Struct

from agent_relay.memory.ledger.shell import Effects
from agent_relay.memory.wording import excerpt
from agent_relay.model.messages import ToolResult

MAX_RUNS = 60
COMMAND_WIDTH = 160
ERROR_WIDTH = 160
_EDGE = 3000
_VERDICTS = (
    *("\nFAIL", "\n--- FAIL", "\nerror:", "\nerror[", "\nTraceback (", "\nnot ok"),
    *(": error TS", "BUILD FAIL", "TEST FAILED"),
)
_TELLING = (
    *("error:", "error[", "panic", "fatal", "exception", "--- fail", "assert"),
    *("error", "fail", "not found", "denied"),
)
_UNTELLING = (
    *(" 0 fail", " 0 error", "... ok", "task failed", "total errors", "command failed with"),
    *("test failed, to rerun", "could not compile", "[build failed]"),
)
_PUBLISHERS = ("git commit", "git push", "gh pr create")
_PUBLISHED = r"(?m)^\[.+ [0-9a-f]{7,}\] .*|^https://\S+/pull/\d+"
NO_OUTPUT = "no output"


class Run(Struct, array_like=True):
    id: int
    command: str
    tool: str
    """Such as `pytest`, `go test` or `npm run lint`."""
    check: list[str]
    """The program and the operands of its test, build or lint command, if it has one."""
    outcome: Literal["passed", "failed", "running", "unknown"] = "passed"
    commits: bool = False
    """It made a git commit."""
    error: str = ""
    closed_by: int = 0
    """The run that got past this one's error."""
    times: int = 1
    """How often it has passed since it last failed."""
    made: str = ""
    """The commit or the pull request that it reported."""
    summary: str = ""
    """The output's own verdict, such as `12 passed in 0.4s`."""
    handle: str = ""
    """What the CLI calls it while it runs in the background."""

    @property
    def is_open_check(self) -> bool:
        return bool(self.check) and not self.closed_by


class Publication(Struct, array_like=True):
    id: int
    kind: Literal["commit", "push", "pull request", "merge"]
    text: str
    """What the record shows of its hash, branch, subject and address."""


class Runs(Struct):
    """The most recent last."""

    failures: list[Run] = []
    passed: dict[str, Run] = {}
    latest: int = 0
    published: list[Publication] = []

    def checks(self) -> list[Run]:
        """The latest run of each check that can still be stated, newest first."""
        runs = [*self.open_failures(), *self.passed.values()]
        return sorted((run for run in runs if run.check), key=_id, reverse=True)

    def running(self) -> list[Run]:
        """The commands that nothing has settled yet, newest first."""
        return [run for run in reversed(self.passed.values()) if run.outcome == "running"]

    def add(self, message_id: int, effects: Effects, result: ToolResult) -> Run | None:
        """Returns the run that began or ended with this result, if one did."""
        if not effects.programs:
            return None
        check = [word.rstrip("./") for word in effects.check[:20] if word[:1] != "-"]
        self.latest = message_id
        run = Run(message_id, as_one_line(effects.command), _tool(effects), check)
        name = " ".join(check) or run.command
        earlier = self.passed.pop(name, None)
        if has_failed(result, effects):
            run.outcome, run.error = "failed", error_line(result.text) or NO_OUTPUT
            self.failures = [*self.failures[1 - MAX_RUNS :], run]
            return run
        for failure in self.failures:
            if not failure.closed_by and (
                failure.command == run.command or (check and covers(check, failure.check))
            ):
                failure.closed_by = message_id
        run.commits = any(words[:2] == ["git", "commit"] for words in effects.programs)
        run.times += earlier.times if earlier else 0
        if any(map(run.command.__contains__, _PUBLISHERS)):
            run.made = excerpt(" ".join(re.findall(_PUBLISHED, result.text[:_EDGE])), COMMAND_WIDTH)
        if run.made:
            made = Publication(message_id, "commit" if run.commits else "pull request", run.made)
            self.published = [*self.published[1 - MAX_RUNS :], made]
        self.passed[name] = run
        if len(self.passed) > MAX_RUNS:
            del self.passed[next(iter(self.passed))]
        return run

    def open_failures(self) -> list[Run]:
        """The newest first. We call none open that its tool has since run past in any form."""
        last = {run.tool: run for run in sorted([*self.failures, *self.passed.values()], key=_id)}
        failing = [run for run in last.values() if run.error and not run.closed_by]
        current = [run for run in failing if run.check or run.id == self.latest]
        return sorted(current, key=_id, reverse=True)

    def successes(self) -> list[Run]:
        """The last check or publication of each tool, then the habits, then other tools' last."""
        broken = {run.tool for run in self.open_failures()}
        runs = [run for run in self.passed.values() if run.tool not in broken and _tells(run)]
        last = {run.tool: run.id for run in runs}.values()

        def rank(run: Run) -> tuple[bool, bool, int]:
            return run.id in last and bool(run.check or run.made), run.times > 1, run.id

        told = [run for run in runs if run.id in last or run.times > 1 or run.check]
        return sorted(told, key=rank, reverse=True)

    @property
    def last_check(self) -> int:
        return max((r.id for r in (*self.failures, *self.passed.values()) if r.check), default=0)


def as_one_line(command: str) -> str:
    return excerpt(command.strip().replace("\\\n", " ").replace("\n", "; "), COMMAND_WIDTH)


def _tool(effects: Effects) -> str:
    first, *rest = effects.check or effects.programs[0]
    return " ".join([first, *takewhile(lambda word: word.replace(":", "").isalpha(), rest[:2])])


def _tells(run: Run) -> bool:
    """A command that published work, or that is worth running again as it stands."""
    if run.made or run.tool.startswith(_PUBLISHERS):
        return True
    is_one_off = run.tool.startswith(("git", "gh")) and run.times == 1
    return not (is_one_off or run.command.endswith("…"))


def _id(run: Run) -> int:
    return run.id


def carried_out(effects: Effects, result: ToolResult) -> Effects:
    """The part of a call's effects that really happened."""
    return effects if not result.failed or (effects.programs and result.exit_code) else Effects()


def has_failed(result: ToolResult, effects: Effects) -> bool:
    """A check that is piped into `tail` exits with 0, so its last lines count too."""
    if (result.failed or result.exit_code) and not effects.is_filtered:
        return True
    if not effects.check:
        return False
    end = "\n" + result.text[-_EDGE:]
    if any(verdict in end for verdict in _VERDICTS):
        return True
    counts = ("".join(part[-9:].split()[-1:]) for part in end.split(" failed")[:-1])
    return any(count.lstrip("0").isdigit() for count in counts)


def error_line(output: str) -> str:
    """The line of a failure's output that says most about it."""
    if len(output) > 2 * _EDGE:
        start, end = output[:_EDGE].rpartition("\n")[0], output[-_EDGE:].partition("\n")[2]
        output = f"{start}\n{end}"
    lowered = output.lower()
    lines = list(zip(output.split("\n"), lowered.split("\n"), strict=True))
    for sign in filter(lowered.__contains__, _TELLING):
        for line, low in lines:
            if sign in low and len(line.strip()) > len(sign) + 2 and not _is_benign(low):
                return excerpt(line, ERROR_WIDTH)
    located = re.search(r"(?m)^\S+\.\w+:\d+:.*", output)
    return excerpt(located[0] if located else output.strip().rpartition("\n")[2], ERROR_WIDTH)


def signature(error: str) -> str:
    """The same for one error seen twice, whatever its line numbers and timings."""
    return re.sub(r"0x[0-9a-f]+|(?<![A-Za-z\d])\d[\d.]*", "0", error)


def covers(passed: list[str], failed: list[str]) -> bool:
    """Whether a check that passed ran at least what another had failed on."""
    if not failed or passed[0] != failed[0]:
        return False
    words = " ".join(failed)
    for scope in passed[:0:-1]:
        if f" {scope}" not in words:  # though tests do not pass unless the code compiles
            return passed[1] == "test" and failed[1:2] in (["build"], ["check"], ["compile"])
    return True


def _is_benign(line: str) -> bool:
    passes = line.lstrip().startswith(("ok ", "✓", "--- pass", "=== run", "+"))
    return passes or any(sign in line for sign in _UNTELLING)
