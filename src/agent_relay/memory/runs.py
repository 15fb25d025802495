"""Commands that pass, and failures that are open or were overcome."""

import re

from msgspec import Struct

from agent_relay.memory.shell import Effects
from agent_relay.memory.wording import excerpt
from agent_relay.model.messages import ToolResult

MAX_RUNS = 60
COMMAND_WIDTH = 160
ERROR_WIDTH = 160
_EDGE = 3000
_VERDICTS = (
    "\nFAIL",
    "\n--- FAIL",
    "\nerror:",
    "\nerror[",
    "\nTraceback (",
    ": error TS",
    "\nnot ok",
)
_TELLING = ("error", "panic", "fatal", "exception", "assert", "fail", "not found", "denied")


class Run(Struct, array_like=True):
    id: int
    command: str
    check: list[str]
    """The words of its test, build or lint command, if it has one."""
    error: str = ""
    closed_by: int = 0
    """The run that got past this one's error."""

    @property
    def is_open_check(self) -> bool:
        return bool(self.check) and not self.closed_by


class Runs(Struct):
    """The most recent last."""

    failures: list[Run] = []
    passed: dict[str, Run] = {}
    latest: int = 0

    def add(self, message_id: int, effects: Effects, result: ToolResult) -> Run | None:
        """Returns the run if it failed."""
        check, self.latest = effects.check[:20], message_id
        run = Run(message_id, excerpt(effects.command, COMMAND_WIDTH), check)
        name = " ".join(check) or run.command
        self.passed.pop(name, None)
        if has_failed(result, is_check=bool(check)):
            run.error = error_line(result.text) or "no output"
            self.failures = [*self.failures[1 - MAX_RUNS :], run]
            return run
        for failure in self.failures:
            if not failure.closed_by and (
                failure.command == run.command or (check and covers(check, failure.check))
            ):
                failure.closed_by = message_id
        self.passed[name] = run
        if len(self.passed) > MAX_RUNS:
            del self.passed[next(iter(self.passed))]
        return None

    def open_failures(self) -> list[Run]:
        """The newest first. We call none open that its tool has since run past in any form."""
        last = {_tool(run): run for run in sorted([*self.failures, *self.passed.values()], key=_id)}
        failing = [run for run in last.values() if run.error and not run.closed_by]
        current = [run for run in failing if run.check or run.id == self.latest]
        return sorted(current, key=_id, reverse=True)

    def successes(self) -> list[Run]:
        """The last run of each tool, checks first."""
        last = {_tool(run): run for run in self.passed.values() if not run.command.endswith("…")}
        broken = {_tool(run) for run in self.open_failures()}
        runs = [run for tool, run in last.items() if tool not in broken]
        return sorted(runs, key=lambda run: (not run.check, -run.id))


def _tool(run: Run) -> str:
    """Such as `pytest`, `go test` or `npm run lint`."""
    first, *rest = run.check or run.command.split() or [""]
    return " ".join([first, *(word for word in rest[:2] if word.replace(":", "").isalpha())])


def _id(run: Run) -> int:
    return run.id


def has_failed(result: ToolResult, *, is_check: bool) -> bool:
    """A check that is piped into `tail` exits with 0, so its last lines count too."""
    if result.failed or result.exit_code or not is_check:
        return result.failed or bool(result.exit_code)
    end = "\n" + result.text[-_EDGE:]
    if any(verdict in end for verdict in _VERDICTS):
        return True
    return any(part.rpartition(" ")[2].lstrip("0").isdigit() for part in end.split(" failed")[:-1])


def error_line(output: str) -> str:
    """The line of a failure's output that says most about it."""
    if len(output) > 2 * _EDGE:
        start, end = output[:_EDGE].rpartition("\n")[0], output[-_EDGE:].partition("\n")[2]
        output = f"{start}\n{end}"
    lowered = output.lower()
    lines = list(zip(output.split("\n"), lowered.split("\n"), strict=True))
    for sign in ("error:", "error[", *_TELLING):
        if sign in lowered:
            for line, low in lines:
                if sign in low and len(line.strip()) > len(sign) + 2 and not _is_benign(low):
                    return excerpt(line, ERROR_WIDTH)
    return excerpt(output.strip().rpartition("\n")[2], ERROR_WIDTH)


def signature(error: str) -> str:
    """The same for one error seen twice, whatever its line numbers and timings."""
    return re.sub(r"0x[0-9a-f]+|(?<![A-Za-z\d])\d[\d.]*", "0", error)


def covers(passed: list[str], failed: list[str]) -> bool:
    """Whether a check that passed ran at least what another had failed on."""
    if not passed or not failed or passed[0] != failed[0]:
        return False
    wide, narrow = ([w.rstrip("./") for w in words if w[:1] != "-"] for words in (passed, failed))
    return all(any(word.startswith(scope) for word in narrow) for scope in wide)


def _is_benign(line: str) -> bool:
    return line.lstrip().startswith(("ok ", "✓", "--- pass", "=== run", "+")) or any(
        sign in line for sign in (" 0 fail", " 0 error", "... ok", " passed [")
    )
