"""For CLIs with no patch tool: a call that makes several edits becomes one call for each."""

import shlex
from typing import Any, assert_never

from msgspec.structs import replace

from agent_relay.model.actions import action_of
from agent_relay.model.ids import digest
from agent_relay.model.messages import Exchange, Message, Part, ToolCall, ToolResult, tagged
from agent_relay.model.patches import Edit

COMPOUND_TOOLS = ("apply_patch", "multi_edit")
SAME_OUTCOME = tagged("Part of the same change as the next call, whose result covers both.")


def single_edits(exchange: Exchange) -> Exchange:
    """The exchange with `edit_file`, `write_file` and `run_command` for its compound edits.

    The last call of each keeps the id and the result. The other results are ours (`echo_of=[]`).
    """
    parts: list[Part] = [part for part in exchange.reply.parts if not isinstance(part, ToolCall)]
    results: list[Message] = []
    for call, result in zip(exchange.reply.calls, exchange.results, strict=True):
        *leading, last = _calls_for(call)
        parts += [*leading, replace(last, id=call.id)]
        results += [*(_result_of(extra, result) for extra in leading), result]
    return Exchange(replace(exchange.reply, parts=parts), results)


def _calls_for(call: ToolCall) -> list[ToolCall]:
    edits = action_of(call).edits if call.name in COMPOUND_TOOLS else []
    calls = [ToolCall(f"call_{digest(f'{call.id}:{n}')}", *_tool(e)) for n, e in enumerate(edits)]
    return calls or [call]


def _tool(edit: Edit) -> tuple[str, dict[str, Any]]:
    match edit.kind:
        case "replace":
            return "edit_file", {"path": edit.path, "old": edit.old, "new": edit.new}
        case "write":
            return "write_file", {"path": edit.path, "content": edit.new}
        case "delete":
            return "run_command", {"command": shlex.join(["rm", "--", edit.path])}
        case "move":
            return "run_command", {"command": shlex.join(["mv", "--", edit.path, edit.new])}
        case _:
            assert_never(edit.kind)


def _result_of(call: ToolCall, whole: Message) -> Message:
    outcome = ToolResult(call.id, SAME_OUTCOME, failed=bool(whole.result and whole.result.failed))
    return replace(whole, key=f"relay:{call.id}", origin="relay", parts=[outcome], echo_of=[])
