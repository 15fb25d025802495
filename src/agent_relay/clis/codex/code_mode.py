"""Unfolding code mode, in which a model calls its tools from a script, into the calls themselves.

A plain script shows its calls, and Codex's events or the script's output give their results.
A script that computes its calls is told by the events alone; without them it stays a script.
"""

import re

from msgspec import Struct
from msgspec.structs import replace

from agent_relay.clis.codex.calls import neutral_call, patch_of, unwrap
from agent_relay.clis.codex.javascript import plain_calls
from agent_relay.clis.codex.records import Activity
from agent_relay.clis.tools import ToolNames
from agent_relay.model.ids import digest
from agent_relay.model.messages import ToolCall, ToolResult

SHARED_OUTPUT = "(The output is shown with that of a later call.)"
NOT_RUN = "(Not run, since an earlier call failed.)"

Step = list[ToolCall] | ToolResult


class Script(Struct, omit_defaults=True):
    """A script that has yet to give its output."""

    ids: list[str] = []
    """Those of a plain script's calls."""
    waiting: dict[str, str] = {}
    """The ones without a result, each with what its event will show."""
    source: str = ""
    """Only of a script that computes its calls."""
    seen: list[str] = []
    """The tools whose calls its events have shown."""


class CodeMode:
    def __init__(self, scripts: dict[str, Script], tools: ToolNames) -> None:
        self._scripts, self._tools = scripts, tools

    def start(self, call_id: str, source: str) -> list[Step]:
        calls = [
            neutral_call(f"{call_id}_{number}" if number else call_id, name, given, self._tools)
            for number, (name, given) in enumerate(plain_calls(source))
        ]
        waiting = {call.id: _signature(call) for call in calls}
        self._scripts[call_id] = Script(list(waiting), waiting, "" if calls else source)
        return [calls] if calls else []

    def observe(self, call_id: str, activity: Activity) -> list[Step]:
        """Take in the event of a command or a patch that has ended."""
        if activity.changes is not None:
            name, text = "apply_patch", (activity.stdout or "") + (activity.stderr or "")
            call = ToolCall(call_id, name, {"patch": patch_of(activity.changes)})
        elif activity.command is not None:
            name, text = "exec_command", activity.aggregated_output or ""
            call = neutral_call(call_id, name, {"cmd": activity.command}, self._tools)
        else:
            return []
        failed = activity.status in ("failed", "declined")
        result, signature = ToolResult(call_id, text, failed, activity.exit_code), _signature(call)
        for script in self._scripts.values():
            if own := next((i for i, shown in script.waiting.items() if shown == signature), None):
                del script.waiting[own]
                return [replace(result, call_id=own)]
        if computing := next((s for s in self._scripts.values() if not s.ids), None):
            computing.seen = sorted({*computing.seen, name})
            return [[call], result]
        return []  # the late end of a command that was left running

    def finish(self, call_id: str, chunks: list[str]) -> list[Step]:
        script = self._scripts.pop(call_id)
        whole, printed = script_output(call_id, chunks)
        if script.ids:
            return list(_shared_out(script, whole, printed)) if script.waiting else []
        if chunks and chunks[0].startswith("Script running"):
            self._scripts[call_id] = Script()  # its events are still to come
        used = set(re.findall(r"\btools\.(\w+)", script.source))
        if script.seen and used.issubset(script.seen) and not whole.failed:
            return []
        return [[neutral_call(call_id, "exec", script.source, self._tools)], whole]


def script_output(call_id: str, chunks: list[str]) -> tuple[ToolResult, list[ToolResult]]:
    """All of a script's output, and each thing that it printed. The first chunk is a header."""
    head, *printed = [unwrap(call_id, chunk) for chunk in chunks or [""]]
    text = "\n".join([part.text for part in (head, *printed) if part.text])
    return replace(head, text=text), printed


def with_exit_code(whole: ToolResult, printed: list[ToolResult]) -> ToolResult:
    """A script succeeds even if the command that it printed has failed."""
    code = next((result.exit_code for result in printed if result.failed), None)
    return replace(whole, failed=True, exit_code=code) if code else whole


def _shared_out(script: Script, whole: ToolResult, printed: list[ToolResult]) -> list[ToolResult]:
    """Results for the calls that had no event."""
    waiting = list(script.waiting)
    for ids in () if whole.failed else (script.ids, waiting):
        if len(ids) == len(printed):
            return [
                replace(r, call_id=i) for i, r in zip(ids, printed, strict=True) if i in waiting
            ]
    if len(script.ids) == 1:
        whole = with_exit_code(whole, printed)
    # A patch that applies has an event, so one that has none is where a failed script stopped.
    patches = (
        n for n, i in enumerate(waiting) if whole.failed and script.waiting[i] == "apply_patch"
    )
    last = next(patches, len(waiting) - 1)
    return [
        *(ToolResult(i, SHARED_OUTPUT) for i in waiting[:last]),
        replace(whole, call_id=waiting[last]),
        *(ToolResult(i, NOT_RUN, failed=True) for i in waiting[last + 1 :]),
    ]


def _signature(call: ToolCall) -> str:
    command = call.arguments.get("command")
    return digest(str(command), 6) if command else call.name
