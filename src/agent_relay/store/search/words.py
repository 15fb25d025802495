"""What is searched in a message, and how it is cut into words."""

import re
import unicodedata
from collections.abc import Iterator

from agent_relay.model.messages import TAG, Compaction, Message, Role, Text, ToolCall, ToolResult

MAX_CHARACTERS = 1_000_000

UNSPACED = "\u0e01-\u0e5b\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
UNSPACED += "\U00020000-\U000323af"
"""Thai, Japanese, Chinese and Korean. Each character is indexed, and a word is a phrase of them."""

_HUMP = r"[A-Z](?:(?<=[a-z0-9].)|(?<=[A-Z].)(?=[a-z]{2}))"


def searchable(message: Message) -> str:
    """What was said, called and returned. Nothing of ours, and no reasoning or image."""
    if message.origin == "relay":
        return ""
    texts: list[str] = []
    for part in message.parts:
        if isinstance(part, Text | ToolResult):
            texts.append(part.text)
        elif isinstance(part, Compaction):
            texts.append(part.summary)
        elif isinstance(part, ToolCall) and TAG not in part.name.replace("_", "-"):
            texts += _strings(part.arguments)
    return "\n".join(texts)


def role_of(message: Message) -> Role:
    return "system" if message.injected else message.role


def indexed(message: Message) -> str:
    """The text as the index takes it: followed by the parts of its camelCase names."""
    text = searchable(message)
    if len(text) > MAX_CHARACTERS:
        text = f"{text[: MAX_CHARACTERS // 2]}\n{text[-MAX_CHARACTERS // 2 :]}"
    text = spaced(text)
    names = dict.fromkeys(re.findall(r"\b[A-Za-z][a-z0-9]*[A-Z][A-Za-z0-9]*", text))
    return f"{text}\n{humps(' '.join(names))}" if names else text


def spaced(text: str) -> str:
    if text.isascii():
        return text
    return " ".join(re.split(f"([{UNSPACED}])", unicodedata.normalize("NFKC", text)))


def humps(text: str) -> str:
    """`parseHTTPHeader` as `parse HTTP Header`."""
    return re.sub(_HUMP, r" \g<0>", text)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
