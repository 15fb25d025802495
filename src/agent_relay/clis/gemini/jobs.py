"""What Gemini CLI says of background commands and subagents."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from agent_relay.clis.gemini.records import FunctionCall
from agent_relay.model.messages import Job, ToolResult

UPDATE = "Background execution update:\n<background_output>"

_STARTED = r"Command (?:is running in|moved to) background\W+PID: (\d+)"
_CANCELLED = ("Command was cancelled by user", "Command was automatically cancelled")
_SUBAGENT = r"Subagent '([^'\n]*)' (?:failed\. |finished\.\nTermination Reason: (\w+)\nResult:\n)"
_COMPLETION = r"(?m)^\[Background command completed ([^\n]*)\]$"
_LISTED = r"(?m)^- \[PID (\d+)\] EXITED: `[^\n]*`(?: \(Exit Code: (-?\d{1,10}|null)\))?( \(Signal)?"


def unfinished_command(call: FunctionCall, result: ToolResult) -> ToolResult:
    """The result, without an exit code if the command was left running or cut short."""
    if result.text.startswith(_CANCELLED):
        return replace(result, job=Job("command", state="stopped"))
    started = re.match(_STARTED, result.text)
    # Older releases add `&` to the command, and give the exit code of that.
    if started or (result.exit_code == 0 and (call.args or {}).get("is_background") is True):
        job = Job("command", started[1] if started else "", "running")
        return replace(result, exit_code=None, job=job)
    return result


def subagent_report(result: ToolResult) -> ToolResult:
    if not (heading := re.match(_SUBAGENT, result.text)):
        return result
    job = Job("agent", heading[1], "stopped" if heading[2] == "ABORTED" else "ended")
    if heading[2] == "GOAL":
        return replace(result, text=result.text[heading.end() :], job=job)
    return replace(result, failed=True, job=job)


def updates(text: str) -> Iterator[ToolResult]:
    """Gemini CLI says "successfully" whatever the exit code, so that word is not passed on."""
    body = text.removeprefix(UPDATE).rpartition("</background_output>")[0]
    other, *rest = re.split(_COMPLETION, body)
    if other.strip() or not rest:
        yield ToolResult("", other.strip(), job=Job("agent"))
    for heading, output in zip(rest[::2], rest[1::2], strict=True):
        log = re.search(r"background-(\d+)\.log$", heading)
        said = f"{heading.removeprefix('successfully. ')}\n{output.strip()}".strip()
        job = Job("command", log[1] if log else "")
        yield ToolResult("", said, heading.startswith("with error"), job=job)


def listed_ends(listing: str) -> Iterator[ToolResult]:
    """The list of background processes is the one place that has their exit codes."""
    for line in re.finditer(_LISTED, listing):
        code = None if line[3] or line[2] in (None, "null") else int(line[2])
        job = Job("command", line[1], "stopped" if line[3] else "ended")
        yield ToolResult("", "", bool(code), code, job)
