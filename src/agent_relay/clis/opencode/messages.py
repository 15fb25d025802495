"""One of OpenCode's messages as ours. There, a call and its result share a part."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from agent_relay.clis.common.preambles import unwrapped
from agent_relay.clis.common.questions import answer_to, question_in
from agent_relay.clis.common.reports import as_reports
from agent_relay.clis.opencode.records import CLI, Info, Part, Tokens, ToolState, stamp_of
from agent_relay.clis.tools import ToolNames
from agent_relay.model import messages as neutral
from agent_relay.model.ids import digest
from agent_relay.model.messages import (
    Image,
    Job,
    Message,
    Origin,
    Reasoning,
    Role,
    Text,
    ToolCall,
    ToolResult,
    Usage,
    is_tagged,
)

CONTENT = {"text", "reasoning", "file", "tool", "subtask", "compaction"}
BOOKKEEPING = {"step-start", "step-finish", "patch", "snapshot", "agent", "retry"}

_REJECTED = "The user rejected permission to use this specific tool call"
_FEEDBACK = f"{_REJECTED} with the following feedback: "
_WRAPPERS = {
    "read": r"(?s)(?:<path>.*?</type>\n)?<(content|entries|file)>\n?(?P<body>.*)\n</\1>",
    "task": r"(?s).*?<(task_result|task_error)>\n?(?P<body>.*?)\n?</\1>",
}
_TASK = r'<task id="([^"]*)" state="(\w+)">'
_CUT_SHORT = r"(?m)^(User aborted the command|\w+ tool terminated command after exceeding timeout)"
_ABORTED = ("Tool execution aborted", "Task cancelled")
_FOOTER_SIZE = 500
_QUOTED_ARGUMENT = r'(?s)"(?=.* )((?:[^"]|(?<=\\)")*)"\n?'


class Entry:
    def __init__(self, info: Info, parts: list[Part]) -> None:
        self.info = info
        self.parts = [part for part in parts if part.type in CONTENT]
        stamps = (stamp_of(part.metadata).echo_of for part in self.parts)
        self.echo_of = next((keys for keys in stamps if keys is not None), None)
        # A fork gives its copies new ids, but keeps their times and content.
        opening = "".join(part.call_id or part.text or part.url for part in self.parts[:1])
        self.key = f"{CLI}:{digest(f'{info.time.created}:{info.role}:{self.echo_of}:{opening}')}"

    @property
    def text(self) -> str:
        return "\n\n".join(p.text for p in self.parts if p.type == "text" and p.text.strip())

    def message(
        self, suffix: str, role: Role, origin: Origin, parts: list[neutral.Part], **fields: Any
    ) -> Message:
        return Message(
            key=self.key + suffix,
            role=role,
            origin=origin,
            parts=parts,
            cli=CLI,
            created_at=self.info.time.created,
            **fields,
        )

    def messages(self, tools: ToolNames) -> list[Message]:
        found = self._prompt() if self.info.role == "user" else self._step(tools)
        return [message for message in found if message.parts]

    def _prompt(self) -> Iterator[Message]:
        written = self.echo_of is not None
        by_origin: dict[Origin, list[neutral.Part]] = {"user": [], "cli": [], "relay": []}
        for part in self.parts:
            origin: Origin = "cli" if part.synthetic else "user"
            if is_tagged(part.text):
                origin = "relay"
            by_origin[origin] += _prompt_parts(part, written)
        by_origin["user"] += self._attachments()
        echo_of = self.echo_of
        for origin, parts in by_origin.items():
            if parts:
                suffix = "" if origin == "user" else f":{origin}"
                message = self.message(suffix, "user", origin, parts, echo_of=echo_of)
                yield from _with_reports(message) if origin == "cli" else unwrapped(message)
                echo_of = [] if written else None

    def _attachments(self) -> list[neutral.Part]:
        """The names of the files that the prompt does not name itself."""
        typed = "\n".join(part.text for part in self.parts if not part.synthetic)
        files = (p for p in self.parts if p.type == "file" and not (p.synthetic or _image(p)))
        names = [file.filename for file in files if file.filename and file.filename not in typed]
        return [Text(f"Attached: {', '.join(names)}", quoted=True)] if names else []

    def _step(self, tools: ToolNames) -> Iterator[Message]:
        said: list[neutral.Part] = []
        outcomes: list[Message] = []
        for number, part in enumerate(self.parts):
            if part.type == "tool":
                arguments = part.state.input if isinstance(part.state.input, dict) else {}
                said.append(tools.neutral(part.call_id, part.tool, arguments))
                outcomes += self._outcome(f":{number}", part)
            elif part.text.strip():
                said.append(Reasoning(part.text) if part.type == "reasoning" else Text(part.text))
        yield self.message(
            "",
            "assistant",
            "relay" if self.echo_of == [] else "model",
            said,
            model=self.info.model_id,
            usage=_usage(self.info.tokens or Tokens()),
            echo_of=self.echo_of,
        )
        yield from sorted(outcomes, key=lambda message: message.role != "tool")

    def _outcome(self, suffix: str, part: Part) -> Iterator[Message]:
        state = part.state
        if state.status not in ("completed", "error"):
            return
        stamp = stamp_of(state.metadata)
        written = stamp.echo_of is not None
        text, ours = state.error or state.output, stamp.context
        if not written:
            text = _unwrapped(part.tool, text.removesuffix(f"\n\n{ours}") if ours else text)
            if is_tagged(text):  # a refusal, or an answer from the archive
                text, ours = "", text
        result = result_of(part.call_id, text, state.metadata, failed=state.status == "error")
        if part.tool == "task" and not written:
            handle = (state.metadata or {}).get("sessionId")
            result = _of_task(result, state.output, handle if isinstance(handle, str) else "")
        images = [image for file in state.attachments or () for image in _image(file)]
        origin: Origin = "relay" if stamp.echo_of == [] else "tool"
        yield self.message(suffix, "tool", origin, [result, *images], echo_of=stamp.echo_of)
        if ours:
            yield self.message(f"{suffix}:relay", "system", "relay", [Text(ours)])
        if not written and (words := _users_words(state)):
            yield self.message(f"{suffix}:user", "user", "user", [Text(words)], aside=True)
        elif not written and isinstance(state.input, dict):
            question = question_in(ToolCall(part.call_id, part.tool, state.input))
            if answer := answer_to(question, result):
                yield self.message(f"{suffix}:user", "user", "user", [answer], aside=True)


def result_of(
    call_id: str, text: str, metadata: dict[str, Any] | None, *, failed: bool = False
) -> ToolResult:
    """A command that fails still counts as completed, with its exit code on the side."""
    code = (metadata or {}).get("exit")
    exit_code = code if type(code) is int else None
    if "exit" in (metadata or {}) and not code and re.search(_CUT_SHORT, text[-_FOOTER_SIZE:]):
        return ToolResult(call_id, text, failed, job=Job("command", state="stopped"))
    return ToolResult(call_id, text, failed or bool(exit_code), exit_code)


def _of_task(result: ToolResult, output: str, handle: str = "") -> ToolResult:
    """A subagent's start in the background, or its report."""
    tag = re.match(_TASK, output)
    handle, state = (tag[1], tag[2]) if tag else (handle, "")
    if result.failed and not handle:  # it never began
        return result
    if result.failed and result.text in _ABORTED:
        return replace(result, job=Job("agent", handle, "stopped"))
    job = Job("agent", handle, "running" if state == "running" else "ended")
    return replace(result, failed=result.failed or state == "error", job=job)


def _with_reports(injected: Message) -> list[Message]:
    """A subagent in the background reports in a prompt of its own."""
    texts = [part.text for part in injected.parts if isinstance(part, Text)]
    if len(texts) < len(injected.parts) or not all(re.match(_TASK, text) for text in texts):
        return [injected]
    reports = (_of_task(ToolResult("", _unwrapped("task", text)), text) for text in texts)
    return as_reports(injected, [("tool", report) for report in reports])


def _prompt_parts(part: Part, written: bool) -> list[neutral.Part]:
    if part.type == "subtask":
        return [Text(f"/{part.command}" if part.command else part.prompt)]
    if part.ignored or not part.text.strip():
        return _image(part)
    return [Text(part.text if written else _as_typed(part.text))]


def _as_typed(text: str) -> str:
    """`opencode run` quotes an argument with spaces. Older ones join piped input with a break."""
    quoted = re.fullmatch(_QUOTED_ARGUMENT, text)
    return quoted[1].replace('\\"', '"') if quoted else text.removeprefix("\n")


def _image(part: Part) -> list[neutral.Part]:
    """An attached text file needs none of this: its content follows as a part of its own."""
    start = re.match(r"data:(image/[^;,]+);base64,", part.url)
    return [Image(start[1], part.url[start.end() :])] if start else []


def _unwrapped(tool: str, output: str) -> str:
    wrapped = re.match(_WRAPPERS[tool], output) if tool in _WRAPPERS else None
    return wrapped["body"] if wrapped else output


def _users_words(state: ToolState) -> str:
    if state.error.removeprefix("Error: ").startswith(_FEEDBACK):
        return state.error.partition(_FEEDBACK)[2]
    match state.input, state.metadata:
        case {"questions": [*questions]}, {"answers": [*answers]}:
            return "\n".join(map(_answer, questions, answers)).strip()
    return ""


def _answer(question: object, answer: object) -> str:
    match question, answer:
        case {"question": str(asked)}, [_, *_] as chosen:
            return f"{asked} → {', '.join(map(str, chosen))}"
    return ""


def _usage(tokens: Tokens) -> Usage | None:
    prompt = tokens.input + sum(tokens.cache.values())
    return Usage(prompt, tokens.output + tokens.reasoning) if prompt else None
