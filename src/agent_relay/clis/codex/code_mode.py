"""Unfolding code mode, in which a model calls its tools from a script, into the calls themselves.

A plain script shows its calls, and Codex's events or the script's output give their results.
A script that computes its calls is told by the events alone; without them it stays a script.
"""

from msgspec import Struct
from msgspec.structs import replace

from agent_relay.clis.codex.calls import command_line, neutral_call, patch_of, unwrap
from agent_relay.clis.codex.javascript import plain_calls
from agent_relay.clis.codex.records import Activity
from agent_relay.clis.tools import ToolNames
from agent_relay.model.ids import digest
from agent_relay.model.messages import ToolCall, ToolResult

SHARED_OUTPUT = "(The output is shown with that of a later call.)"

Step = list[ToolCall] | ToolResult


class Script(Struct, omit_defaults=True):
    """A script that has yet to give its output."""

    waiting: dict[str, str] = {}
    """The calls without a result, by id, each with a digest of what its event will show."""
    ids: list[str] = []
    source: str = ""
    """Only of a script that computes its calls."""
    told: bool = False
    """Events have shown its commands."""


class CodeMode:
    def __init__(self, scripts: dict[str, Script], tools: ToolNames) -> None:
        self._scripts, self._tools = scripts, tools

    def start(self, call_id: str, source: str) -> list[Step]:
        calls = [
            neutral_call(f"{call_id}_{number}" if number else call_id, name, given, self._tools)
            for number, (name, given) in enumerate(plain_calls(source))
        ]
        waiting = {call.id: _signature(call) for call in calls}
        self._scripts[call_id] = Script(waiting, list(waiting), "" if calls else source)
        return [calls] if calls else []

    def observe(self, activity: Activity, call_id: str) -> list[Step]:
        """Take in a command or a patch that has ended."""
        failed = activity.status in ("failed", "declined")
        if activity.changes is None:
            name, given = "exec_command", {"cmd": command_line(activity.command)}
            text = activity.aggregated_output or ""
        else:
            name, given = "apply_patch", {"patch": patch_of(activity.changes)}
            text = (activity.stdout or "") + (activity.stderr or "")
        call = neutral_call(call_id, name, given, self._tools)
        result, signature = ToolResult(call_id, text, failed, activity.exit_code), _signature(call)
        for script in self._scripts.values():
            for waiting_id, expected in script.waiting.items():
                if expected == signature:
                    del script.waiting[waiting_id]
                    return [replace(result, call_id=waiting_id)]
        for script in self._scripts.values():
            if not script.ids:
                script.told = script.told or activity.changes is None
                return [[call], result]
        return []

    def finish(self, call_id: str, chunks: list[str]) -> list[Step]:
        """Take in a script's output: a header, then one chunk for each thing that it printed."""
        script = self._scripts.pop(call_id)
        head, printed = unwrap(call_id, chunks[0] if chunks else ""), chunks[1:]
        whole = replace(head, text="\n".join(filter(None, [head.text, *printed])))
        if script.ids:
            return list(_shared_out(script, whole, printed))
        if "Script running" in head.text:
            self._scripts[call_id] = Script()  # its events are still to come
        if script.told and not head.failed:
            return []
        return [[self._tools.neutral(call_id, "exec", {"input": script.source})], whole]


def _shared_out(script: Script, whole: ToolResult, printed: list[str]) -> list[ToolResult]:
    waiting = list(script.waiting)
    if not waiting:
        return []
    if not whole.failed:
        for ids in (script.ids, waiting):
            if len(ids) == len(printed):
                return [
                    unwrap(i, text) for i, text in zip(ids, printed, strict=True) if i in waiting
                ]
    *earlier, last = waiting
    # Of a script that failed, we cannot tell which calls ran. Patches that did have had an event.
    patch = _signature(ToolCall("", "apply_patch", {}))
    shared = [
        ToolResult(i, SHARED_OUTPUT, whole.failed and script.waiting[i] == patch) for i in earlier
    ]
    return [*shared, replace(whole, call_id=last)]


def _signature(call: ToolCall) -> str:
    return digest(f"{call.name}:{call.arguments.get('command', '')}", 6)
