"""What a tool call did, in no CLI's terms.

Readers rename tools and arguments to this vocabulary; any further argument keeps its own name.

    run_command  command, workdir?         search_text  pattern, path?
    read_file    path, offset?, limit?     find_files   pattern, path?
    write_file   path, content             list_files   path
    edit_file    path, old, new            apply_patch  patch
    multi_edit   path, edits: [{old, new}] update_plan  steps: [{text, status}]
    propose_plan plan?, path?

The user has approved a proposed plan if the result of its call has not failed.
"""

from typing import Any, Literal

from msgspec import Struct

from agent_relay.model.messages import ToolCall
from agent_relay.model.patches import Edit, parse_patch
from agent_relay.model.text import one_line

ActionKind = Literal["read", "edit", "run", "search", "plan", "other"]

KINDS: dict[str, ActionKind] = {
    "run_command": "run",
    "read_file": "read",
    "write_file": "edit",
    "edit_file": "edit",
    "multi_edit": "edit",
    "apply_patch": "edit",
    "search_text": "search",
    "find_files": "search",
    "list_files": "search",
    "update_plan": "plan",
    "propose_plan": "other",
}


class PlanStep(Struct, frozen=True):
    text: str
    status: str
    """`pending`, `in_progress`, `completed` or `cancelled`."""


class Action(Struct, frozen=True):
    kind: ActionKind
    paths: list[str] = []
    command: str = ""
    edits: list[Edit] = []
    plan: list[PlanStep] = []


def action_of(call: ToolCall) -> Action:
    """Models send malformed arguments too; those give an action with less in it."""
    kind = KINDS.get(call.name, "other")
    arguments = call.arguments
    if kind == "run":
        return Action(kind, command=_text(arguments, "command"))
    if kind == "edit":
        edits = [edit for edit in _edits(call) if edit.path]
        return Action(kind, paths=list(dict.fromkeys(edit.path for edit in edits)), edits=edits)
    if kind == "plan":
        return Action(kind, plan=list(map(_step, _objects(arguments, "steps"))))
    path = _text(arguments, "path")
    return Action(kind, paths=[path] if path and kind != "other" else [])


def _step(step: dict[str, Any]) -> PlanStep:
    return PlanStep(_text(step, "text"), one_line(_text(step, "status"), 20))


def _edits(call: ToolCall) -> list[Edit]:
    arguments = call.arguments
    path = _text(arguments, "path")
    if call.name == "apply_patch":
        return parse_patch(_text(arguments, "patch"))
    if call.name == "write_file":
        return [Edit("write", path, new=_text(arguments, "content"))]
    changes = _objects(arguments, "edits") if call.name == "multi_edit" else [arguments]
    return [Edit("replace", path, _text(c, "old"), _text(c, "new")) for c in changes]


def _text(arguments: dict[str, Any], name: str) -> str:
    value = arguments.get(name)
    return value if isinstance(value, str) else ""


def _objects(arguments: dict[str, Any], name: str) -> list[dict[str, Any]]:
    value = arguments.get(name)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
