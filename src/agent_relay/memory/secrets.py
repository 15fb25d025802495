"""Masking what is surely a secret, on the way out. The store keeps the original.

A secret is known by its vendor's format, or by a name beside it together with its own randomness.
A pattern is compiled and run only on text that holds its literal, and none of them backtracks far.
"""

import re
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from agent_relay.memory.fitting.shrink import map_text
from agent_relay.model.messages import Message, ToolCall

_PLACEHOLDER = "[masked secret: "

# The kind, the literal that starts it, and what follows.
_FORMATS = (
    ("Anthropic key", "sk-ant-", r"[\w-]{32,}"),
    ("OpenRouter key", "sk-or-v1-", r"[0-9a-f]{64}"),
    ("API key", "sk-", r"(?:(?:proj|svcacct|admin|None)-[\w-]{32,}|[A-Za-z0-9]{32,})"),
    ("GitHub token", "ghp_", r"[A-Za-z0-9]{36,}"),
    ("GitHub token", "gho_", r"[A-Za-z0-9]{36,}"),
    ("GitHub token", "ghu_", r"[A-Za-z0-9]{36,}"),
    ("GitHub token", "ghs_", r"[A-Za-z0-9]{36,}"),
    ("GitHub token", "ghr_", r"[A-Za-z0-9]{36,}"),
    ("GitHub token", "github_pat_", r"\w{60,}"),
    ("GitLab token", "glpat-", r"[\w.-]{19,}[\w-]"),
    ("AWS key id", "AKIA", r"[A-Z0-9]{16}\b"),
    ("AWS key id", "ASIA", r"[A-Z0-9]{16}\b"),
    ("Google key", "AIza", r"[\w-]{35}"),
    ("Google token", "ya29.", r"[\w.-]{40,}"),
    ("Google client secret", "GOCSPX-", r"[\w-]{28}"),
    ("Slack token", "xox", r"[abeprs]-\d[\w-]{20,}"),
    ("Slack token", "xapp-", r"\d-[\w-]{20,}"),
    ("Slack webhook", "hooks.slack.com/services/", r"T\w{8,}/B\w{8,}/\w{24}"),
    ("Stripe key", "sk_", r"(?:live|test)_[A-Za-z0-9]{24,}"),
    ("Stripe key", "rk_", r"(?:live|test)_[A-Za-z0-9]{24,}"),
    ("webhook secret", "whsec_", r"[A-Za-z0-9+/]{32,}"),
    ("npm token", "npm_", r"[A-Za-z0-9]{36}\b"),
    ("PyPI token", "pypi-Ag", r"[\w-]{50,}"),
    ("Hugging Face token", "hf_", r"[A-Za-z0-9]{34}\b"),
    ("Groq key", "gsk_", r"[A-Za-z0-9]{48,}"),
    ("xAI key", "xai-", r"[A-Za-z0-9]{70,}"),
    ("SendGrid key", "SG.", r"[\w-]{22}\.[\w-]{43}"),
    ("DigitalOcean token", "dop_v1_", r"[0-9a-f]{64}"),
    ("Docker token", "dckr_pat_", r"[\w-]{27,}"),
    ("age key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{58}"),
    ("JSON web token", "eyJ", r"[\w-]{10,2000}+\.eyJ[\w-]{10,}+\.[\w-]{20,}"),
)
# The body may be cut short, numbered by the tool that read it, or escaped inside JSON.
_PRIVATE_KEY = (
    r"(?<=-----)BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
    r"((?:(?:[^A-Za-z/]|\\[nr]|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]*){0,99}+"
    r"[A-Za-z0-9+/=]{16,}+)++(?:(?:\s|\\n)[A-Za-z0-9+/=]{1,15}(?=(?:\s|\\n)+-----END|\Z))?)"
)
_URL_PASSWORD = r"://[^\s/:@\"']{0,64}:([^\s/@\"'$<{*%][^\s/@\"']{5,128})@"
_AUTHORIZATION = r"\b(?:[Bb]earer|Basic) ([\w.~+/=-]{20,})"
_KEY_NAMES = "(?:api|access|secret|account|private)[_-]?key(?:_base)?|secret|token"
_PASSWORD_NAMES = ("password", "passwd")
_NAME_ENDINGS = ("key", "key_base", "secret", "token", *_PASSWORD_NAMES)
_IDENTIFIER = r"(?:(?:[A-Z]?[a-z]{3,}+|[A-Z]{3,}+|[vV])\d{0,2}+[_/-]*+|[_/-])++"
_SHORTEST = 16
_SHORTEST_KEY = 20
_LEAD = 44
_WORD_SHAPE = bytes(b"w"[0] if chr(c).isalnum() or c in b"_-+/" else 0 for c in range(256))


def mask(text: str) -> str:
    if len(text) < _SHORTEST:
        return text
    if suspects := _long_words(text):
        text = _mask_keys(text, suspects)
    if "PRIVATE KEY" in text:
        text = _hide("private key", _PRIVATE_KEY, text)
    if "@" in text and "://" in text:
        text = _hide("password", _URL_PASSWORD, text, _is_chosen)
    if "assw" in text or "ASSW" in text:
        text = _hide("password", _named("|".join(_PASSWORD_NAMES), 8), text, _is_random)
    return text


def mask_message(message: Message) -> Message:
    return mask_named(map_text(message, mask), mask)


def mask_named(message: Message, mask: Callable[[str], str]) -> Message:
    """In a call's arguments, a name may be a secret, or tell that the value beside it is one.

    So this comes before the values are taken out as text, where `mask` could no longer tell.
    """
    if not message.calls:
        return message
    parts = [
        replace(p, arguments=_mask_named(p.arguments, "", mask)) if isinstance(p, ToolCall) else p
        for p in message.parts
    ]
    return replace(message, parts=parts)


def surroundings(text: str, start: int, end: int) -> str:
    """A stretch of the text, widened until it cuts no secret. Only a private key spans lines."""
    if "PRIVATE KEY" in text:
        return text
    stop = text.find("\n", end)
    return text[text.rfind("\n", 0, max(0, start)) + 1 : len(text) if stop < 0 else stop]


def has_placeholder(text: str) -> bool:
    return _PLACEHOLDER in text


def _mask_named(value: Any, name: str, mask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {mask(key): _mask_named(item, key, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [_mask_named(item, name, mask) for item in value]
    if isinstance(value, str) and name.lower().endswith(_NAME_ENDINGS):
        return mask(f"{name[-_SHORTEST:].replace('=', '')}={value}").partition("=")[2]
    return value


def _long_words(text: str) -> str:
    """Each word long enough to be a key, after what leads up to it: a small part of most texts."""
    shape = text.encode("ascii", "replace").translate(_WORD_SHAPE)
    words = re.finditer(b"w" * _SHORTEST_KEY + b"w*", shape)
    return "\n".join(text[max(0, word.start() - _LEAD) : word.end()] for word in words)


def _mask_keys(text: str, suspects: str) -> str:
    for kind, literal, rest in _FORMATS:
        if literal in suspects:
            text = _hide(kind, f"({re.escape(literal)}{_after_boundary(literal)}{rest})", text)
    lower = suspects.lower()
    if "bearer " in lower or "basic " in lower:
        text = _hide("authorization header", _AUTHORIZATION, text, _is_random)
    if "key" in lower or "secret" in lower or "token" in lower:
        pattern = _named(_KEY_NAMES, _SHORTEST_KEY)
        if re.search(pattern, suspects, re.ASCII):
            text = _hide("key", pattern, text, _is_random)
    return text


def _named(names: str, least: int) -> str:
    """A value assigned to one of the names, in a shell, in JSON, in YAML or in code."""
    quote, gap = r"""\\?["']?""", r"[ \t]{0,12}"
    value = rf"[\w+/~!@#%^*-]{{{least},}}+=*+(?![(.\[]\S)"
    return rf"(?i:{names}){quote}{gap}[=:]{gap}{quote}({value})"


def _after_boundary(literal: str) -> str:
    """Not inside a word, though maybe after an escaped line break or a colour code.

    It follows the literal, because a pattern that starts with one is searched many times faster.
    """
    start = re.escape(literal)
    return rf"(?:(?<![A-Za-z0-9]{start})|(?<=\\[nrt]{start})|(?<=\dm{start}))"


def _hide(kind: str, pattern: str, text: str, is_secret: Callable[[str], bool] = bool) -> str:
    """Replace the pattern's first group."""

    def hidden(match: re.Match[str]) -> str:
        if not is_secret(match[1]):
            return match[0]
        before, after = text[match.start() : match.start(1)], text[match.end(1) : match.end()]
        return f"{before}{_PLACEHOLDER}{kind}]{after}"

    return re.sub(pattern, hidden, text, flags=re.ASCII)


def _is_random(value: str) -> bool:
    """Letters and digits that do not read like a name in code."""
    mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    return bool(mixed) and not re.fullmatch(_IDENTIFIER, value)


def _is_chosen(password: str) -> bool:
    """Not a stand-in from a manual, such as `password` or `postgres`."""
    return not re.fullmatch(r"[a-z_.-]+|[A-Z_]+", password)
