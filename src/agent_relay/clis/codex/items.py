"""Response items, which are what the model saw and said, as messages that lack only a key."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from agent_relay.clis.codex import prompts
from agent_relay.clis.codex.calls import neutral_call, parse_arguments, unwrap
from agent_relay.clis.codex.code_mode import CodeMode, Script, Step
from agent_relay.clis.codex.processes import Process, Processes
from agent_relay.clis.codex.records import Activity, Payload, contents, text_of
from agent_relay.clis.codex.stamps import Stamp, as_written
from agent_relay.clis.tools import ToolNames
from agent_relay.model.messages import Origin, Part, Reasoning, Role, Text, ToolResult, is_tagged

_BOOKKEEPING = (
    "additional_tools",
    "compaction",
    "compaction_summary",
    "compaction_trigger",
    "configuration_update",
    "context_compaction",
    "dynamic_tools_updated",
    "ghost_snapshot",
    "id_allocation",
    "inter_agent_communication_metadata",
    "retained_context",
    "security_risk_score",
    "tool_search_call",
    "tool_search_output",
    "world_state",
)


class Draft(Struct, gc=False):
    role: Role
    origin: Origin
    parts: list[Part]
    native_id: str | None
    is_answer: bool = False
    extra: bool = False
    """Version 0.1.1 made no message of it, so its key must not enter the chain of keys."""


class OpenCalls(Struct, omit_defaults=True):
    """The calls whose output cannot be read without them, by id."""

    scripts: dict[str, Script] = {}
    questions: dict[str, dict[str, str]] = {}
    waits: dict[str, str] = {}
    """Each with its cell."""
    cells: dict[str, Script] = {}
    """The scripts that were left running, by cell. Like processes, they outlast a turn."""
    processes: list[Process] = []

    def clear(self) -> None:
        self.scripts.clear()
        self.questions.clear()
        self.waits.clear()


class Items:
    def __init__(self, open_calls: OpenCalls, tools: ToolNames, now: Callable[[], int]) -> None:
        self._open, self._tools = open_calls, tools
        self.processes = Processes(open_calls.processes, now)
        self._code_mode = CodeMode(open_calls.scripts, open_calls.cells, self.processes, tools)

    def read(self, item: Payload, stamp: Stamp | None) -> list[Draft] | None:
        """None for a kind of item that we do not know."""
        match item.type:
            case "function_call" | "custom_tool_call" | "local_shell_call":
                return _drafts(self._call(item, stamp))
            case "function_call_output" | "custom_tool_call_output":
                return self._output(item, stamp)
            case "message":
                return self._message(item, stamp)
            case "reasoning":
                text = text_of(item.content) or text_of(item.summary)
                return [Draft("assistant", "model", [Reasoning(text)], item.id)] if text else []
            case "web_search_call" | "image_generation_call":  # run by the provider
                name = item.type.removesuffix("_call")
                call = neutral_call(item.id or name, name, item.action or {}, self._tools)
                return _drafts([[call], ToolResult(call.id, "(The result is not recorded.)")])
            case "agent_message":  # from one agent to another
                return [Draft("user", "cli", [Text(text_of(item.content))], item.id)]
            case kind:
                return [] if kind in _BOOKKEEPING else None

    def observe(self, call_id: str | None, activity: Activity) -> list[Draft]:
        """What an event adds: a call made from a script, or the end of a command left running."""
        if call_id and call_id.startswith("exec-"):
            return _drafts(self._code_mode.observe(call_id, activity))
        if self._open.processes and activity.process_id:
            session, output = str(activity.process_id), activity.aggregated_output or ""
            return _drafts(self.processes.end(session, "", activity.exit_code, output))
        return []

    def pause(self) -> list[Draft]:
        """What must be said before a turn or a window ends."""
        return _drafts(self.processes.give_up())

    def _call(self, item: Payload, stamp: Stamp | None) -> list[Step]:
        call_id, name = item.call_id or item.id or "", item.name or "local_shell"
        if name == "exec" and isinstance(item.input, str):
            return self._code_mode.start(call_id, item.input)
        if item.namespace and item.namespace.startswith("mcp__"):
            name = f"{item.namespace.rstrip('_')}__{name.lstrip('_')}"
        given: Any = item.input or item.action or parse_arguments(item.arguments)
        call = neutral_call(call_id, name, given, self._tools)
        if name == "request_user_input" and not stamp:
            self._open.questions[call_id] = prompts.questions_of(call.arguments)
        elif name == "write_stdin" and isinstance(given, dict) and not stamp:
            self.processes.poll(call_id, given)
        elif name == "wait" and not stamp:
            self._open.waits[call_id] = str(call.arguments.get("cell_id"))
        return [[call]]

    def _output(self, item: Payload, stamp: Stamp | None) -> list[Draft]:
        call_id, output = item.call_id or "", item.output
        pieces = contents(str(output.get("content", "")) if isinstance(output, dict) else output)
        chunks = [piece.text for piece in pieces if piece.text is not None]
        if not call_id:  # how Codex gives the model a goal, or news from elsewhere
            return [Draft("user", "cli", [Text("\n".join(chunks))], item.id)]
        drafts = _drafts(self._results(call_id, chunks, stamp))
        if len(chunks) < len(pieces) and (results := [d for d in drafts if not d.extra]):
            results[-1].parts += filter(None, map(prompts.image_of, pieces))
        questions = self._open.questions.pop(call_id, None)
        if questions and (answers := prompts.answers_in("".join(chunks), questions)):
            drafts.append(Draft("user", "user", [Text(answers)], call_id, is_answer=True))
        return drafts

    def _results(self, call_id: str, chunks: list[str], stamp: Stamp | None) -> Sequence[Step]:
        if stamp:
            return [as_written(call_id, "\n".join(chunks), stamp)]
        if call_id in self._open.scripts:
            return self._code_mode.finish(call_id, chunks)
        cell = self._open.waits.pop(call_id, "")
        if (cell or len(chunks) > 1) and chunks and chunks[0].startswith("Script "):
            return self._code_mode.resume(call_id, cell, chunks)
        return self.processes.follow(unwrap(call_id, "\n".join(chunks)))

    def _message(self, item: Payload, stamp: Stamp | None) -> list[Draft]:
        text = text_of(item.content)
        if item.role == "assistant":
            origin: Origin = "relay" if stamp and is_tagged(text) else "model"
            return [Draft("assistant", origin, [Text(text)], item.id)] if text.strip() else []
        if not stamp and (ran := prompts.own_command(text)):
            return self._own_command(item.id, *ran)
        found = prompts.parts_by_origin(item, ours=stamp is not None)
        drafts = [Draft("user", origin, parts, item.id) for origin, parts in found.items()]
        if item.role == "developer" and self._open.processes:
            _, listed, rest = text.partition("<command_sessions>")
            drafts += _drafts(self.processes.keep_listed(rest.partition("</")[0]) if listed else [])
        return drafts

    def _own_command(self, item_id: str | None, command: str, output: str) -> list[Draft]:
        """A `!` command is the user's request and a call in one, so that its output travels."""
        call = neutral_call(item_id or "shell", "exec_command", {"cmd": command}, self._tools)
        request = Draft("user", "user", [Text(f"!{command}")], item_id)
        return [request, *_drafts([[call], unwrap(call.id, output)])]


def _drafts(steps: Sequence[Step]) -> list[Draft]:
    return list(map(_draft, steps))


def _draft(step: Step) -> Draft:
    if not isinstance(step, ToolResult):
        return Draft("assistant", "model", [*step], step[0].id)
    if step.job and not step.call_id:  # a command's end, which the model was not shown
        return Draft("tool", "cli", [step], f"{step.job.handle}:{step.job.state}", extra=True)
    return Draft("tool", "tool", [step], step.call_id)
