"""What the agent reads to learn its task: an issue, or a document that the prompt names."""

import re

from agent_relay.memory.ledger.shell import Effects
from agent_relay.memory.wording import without_line_numbers
from agent_relay.model.messages import ToolCall

_SHOWS_ISSUE = r"\b(?:(?:issue|ticket|task|work-item) (?:view|show)|bd show) [^\s;|&]+"
_ISSUE_TOOL = r"(?i)(?:get|read|view)_?(?:jira_?)?(?:issue|ticket)$|issue_read$"


def document_name(call: ToolCall, effects: Effects, prompt: str) -> str:
    """What to call the document that a call shows, or nothing if it shows none."""
    if len(effects.paths) == 1 and effects.reads and not effects.programs:
        name = effects.reads[0].replace("\\", "/").rpartition("/")[2]
        is_from_start = not call.arguments.get("offset")
        return name if name.endswith(".md") and name in prompt and is_from_start else ""
    if effects.command:
        shown = re.search(_SHOWS_ISSUE, effects.command[:200])
        return shown[0] if shown else ""
    return call.name if call.name.startswith("mcp") and re.search(_ISSUE_TOOL, call.name) else ""


def document_text(output: str) -> str:
    """An issue that comes as JSON has its line breaks escaped."""
    text = without_line_numbers(output)
    return text.replace("\\r", "").replace("\\n", "\n") if text.startswith(("{", "[")) else text
