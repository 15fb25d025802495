"""A rollout's records as messages.

Response items are what the model saw, so they make the conversation. Events repeat them for the
screen, and are read only for what they add: turns, usage, rollbacks and what a script really did.
"""

import re
from typing import Any, TypeGuard

import msgspec
from msgspec import Struct, field

from agent_relay import clock
from agent_relay.clis.codex import prompts
from agent_relay.clis.codex.calls import as_written, neutral_call, parse_arguments, unwrap
from agent_relay.clis.codex.code_mode import CodeMode, Script, Step
from agent_relay.clis.codex.meter import Meter
from agent_relay.clis.codex.records import Activity, Content, Payload, Record, Tokens, contents
from agent_relay.clis.jsonl import HistoryNeededError
from agent_relay.clis.tools import ToolNames
from agent_relay.model.ids import digest
from agent_relay.model.messages import (
    Compaction,
    Message,
    Origin,
    Part,
    Reasoning,
    Role,
    Text,
    ToolResult,
    is_tagged,
)
from agent_relay.model.threads import Batch, Header

_BOOKKEEPING = frozenset(
    """world_state inter_agent_communication_metadata additional_tools configuration_update
    compaction compaction_summary compaction_trigger context_compaction ghost_snapshot
    tool_search_call tool_search_output""".split()
)
_RANDOM = re.compile(r"[A-Za-z0-9-]{20}")
_SUMMARY_PREAMBLE = r"Another language model started to solve this problem.*\n"


class State(Struct, omit_defaults=True):
    header: Header = field(default_factory=Header)
    provider: str = ""
    model: str = ""
    ordinal: int | None = None
    """That of the last line; None in the legacy format."""
    root: str = ""
    """The id of the thread in which the file's history began. A fork's copies share it."""
    chain: str = ""
    """The last key or turn id, from which an item without an id of its own gets its key."""
    inherited_below: int = 0
    inheriting: bool = False
    """A subagent's file starts with a copy of its parent's history."""
    prompts_in_turn: int | None = None
    """None between turns, and in versions that do not mark them."""
    reply_tail: str = ""
    scripts: dict[str, Script] = {}
    questions: dict[str, dict[str, str]] = {}
    meter: Meter = field(default_factory=Meter)

    @classmethod
    def of(cls, saved: bytes) -> "State":
        return msgspec.json.decode(saved, type=cls) if saved else cls()


class RolloutReader:
    def __init__(self, saved: bytes, tools: ToolNames) -> None:
        self.decoder = msgspec.json.Decoder(Record)
        self._state, self._tools = State.of(saved), tools
        self._code_mode = CodeMode(self._state.scripts, tools)
        self._from_start = not saved
        self._turns: list[list[str]] = [[]]
        self._rewound: list[str] = []
        self._record = Record()
        self._start_batch()

    def add(self, record: Record) -> None:
        state, item = self._state, record.payload or record
        self._record = record
        if record.ordinal is not None:
            state.ordinal = record.ordinal
        if record.type == "session_meta" or (record.id and not record.type):
            self._add_meta(item)
        elif (state.inheriting or state.inherited_below) and self._is_inherited(item):
            return
        elif record.type == "event_msg":
            self._add_event(item)
        elif record.type == "token_usage_record":
            self._add_usage(item.usage)
        elif record.type == "turn_context":
            state.model = item.model or state.model
        elif record.type == "compacted":
            self._add_compaction(str(item.message or ""))
        elif record.type not in _BOOKKEEPING and not record.record_type:
            self._add_item(item)

    def flush(self) -> Batch:
        batch, state = self._batch, self._state
        batch.header, batch.limit = msgspec.structs.replace(state.header), state.meter.limit
        batch.cursor = msgspec.json.encode(state)
        self._start_batch()
        return batch

    def _start_batch(self) -> None:
        self._batch = Batch(header=Header(), cursor=b"")
        self._reply: Message | None = None

    def _add_meta(self, meta: Payload) -> None:
        state = self._state
        if not state.chain:
            state.root = meta.forked_from_id or meta.id or ""
        if not state.header.native_id:
            state.header, state.provider = header_of(meta), meta.model_provider or ""
            state.inherited_below = meta.subagent_history_start_ordinal or 0
        elif meta.id != state.header.native_id and state.header.subagent_of:
            state.inheriting = not state.chain and not state.inherited_below

    def _is_inherited(self, item: Payload) -> bool:
        state = self._state
        # Ids sort by time, so the subagent's first turn is the first that is younger than it.
        if item.turn_id and item.turn_id[:13] >= state.header.native_id[:13]:
            state.inheriting = False
        if str(item.output).startswith("You are the newly spawned agent."):
            state.inheriting = False
            return True
        return state.inheriting or (state.ordinal or 0) < state.inherited_below

    def _add_event(self, event: Payload) -> None:
        state = self._state
        match event.type:
            case "token_count":
                if event.info:
                    self._add_usage(event.info.last_token_usage)
                    state.header.context_window = event.info.model_context_window or 0
                if event.rate_limits:
                    state.meter.note_windows(event.rate_limits)
            case "item_completed" if event.item and state.scripts:
                self._add_activity(event.item, event.item.id or "")
            case "patch_apply_end" | "exec_command_end" if state.scripts:
                self._add_activity(event, event.call_id or "")
            case "task_started" | "turn_started":
                state.prompts_in_turn, state.meter.limit = 0, None
                state.chain = event.turn_id if _is_unique(event.turn_id) else state.chain
                state.scripts.clear()
                state.questions.clear()
            case "task_complete" | "turn_complete" | "turn_aborted":
                state.prompts_in_turn = None
                if (error := event.error) and not isinstance(error, str):
                    state.meter.note_failure(error.codex_error_info, error.message or "", self._now)
            case "error":
                state.meter.note_failure(event.codex_error_info, str(event.message), self._now)
            case "thread_rolled_back":
                self._roll_back(event.num_turns)
            case "thread_name_updated":
                state.header.title = event.thread_name or ""

    def _add_item(self, item: Payload) -> None:
        self._state.reply_tail = ""
        match item.type:
            case "message" if item.role == "assistant":
                self._add_reply(item)
            case "message":
                self._add_prompt(item)
            case "reasoning":
                if text := _text_of(item.content) or _text_of(item.summary):
                    self._emit("assistant", "model", [Reasoning(text)], item.id, text)
            case "function_call":
                self._add_call(item, item.name or "", parse_arguments(item.arguments))
            case "custom_tool_call" if item.name == "exec":
                self._add_steps(self._code_mode.start(item.call_id or "", str(item.input)))
            case "custom_tool_call":
                self._add_call(item, item.name or "", item.input)
            case "local_shell_call":
                self._add_call(item, "local_shell", item.action)
            case "function_call_output" | "custom_tool_call_output":
                self._add_output(item)
            case "web_search_call" | "image_generation_call":
                self._add_hosted_call(item)
            case "agent_message":
                text = _text_of(item.content)
                origin: Origin = "model" if self._state.header.subagent_of else "cli"
                self._emit("user", origin, [Text(text)], item.id, text)
            case kind if kind not in _BOOKKEEPING:
                self._batch.skipped += 1

    def _add_reply(self, item: Payload) -> None:
        if (text := _text_of(item.content)).strip():
            origin: Origin = "relay" if self._record.agent_relay and is_tagged(text) else "model"
            self._emit("assistant", origin, [Text(text)], item.id, text)
            self._state.reply_tail = text.rstrip()[-80:]

    def _add_prompt(self, item: Payload) -> None:
        state, text = self._state, _text_of(item.content)
        if not state.header.workdir and (folder := re.search(r"<cwd>(.+)</cwd>", text)):
            state.header.workdir = folder[1]
        found = prompts.parts_by_origin(item, ours=bool(self._record.agent_relay))
        if "user" in found:
            self._turns.append([])
            state.meter.early = None
        for origin, parts in found.items():
            # A subagent's prompts are another model's words.
            author = "model" if origin == "user" and state.header.subagent_of else origin
            message = self._emit("user", author, parts, item.id, text)
            if origin == "user" and state.prompts_in_turn is not None:
                message.aside = state.prompts_in_turn > 0
                state.prompts_in_turn += 1

    def _add_call(self, item: Payload, name: str, given: Any) -> None:
        if item.namespace and item.namespace.startswith("mcp__"):
            name = f"{item.namespace.rstrip('_')}__{name.lstrip('_')}"
        call = neutral_call(item.call_id or item.id or "", name, given, self._tools)
        if name == "request_user_input" and not self._record.agent_relay:
            self._state.questions[call.id] = prompts.questions_of(call.arguments)
        self._add_steps([[call]])

    def _add_hosted_call(self, item: Payload) -> None:
        """A tool that ran at the provider, which keeps what it gave."""
        call_id = item.id or f"hosted_{digest(self._state.chain)}"
        name = item.type.removesuffix("_call")
        call = neutral_call(call_id, name, item.action or {}, self._tools)
        self._add_steps([[call], ToolResult(call_id, "(The result is not recorded.)")])

    def _add_output(self, item: Payload) -> None:
        call_id, output = item.call_id or "", item.output
        pieces = contents(str(output.get("content", "")) if isinstance(output, dict) else output)
        chunks = [piece.text for piece in pieces if piece.text is not None]
        if call_id in self._state.scripts:
            steps = self._code_mode.finish(call_id, chunks)
        elif stamp := self._record.agent_relay:
            steps = [as_written(call_id, "\n".join(chunks), stamp)]
        else:
            steps = [unwrap(call_id, "\n".join(chunks))]
        self._add_steps(steps)
        if steps:
            self._batch.messages[-1].parts += filter(None, map(prompts.image_of, pieces))
        if questions := self._state.questions.pop(call_id, None):
            if answers := prompts.answers_in("".join(chunks), questions):
                self._emit("user", "user", [Text(answers)], call_id, answers).aside = True

    def _add_activity(self, activity: Activity, call_id: str) -> None:
        ended = activity.command is not None or activity.changes is not None
        if ended and not call_id.startswith("call_"):  # that would be a direct call's own event
            self._add_steps(self._code_mode.observe(activity, call_id))

    def _add_steps(self, steps: list[Step]) -> None:
        for step in steps:
            if isinstance(step, ToolResult):
                self._emit("tool", "tool", [step], step.call_id, step.text)
            else:
                self._emit("assistant", "model", [*step], step[0].id, step)

    def _add_usage(self, tokens: Tokens | None) -> None:
        if (usage := self._state.meter.report(tokens)) and self._reply:
            self._reply.usage = usage

    def _add_compaction(self, message: str) -> None:
        state, messages = self._state, self._batch.messages
        # Codex first records a readable summary as if it were a reply.
        if state.reply_tail and message.rstrip().endswith(state.reply_tail):
            if messages:
                messages.pop()
            else:
                self._rewind(self._turns[-1][-1:])
        state.reply_tail, state.meter.early, state.meter.owed = "", None, False
        summary = re.sub(_SUMMARY_PREAMBLE, "", message, count=1)
        self._emit("system", "cli", [Compaction(summary)], None, message)

    def _roll_back(self, count: int) -> None:
        first = max(1, len(self._turns) - count)
        self._rewind([key for turn in self._turns[first:] for key in turn])
        del self._turns[first:]

    def _rewind(self, keys: list[str]) -> None:
        if not self._from_start:
            raise HistoryNeededError
        self._batch.rewound = self._rewound = [*self._rewound, *keys]

    def _emit(
        self, role: Role, origin: Origin, parts: list[Part], native_id: str | None, content: object
    ) -> Message:
        """Times cannot make a key, since a fork's copies get new ones."""
        state, stamp = self._state, self._record.agent_relay
        identity = native_id if _is_unique(native_id) else f"{state.chain}:{content}"
        state.chain = key = digest(f"{state.root}:{role}:{origin}:{identity}")
        message = Message(
            key=key, role=role, origin=origin, parts=parts, cli="codex", created_at=self._now
        )
        if stamp:
            message.echo_of = stamp.echo_of
        elif role == "assistant":
            message.model, message.usage = state.model, state.meter.reply()
            self._reply = message
        self._batch.messages.append(message)
        self._turns[-1] += message.echo_of or [key]
        return message

    @property
    def _now(self) -> int:
        stamp = self._record.timestamp
        return clock.from_iso(stamp) if isinstance(stamp, str) else 0


def header_of(meta: Payload) -> Header:
    parent = ""
    match meta.source:
        case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
            pass
        case {"subagent": _}:  # a review or another errand, which may not say whose it is
            parent = meta.parent_thread_id or meta.forked_from_id or "unknown"
    return Header(meta.id or "", meta.cwd or "", version=meta.cli_version or "", subagent_of=parent)


def _is_unique(native_id: str | None) -> TypeGuard[str]:
    """Some providers number their ids, and some tools blank them out of a transcript."""
    return bool(native_id and _RANDOM.search(native_id))


def _text_of(content: list[Content] | str | None) -> str:
    return "\n\n".join(piece.text for piece in contents(content) if piece.text)
