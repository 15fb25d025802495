"""How a tool call reads to a person: a heading, and a command, a diff or its arguments."""

from typing import Literal, NamedTuple

import msgspec

from agent_relay.model.actions import action_of
from agent_relay.model.messages import ToolCall
from agent_relay.model.patches import Edit, diff_lines


class CallView(NamedTuple):
    heading: str
    language: Literal["sh", "diff", "json", "text"]
    body: str


def view_of(call: ToolCall) -> CallView:
    action = action_of(call)
    heading = " ".join([call.name, *action.paths])
    if action.command:
        return CallView(heading, "sh", action.command)
    if action.edits:
        return CallView(heading, "diff", "\n".join(map(_diff, action.edits)))
    if action.plan:
        return CallView(heading, "text", "\n".join(f"[{s.status}] {s.text}" for s in action.plan))
    if action.paths and len(call.arguments) == 1:
        return CallView(heading, "text", "")
    return CallView(
        heading, "json", msgspec.json.format(msgspec.json.encode(call.arguments)).decode()
    )


def _diff(edit: Edit) -> str:
    if edit.kind == "move":
        return f"rename from {edit.path}\nrename to {edit.new}"
    before = "/dev/null" if edit.kind == "write" else edit.path
    after = "/dev/null" if edit.kind == "delete" else edit.path
    return "\n".join([f"--- {before}", f"+++ {after}", *diff_lines(edit)])
