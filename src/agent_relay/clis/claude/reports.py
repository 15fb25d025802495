"""What arrives unasked under the user's name: a job's end, or a message from another agent."""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from agent_relay.clis.claude.jobs import with_status
from agent_relay.clis.claude.prompts import between, field_of, unescaped
from agent_relay.clis.common.reports import Report, as_reports
from agent_relay.model.messages import Job, Message, Text, ToolResult

NOTIFICATIONS = ("<task-notification>", "<bash-notification>", "<agent-notification>")
_OPENINGS = (
    *NOTIFICATIONS,
    "<teammate-message",
    "<cross-session-message",
    "<agent-message",
    "<channel source=",
    "<ci-monitor-event>",
    "Another Claude session sent a message",
    "[SYSTEM NOTIFICATION",
)
_OPENING_TAG = (
    r"<((?:task|bash|agent)-notification|(?:teammate|cross-session|agent)-message|channel"
    r"|ci-monitor-event)( [^\n]{0,1000}?\")?>"
)
_SENDERS = ("teammate_id", "from-name", "from", "source")
_PINGS = ("idle_notification", "shutdown_approved", "teammate_terminated")


class _Signal(Struct, rename={"sender": "from"}):
    type: str = ""
    sender: str = ""


def reports_in(message: Message) -> list[Message]:
    """The reports in an injected message, or else the message."""
    texts = [part.text for part in message.parts if isinstance(part, Text)]
    found = [r for text in texts if text.lstrip().startswith(_OPENINGS) for r in _reports(text)]
    heard = [report for report in found if report[0] == "tool"]
    pings = dict.fromkeys(report for report in found if report[0] == "cli")
    return as_reports(message, [*heard, *pings])


def _reports(text: str) -> Iterator[Report]:
    position = 0
    while opening := re.compile(_OPENING_TAG).search(text, position):
        tag, end = opening[1], text.find(f"</{opening[1]}>", opening.end())
        position = end if end >= 0 else len(text)
        body = text[opening.end() : position].strip()
        if tag.endswith("notification"):
            yield from (("tool", result) for result in _notified(tag, body))
        else:
            attributes = dict(re.findall(r' ([\w-]+)="([^"]*)"', opening[2] or ""))
            sender = next((attributes[name] for name in _SENDERS if name in attributes), tag)
            yield from _told(sender, body)


def _notified(tag: str, body: str) -> Iterator[ToolResult]:
    """One notification may end several jobs, as when a thread is resumed without them."""
    head = re.split(r"<(?:result|event)>", body, maxsplit=1)[0]
    summary, output = unescaped(field_of("summary", head)), field_of("output-file", head)
    said = unescaped(between("result", body) or between("event", body))
    # The description before it is the model's, and may hold anything.
    code = re.search(r"\bexit (?:code )?(-?\d+)", summary.rpartition('"')[2])
    for handle in re.findall(r"<(?:task|shell|agent)-id>([^<]*)<", head) or [""]:
        if _is_command(tag, summary, handle):
            lines = [summary, said, output and f"Its output is in {output}"]
            job, text = Job("command", handle), "\n".join(filter(None, lines))
        else:
            job, text = Job("agent", handle), said or summary
        exit_code = code[1] if code and job.kind == "command" else ""
        yield with_status(ToolResult("", text or body), job, field_of("status", head), exit_code)


def _is_command(tag: str, summary: str, handle: str) -> bool:
    if tag != "task-notification" or summary.startswith("Agent "):
        return tag == "bash-notification"
    return summary.startswith(("Background command", "Monitor")) or handle.startswith("b")


def _told(sender: str, body: str) -> Iterator[Report]:
    """A ping is no part of the conversation, but it shows that a teammate is no longer at work."""
    try:
        signal = msgspec.json.decode(body, type=_Signal)
    except (msgspec.DecodeError, ValueError, RecursionError):
        signal = _Signal()
    if signal.type not in _PINGS:
        yield "tool", ToolResult("", body, job=Job("agent", sender))
    elif signal.sender:
        yield "cli", ToolResult("", "", job=Job("agent", signal.sender))
