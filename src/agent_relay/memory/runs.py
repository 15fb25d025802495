"""Commands that pass, and failures that are open or were overcome."""

import re

from msgspec import Struct

from agent_relay.memory.wording import excerpt
from agent_relay.model.messages import ToolResult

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


class Failure(Struct, array_like=True):
    id: int
    command: str
    error: str
    check: list[str]
    """The words of the test, build or lint command. Empty for any other command."""
    closed_by: int = 0
    fixes: list[str] = []
    """The files that were changed while it was open."""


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
