"""Masking what is surely a secret, on the way out. The store keeps the original."""

import re

from agent_relay.memory.shrink import map_text
from agent_relay.model.messages import Message

# A literal that any match contains, the kind of secret, and its pattern.
_RULES = (
    ("sk-ant-", "Anthropic key", r"sk-ant-[\w-]{32,}"),
    ("gh", "GitHub token", r"gh[pousr]_[A-Za-z0-9]{36,}"),
    ("AKIA", "AWS key id", r"AKIA[A-Z2-7]{16}"),
)


def mask(text: str) -> str:
    for literal, kind, pattern in _RULES:
        if literal in text:
            text = re.sub(pattern, f"[masked secret: {kind}]", text)
    return text


def mask_message(message: Message) -> Message:
    return map_text(message, mask)


def has_placeholder(text: str) -> bool:
    return "[masked secret: " in text
