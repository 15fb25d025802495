"""Codex's tool calls and their output, in neutral terms."""

import os
import re
import shlex
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from agent_relay.clis.codex.records import Change, Stamp
from agent_relay.clis.common.jsonl import salvage
from agent_relay.clis.tools import ToolNames
from agent_relay.model.messages import ToolCall, ToolResult

_TUNING = ("yield_time_ms", "max_output_tokens", "timeout_ms")
_SHELL_PATCH = (
    r"(?s)\s*(?:cd +['\"]?([^\n&'\"]+?)['\"]? *&& *)?apply_?patch +(?:<<-? *['\"]?\w+['\"]?\s*|')"
    r"(\*\*\* Begin Patch.*\*\*\* End Patch)\s*(?:\w+|')?\s*"
)
_HEADER = re.compile(
    r"(?:Command: (?s:.*?)\n(?=Chunk ID: ))?"
    r"(?:(?:Chunk ID:|Wall time:?|Original token count:|Total output lines:) .*\n"
    r"|(?:Exit code:|Process exited with code) (?P<code>-?\d{1,10})\n"
    r"|(?P<running>(?:Process|Script) running with .*)\n"
    r"|Script (?:completed|(?P<failed>failed|terminated))\n)+Output:\n?"
)
_FAILURE = re.compile(
    r"(?:apply_patch verification|exec_command|write_stdin) failed|(?:patch|exec command) rejected"
    r"|failed (?:in sandbox|to parse)|execution error|aborted$|unsupported (?:custom tool )?call"
    r"|(?:Command|Tool call) blocked by|Script error:|(?:Wall time: .*\n)?aborted by user"
)


class _Exit(Struct):
    exit_code: int | None = None


class _Envelope(_Exit):
    output: str | None = None
    metadata: _Exit | None = None
    session_id: int | None = None


def neutral_call(call_id: str, name: str, given: Any, tools: ToolNames) -> ToolCall:
    """`given` is the tool's arguments or its free-form input."""
    arguments = given if isinstance(given, dict) else {"input": given}
    if name == "apply_patch" and "input" in arguments:
        arguments = {"patch": arguments["input"]}
    call = tools.neutral(call_id, name, {k: v for k, v in arguments.items() if k not in _TUNING})
    if call.name != "run_command":
        return call
    command = command_line(call.arguments.get("command"))
    if "*** Begin Patch" in command and (match := re.fullmatch(_SHELL_PATCH, command)):
        folder = os.path.join(str(call.arguments.get("workdir") or ""), match[1] or "")
        return ToolCall(call_id, "apply_patch", {"patch": _anchored(match[2], folder)})
    return ToolCall(call_id, call.name, call.arguments | {"command": command})


def parse_arguments(text: Any) -> Any:
    """What a model meant as JSON. If it is not, the text itself."""
    if not isinstance(text, str):
        return text or {}
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(text or "{}")
    with suppress(ValueError, msgspec.DecodeError, RecursionError):
        [mended] = salvage(text.encode())
        return msgspec.json.decode(mended)
    return text


def command_line(command: Any) -> str:
    """What a person would type: the script, without the shell that was started for it."""
    match command:
        case [_, "-lc" | "-c" | "-Command", str(script)] | [_, _, "-Command", str(script)] if (
            re.search(r"sh(ell)?(\.exe)?$", str(command[0]))
        ):
            return script
        case ["apply_patch" | "applypatch", str(patch)]:
            return f"apply_patch <<'EOF'\n{patch}\nEOF"
        case list():
            return shlex.join(map(str, command))
        case _:
            return str(command or "")


def unwrap(call_id: str, text: str) -> ToolResult:
    """A tool's output, without the header or the JSON that Codex puts around it."""
    if header := _HEADER.match(text):
        body = text[header.end() :]
        if body.startswith("Exit code: ") and not header["code"]:  # a patch sent as a command
            return unwrap(call_id, body)
        code = int(header["code"]) if header["code"] else None
        body = "\n".join(filter(None, [body, header["running"]]))
        return ToolResult(call_id, body, bool(code or header["failed"]), code)
    if text.startswith(('{"output":', '{"chunk_id":')) and (result := _from_json(call_id, text)):
        return result
    return ToolResult(call_id, text, failed=bool(_FAILURE.match(text)))


def exit_header(exit_code: int | None) -> str:
    """What tells a model that a relayed command failed."""
    return f"Exit code: {exit_code}\nOutput:\n" if exit_code else ""


def as_written(call_id: str, text: str, stamp: Stamp) -> ToolResult:
    """A result that we relayed."""
    output = text.removeprefix(exit_header(stamp.exit_code))
    return ToolResult(call_id, output, stamp.failed, stamp.exit_code)


def patch_of(changes: dict[str, Change]) -> str:
    """The patch that makes the changes which Codex recorded."""
    lines = ["*** Begin Patch"]
    for path, change in changes.items():
        lines.append(f"*** {change.type.capitalize() or 'Update'} File: {path}")
        if change.move_path:
            lines.append(f"*** Move to: {change.move_path}")
        if change.type == "add":
            lines += [f"+{line}" for line in change.content.removesuffix("\n").split("\n")]
        elif change.unified_diff:
            lines.append(re.sub(r"(?m)^@@ .*", "@@", change.unified_diff).removesuffix("\n"))
    return "\n".join([*lines, "*** End Patch"])


def _from_json(call_id: str, text: str) -> ToolResult | None:
    try:
        envelope = msgspec.json.decode(text, type=_Envelope)
    except msgspec.DecodeError:
        return None
    code, output = (envelope.metadata or envelope).exit_code, envelope.output
    if output is None or (code is None and envelope.session_id is None):
        return None
    if code is None:
        output += f"\nProcess running with session ID {envelope.session_id}"
    return ToolResult(call_id, output, bool(code), code)


def _anchored(patch: str, folder: str) -> str:
    """A command's patch names its files from that command's own folder."""
    marker = r"(?m)^(\*\*\* (?:\w+ File|Move to): )(.*)"
    return re.sub(marker, lambda match: match[1] + os.path.join(folder, match[2]), patch)
