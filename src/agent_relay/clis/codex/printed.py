"""What a script has printed of its commands' exit codes and session ids.

It may print a command's whole outcome as JSON, a field under a label of its own, or neither.
"""

import re

from msgspec import Struct

from agent_relay.model.messages import Job, ToolResult

_FIELD = r"(?:\$\{|[\"'] ?\+ ?)[\w$.\[\]]{1,40}\.(exit_code|session_id)\b"
_LABEL = r"(?:\\n|[`\"'}])([^`\"'}\\\n]{1,30})\Z"
_OUTCOME = r'\{\s*"chunk_id":[^{}]{0,120}?"(exit_code|session_id)": ?(-?\d{1,10})'
_PICKED = r'[{,]\s*"(exit_code|session_id)": ?(-?\d{1,10})'
_EDGE = 200


class Labels(Struct, omit_defaults=True):
    """How a script's source shows that it prints them."""

    fields: dict[str, str] = {}
    """The field that follows each label, as `exit_code` follows `EXIT=`."""
    picks: bool = False
    """It puts them into JSON of its own."""


def labels_in(source: str) -> Labels:
    labels = Labels()
    if "exit_code" in source or ".session_id" in source:
        labels.picks = bool(re.search(r"\b(exit_code|session_id)\"? ?: ?[\w.\[\]]+\.\1", source))
        for field in list(re.finditer(_FIELD, source))[:8]:
            if label := re.search(_LABEL, source[max(0, field.start() - 32) : field.start()]):
                labels.fields[label[1]] = field[1]
    return labels


def states_of(ids: list[str], chunks: list[str], labels: Labels) -> dict[str, ToolResult]:
    """A result without text for each call, if what was printed leaves no doubt whose it is."""
    found = [pair for chunk in chunks for pair in _fields_in(chunk, labels)]
    if len(found) == len(ids):
        return {i: _state(i, *pair) for i, pair in zip(ids, found, strict=True)}
    if not found and "session_id" in labels.fields.values():  # it would have printed one
        return {i: ToolResult(i, "", job=Job("command")) for i in ids}
    return {}


def _fields_in(chunk: str, labels: Labels) -> list[tuple[str, str]]:
    if chunk.startswith("Warning: truncated output"):  # all that was printed, in one chunk
        found = re.findall(_OUTCOME, chunk)
    elif labels.picks and chunk.startswith(("{", "[")):
        found = re.findall(_PICKED, chunk)
    elif chunk.startswith("["):
        found = re.findall(_OUTCOME, chunk)
    else:
        found = [outcome.groups() for outcome in [re.match(_OUTCOME, chunk)] if outcome]
    if found or not labels.fields:
        return found
    # Only a first or last line counts: a command's own output may hold the same words.
    first, last = chunk[:_EDGE].partition("\n")[0], chunk[-_EDGE:].rstrip().rpartition("\n")[2]
    lines = [first, last] if "\n" in chunk.strip() else [last]
    return [
        (name, number)
        for line in lines
        for label, name in labels.fields.items()
        for number in re.findall(rf"{re.escape(label)}(-?\d{{1,10}})\b", line)
    ]


def _state(call_id: str, name: str, number: str) -> ToolResult:
    if name == "session_id":
        return ToolResult(call_id, "", job=Job("command", number, "running"))
    return ToolResult(call_id, "", bool(int(number)), int(number))
