"""Telling what the user typed from all else that Claude Code files under their name."""

import re

from agent_relay.clis.claude.records import Block, Source
from agent_relay.model.messages import TAG, Image, Origin, Part, Text, is_tagged

MAX_CONTEXTS = 100  # each costs a copy of the text

_CONTEXT_TAGS = (
    "system-reminder",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "local-command-caveat",
    "session-start-hook",
    "user-prompt-submit-hook",
    "post-tool-use-hook",
)
_CONTEXT_STARTS = tuple(f"<{tag}>" for tag in _CONTEXT_TAGS)
_CONTEXT_ENDS = tuple(f"</{tag}>" for tag in _CONTEXT_TAGS)
_NOTICES = (
    "<local-command-",
    "<task-notification>",
    "<bash-notification>",
    "<agent-notification>",
    "<ci-monitor-event>",
    "<teammate-message",
    "<cross-session-message",
    "<channel source=",
    "<tick>",
    "[Request interrupted by user",
    "Caveat: The messages below were generated",
    "Another Claude session sent a message",
    "Operation stopped by hook:",
    "Stop hook feedback:",
    "SubagentStop hook feedback:",
    "UserPromptSubmit operation blocked by hook:",
    "Unknown slash command:",
    "Unknown skill:",
)
_AFTER_TOOL_SEARCH = "Tool loaded."
_SETTING_COMMANDS = frozenset({
    "/add-dir", "/color", "/config", "/copy", "/effort", "/export", "/fast", "/mcp", "/model",
    "/output-style", "/permissions", "/plugin", "/rename", "/resume", "/theme",
})  # fmt: skip
_PASTE_FRAME = r'</?pasted_content id="\w+">\n?'
_PLAN_TRAILER = "\n\nIf you need specific details from before exiting plan mode"
_PLAN_FEEDBACK = "\n\nUser feedback on this plan:"
_SUMMARY_TRAILERS = (
    r"\n(If you need specific details from before compaction|(Please c|C)ontinue the conversation"
    r" from where (we|it) left off)"
)


def parts_by_origin(blocks: list[Block], author: Origin) -> dict[Origin, list[Part]]:
    """The content of a `user` record, with the author's own part of it first."""
    sorted_parts: dict[Origin, list[Part]] = {author: []}
    for block in blocks:
        if block.type != "text":
            sorted_parts[author].append(part_of(block))
            continue
        text, ours = without_context(block.text)
        origin, text = _classified(text, author)
        if text.strip():
            sorted_parts.setdefault(origin, []).append(Text(text))
        if ours:
            sorted_parts.setdefault("relay", []).extend(ours)
    return {origin: parts for origin, parts in sorted_parts.items() if parts}


def without_context(text: str) -> tuple[str, list[Part]]:
    """Text without the context that was put before or after it, and what is ours in that.

    A tag in the middle stays: it is part of a file that was read, or of a question about it.
    """
    contexts: list[str] = []
    while len(contexts) < MAX_CONTEXTS and text.lstrip().startswith(_CONTEXT_STARTS):
        tag, _, rest = text.lstrip()[1:].partition(">")
        context, closed, rest = rest.partition(f"</{tag}>")
        if not closed:
            break
        contexts.append(context)
        text = rest.lstrip("\n")
    while len(contexts) < MAX_CONTEXTS and text.rstrip().endswith(_CONTEXT_ENDS):
        rest, _, tag = text.rstrip().rpartition("</")
        rest, opened, context = rest.rpartition(f"\n<{tag}")
        if not opened:
            break
        contexts.append(context)
        text = rest.rstrip("\n")
    return text, [part for context in contexts for part in our_part(context)]


def our_part(hook_output: str) -> list[Part]:
    """What our hook said, without the words that Claude Code puts before it."""
    start = hook_output.find(f"[{TAG}] ")
    return [Text(hook_output[start:].rstrip())] if start >= 0 else []


def part_of(block: Block) -> Part:
    if block.type == "text":
        return Text(block.text)
    source = block.source
    if block.type == "image" and isinstance(source, Source) and source.data:
        return Image(source.media_type, source.data)
    return Text(block.tool_name or f"[{block.type}]")


def between(tag: str, text: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def shell_output(text: str) -> str:
    """That of a `!` command, which is escaped as XML is. `html.unescape` would change more."""
    output = "\n".join(filter(None, (between("bash-stdout", text), between("bash-stderr", text))))
    return output.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def bare_summary(text: str) -> str:
    """A compaction's summary, without the instructions around it."""
    if text.startswith("This session is being continued"):
        text, _ = without_context(text.partition("\n")[2])
    return re.split(_SUMMARY_TRAILERS, text, maxsplit=1)[0].strip()


def _classified(text: str, author: Origin) -> tuple[Origin, str]:
    start = text.lstrip()
    if is_tagged(start):
        return "relay", text
    if start.startswith(_NOTICES) or text == _AFTER_TOOL_SEARCH:
        return "cli", text
    if start.startswith(("<command-name>", "<command-message>")):
        name, arguments = between("command-name", text), between("command-args", text)
        # A command that is a prompt leads with its message; a built-in one leads with its name.
        asks = start.startswith("<command-message>") or (
            arguments and name not in _SETTING_COMMANDS
        )
        return author if asks else "cli", f"/{name.lstrip('/')} {arguments}".rstrip()
    if start.startswith("<user-memory-input>"):
        return author, between("user-memory-input", text)
    if start.startswith("Implement the following plan:"):
        plan, _, trailer = text.partition(_PLAN_TRAILER)
        return author, plan.rstrip() + "".join(trailer.partition(_PLAN_FEEDBACK)[1:])
    if "<pasted_content " in text:
        return author, re.sub(_PASTE_FRAME, "", text).strip("\n")
    return author, text
