"""Sentences, terms and excerpts of English, Chinese and Japanese text."""

import re
from functools import lru_cache

from agent_relay.memory.secrets import mask
from agent_relay.model.text import printable

_SENTENCE = r"(?:[^.!?…。！？\n]++|[.!?…](?!\s)|\.(?<=e\.g\.|i\.e\.))*+.?"
_NAME = r"[A-Za-z_][A-Za-z0-9_./-]*[A-Za-z0-9]"
_COMMON = (
    "the and for you your are was were this that these those with from have has had not but can may"
    " will would should must don let now then them they its our all any into please just also again"
    " more never always use make need what when how why there here about without once time"
)
_COMMON_WORDS = frozenset(_COMMON.split())
_LONGEST_SECRET = 400
_OPEN_QUOTE = r"""[\s=:(](?:"[^"\n]*|'[^'\n]*)$"""
"""Within quotes, a secret may have spaces."""


def sentences(text: str) -> list[str]:
    """The prose alone: fenced code and quoted lines are someone else's words."""
    prose = "\n".join(text.split("```")[::2])
    lines = "\n".join(line for line in prose.splitlines() if not line.lstrip().startswith(">"))
    return split_sentences(lines)


def split_sentences(text: str) -> list[str]:
    return [sentence for part in re.findall(_SENTENCE, text) if (sentence := part.strip())]


def is_question(text: str) -> bool:
    return text.endswith(("?", "？"))


def without_line_numbers(shown: str) -> str:
    """A file's text, from what a read tool shows of it."""
    return re.sub(r"\n *\d+(?:\t|→|: |\| )", "\n", f"\n{shown}")[1:]


def whole_sentences(text: str, width: int) -> str:
    """The start of a text, up to the end of a sentence or a line if it has one."""
    if len(text) <= width:
        return text
    start = cut(text, width)
    end = max(start.rfind("\n"), *(start.rfind(stop) + 1 for stop in (". ", "? ", "! ", "。")))
    return start[:end] if end > width // 2 else start


def terms(text: str) -> set[str]:
    """What a text is about: stems of words, numbers, and pairs of Chinese or Japanese letters."""
    words = set(re.findall(r"[a-z]{3,}|\d+", text.lower())) - _COMMON_WORDS
    stems = set(map(_stem, words))
    if text.isascii():
        return stems
    return stems.union(re.findall(r"(?=([^\x00-\x7f\W]{2}))", text))


@lru_cache(maxsize=4096)
def _stem(word: str) -> str:
    for ending in ("ing", "ed", "es", "e", "s"):
        if word.endswith(ending, 3):
            return word.removesuffix(ending)
    return word


def names(text: str) -> list[str]:
    """File names and identifiers, as opposed to words: `a/b.py`, `max_size`, `getUser`, `JOB-7`."""
    quoted = re.findall(r"`([^`\s]{4,80})`", text)
    shaped = r"[_/]|\.[a-z]{2}|\w\w\.[a-z]|[a-z][A-Z]|[A-Z]-?\d"
    found = [n for n in re.findall(_NAME, text) if 4 <= len(n) <= 200 and re.search(shaped, n)]
    return list(dict.fromkeys([*found, *quoted]))


def holds(text: str, part: str) -> bool:
    """Whether the part stands in the text, and not only inside a longer word or number."""
    at = text.find(part) if part else -1
    while at >= 0:
        end = at + len(part)
        joints = text[max(0, at - 1) : at + 1], text[end - 1 : end + 1]
        if not any(map(_is_within_word, joints)):
            return True
        at = text.find(part, at + 1)
    return False


def _is_within_word(pair: str) -> bool:
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


def cut(text: str, width: int) -> str:
    """The start of a text. Half a secret could not be recognised, so one at the cut is masked."""
    if len(text) <= width:
        return text
    start = text[: width - 1]
    space = start.rfind(" ", width - 12)
    if space < 0 or "PRIVATE KEY" in start or re.search(_OPEN_QUOTE, start[:space][-200:]):
        start = mask(text[: width + _LONGEST_SECRET])[: width - 1]
        space = start.rfind(" ", width - 12)
    return (start[:space] if space > 0 else start).rstrip() + "…"


def last_part(text: str, width: int) -> str:
    """The end of a text, masked if that may cut a secret."""
    if len(text) <= width:
        return text
    return mask(text if "PRIVATE KEY" in text else text[-width - _LONGEST_SECRET :])[-width:]


def excerpt(text: str, width: int) -> str:
    """One line, so that quoted text cannot pass for a line of ours."""
    line = " ".join(text[: width * 4 + _LONGEST_SECRET].split())
    return cut(line if line.isprintable() else printable(line), width)


def around(text: str, name: str, width: int) -> str:
    """The line on which a name first stands, from shortly before the name."""
    at = max(0, text.find(name))
    line = mask(text[text.rfind("\n", 0, at) + 1 : at + width + _LONGEST_SECRET].partition("\n")[0])
    start = max(0, line.find(name) - width // 2)
    return ("…" if start else "") + excerpt(line[start:], width)
