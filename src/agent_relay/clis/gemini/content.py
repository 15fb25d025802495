"""What one record says, with Gemini CLI's own wrappers taken off and each text's author told."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from agent_relay.clis.common.questions import answer_to, question_in
from agent_relay.clis.gemini import jobs
from agent_relay.clis.gemini.records import (
    SET_UP,
    Content,
    FunctionCall,
    Record,
    pieces,
    texts,
    unescaped,
)
from agent_relay.model.messages import (
    Image,
    Origin,
    Part,
    Text,
    ToolCall,
    ToolResult,
    is_tagged,
    tagged,
)

SHELL = "run_shell_command"

# Gemini CLI escapes `<` in a hook's text, so this cannot run past the closing tag.
_HOOK_CONTEXT = r"<hook_context>([^<]*)</hook_context>"
_REFUSAL = "Tool execution blocked: "
_ATTACHMENTS = "--- Content from referenced files ---"
_SET_UP = (
    SET_UP,
    "This is the Gemini CLI. We are setting up the context",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
)
_NOTICES = (
    "I ran the following shell command:\n```",
    jobs.UPDATE,
    "User has manually exited Plan Mode.",
    "System: Potential loop detected.",
    "System: Please continue.",
    "[System: You ",
    "### [System Note: ",
)
_FOOTER_SIZE = 400
_SHELL_FOOTER = (
    r"(?:\nError: \(none\))?(?:\nExit Code: (-?\d+|\(none\)))?(?:\nSignal: (.*))?"
    r"(?:\nBackground PIDs: .*)?(?:\nProcess Group PGID: .*)?\Z"
)


class Said(NamedTuple):
    origin: Origin
    parts: list[Part]
    aside: bool = False


def images(content: Content) -> list[Part]:
    blobs = (piece.inline_data for piece in pieces(content))
    return [Image(b.mime_type, b.data) for b in blobs if b and b.mime_type.startswith("image/")]


def prompt_of(record: Record) -> Iterator[Said]:
    """A `user` record: what was typed, and then what rides on it."""
    typed, riders = _sorted_texts(texts(record.content))
    shown, _ = _sorted_texts(texts(record.display_content))
    if typed == ["Please continue."] and shown not in ([], typed):
        typed, riders = [], [*riders, _injected(typed[0])]  # it shows the request being continued
    elif typed and shown and shown != typed:
        if shown[0].startswith("/"):
            riders.insert(0, _injected("\n".join(typed)))
        typed = shown
    is_result = any(piece.function_response for piece in pieces(record.content))
    if not is_result and (parts := [*map(Text, typed), *images(record.content)]):
        yield Said("user", parts)
    yield from riders


def result_of(call: FunctionCall, content: Content, failed: bool) -> Iterator[Said]:
    """A call's result, and then the hook text and the user's words that it held."""
    responses = [p.function_response for p in pieces(content) if p.function_response]
    own = next((r for r in responses if r.id == call.id), next(iter(responses), None))
    body = own.response if own else "\n".join(texts(content))
    failed = failed or (isinstance(body, dict) and "error" in body)
    text, ours = _split_context(_response_text(body))
    result = tool_result(call, text, failed)
    yield Said("tool", [result, *images(content), *images([*own.parts] if own else None)])
    if ours:
        yield _injected(ours)
    if words := _users_words(call, result.text):
        yield Said("user", [Text(words)], aside=True)
    elif call.name == "list_background_processes":
        yield from (Said("cli", [end]) for end in jobs.listed_ends(result.text))
    elif call.name != "ask_user":
        question = question_in(ToolCall(call.id, call.name, call.args or {}))
        if answer := answer_to(question, result):
            yield Said("user", [answer], aside=True)


def tool_result(call: FunctionCall, text: str, failed: bool) -> ToolResult:
    if wrapped := re.fullmatch(
        r"(?s)<untrusted_context[^>]*>\n(.*)\n</untrusted_context>\s*", text
    ):
        text = wrapped[1]
    if call.name == SHELL:
        return jobs.unfinished_command(call, _command_result(call, text, failed))
    if call.name == "exit_plan_mode":
        return ToolResult(call.id, text, failed or not text.startswith("Plan approved"))
    return jobs.subagent_report(ToolResult(call.id, text, failed))


def _command_result(call: FunctionCall, text: str, failed: bool) -> ToolResult:
    start = re.match(r"(?s)(?:Command: .*?\nDirectory: [^\n]*\n)?Output: ", text)
    end = start and re.compile(_SHELL_FOOTER).search(
        text, max(start.end(), len(text) - _FOOTER_SIZE)
    )
    if not start or not end:
        return ToolResult(call.id, text, failed)
    output = text[start.end() : end.start()]
    killed = end[1] == "(none)" or end[2] not in (None, "0", "(none)")
    code = None if killed else int(end[1] or 0)
    return ToolResult(call.id, "" if output == "(empty)" else output, failed or code != 0, code)


def _sorted_texts(found: list[str]) -> tuple[list[str], list[Said]]:
    typed, riders = [], []
    for index, text in enumerate(found):
        if context := re.match(_HOOK_CONTEXT + r"\s*", text):
            riders.append(_injected(context[1]))
            text = text[context.end() :]
        text, marker, attached = text.partition(f"\n{_ATTACHMENTS}")
        if hint := re.match(r"(?s)User steering update:\n<user_input>\n(.*)\n</user_input>", text):
            riders.append(Said("user", [Text(hint[1])], aside=True))
        elif text.startswith(_NOTICES) or is_tagged(text):
            riders.append(_injected(text))
        elif text.strip() and not text.startswith(_SET_UP):
            typed.append(unescaped(text))
        if marker:
            rest = found[index + 1 :]
            contexts = [text for text in rest if re.fullmatch(_HOOK_CONTEXT, text)]
            files = "".join([_ATTACHMENTS, attached, *(t for t in rest if t not in contexts)])
            return typed, [*riders, Said("cli", [Text(files)]), *_sorted_texts(contexts)[1]]
    return typed, riders


def _injected(text: str) -> Said:
    """Gemini CLI joins the texts of several hooks, so ours need not come first."""
    return Said("relay" if tagged("") in text else "cli", [Text(text)])


def _response_text(body: Any) -> str:
    if isinstance(body, dict):
        body = body.get("output") or body.get("error") or body.get("output", body)
    return body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)


def _split_context(text: str) -> tuple[str, str]:
    if text.startswith(_REFUSAL) and is_tagged(reason := text.removeprefix(_REFUSAL)):
        return "Tool execution blocked.", reason
    context = re.search(rf"\n\n{_HOOK_CONTEXT}\Z", text)
    return (text[: context.start()], context[1]) if context else (text, "")


def _users_words(call: FunctionCall, text: str) -> str:
    if call.name == "exit_plan_mode":
        feedback = re.match(r"(?s)Plan rejected\. User feedback: (.*?)(\n\nThe plan is |\Z)", text)
        return feedback[1] if feedback else ""
    if call.name == "ask_user":
        with suppress(ValueError, LookupError, TypeError, AttributeError):  # dismissed, or failed
            questions, answers = (call.args or {})["questions"], json.loads(text)["answers"]
            return "\n".join(f"{questions[int(n)]['question']} {a}" for n, a in answers.items())
    return ""
