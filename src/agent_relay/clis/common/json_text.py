"""Changing a JSON document's value while its layout and comments stay as they were.

`json5` would read such a file, but writes it back without either.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

Dialect = Literal["strict", "comments", "jsonc"]
"""What a file's owner accepts: plain JSON, comments too, or also trailing commas."""

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = r"//[^\r\n]*|/\*[\s\S]*?\*/"
_TRAILING_COMMA = r",(?=\s*[\]}])"
_SEPARATORS = r"[\s,:]*"


class _Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


class _Member(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


def loads(text: str, dialect: Dialect) -> Any:
    if dialect != "strict":
        text = _blank(text, _COMMENT)
    return json.loads(_blank(text, _TRAILING_COMMA) if dialect == "jsonc" else text)


def rewrite(text: str, value: Any) -> str:
    """`text`, with the least change that makes it mean `value`. New members go last."""
    while splices := _Document(text).next_change(value):
        for start, end, replacement in sorted(splices, reverse=True):
            text = text[:start] + replacement + text[end:]
    return text


def _blank(text: str, pattern: str) -> str:
    """Turn matches outside strings into spaces, so that positions and line numbers hold."""
    return re.sub(f"({_STRING})|{pattern}", lambda m: m[1] or re.sub(r"\S", " ", m[0]), text)


class _Document:
    def __init__(self, text: str) -> None:
        self._text = text
        self._bare = _blank(text, _COMMENT)
        self._plain = _blank(self._bare, _TRAILING_COMMA)
        self._decode = json.JSONDecoder().raw_decode
        self._newline = "\r\n" if "\r\n" in text else "\n"
        first_indent = re.search(r'(?m)^[ \t]+(?=")', text)
        self._step = first_indent[0] if first_indent else "  "

    def next_change(self, new: Any, start: int = 0) -> list[_Splice]:
        start = self._skip(start)
        old, end = self._decode(self._plain, start)
        if old == new:
            return []
        if type(old) is not type(new) or not isinstance(old, dict | list):
            return [_Splice(start, end, json.dumps(new, ensure_ascii=False))]
        members = list(self._members(start, end))
        for member in members:
            if not _stays(member.key, old, new):
                return self._remove(member, members, end)
        if isinstance(old, list):
            return self._append("", new[len(old)], members, start, end)
        for member in {member.key: member for member in members}.values():
            if old[member.key] != new[member.key]:
                return self.next_change(new[member.key], member.value_start)
        key = next(key for key in new if key not in old)
        return self._append(f"{json.dumps(key)}: ", new[key], members, start, end)

    def _members(self, start: int, end: int) -> Iterator[_Member]:
        position, index = self._skip(start + 1), 0
        while position < end - 1:
            key, value_start = index, position
            if self._plain[start] == "{":
                key, key_end = self._decode(self._plain, position)
                value_start = self._skip(key_end)
            _, value_end = self._decode(self._plain, value_start)
            yield _Member(key, position, value_start, value_end)
            position, index = self._skip(value_end), index + 1

    def _remove(self, member: _Member, members: list[_Member], end: int) -> list[_Splice]:
        comma = self._bare.find(",", member.end, self._skip(member.end))
        if comma < 0 and len(members) > 1:
            comma = self._bare.rfind(",", 0, member.start)
        start = self._before_space(member.start)
        if self._bare[start - 1] == " " and "\n" not in self._text[member.end : end]:
            start = member.start  # the line break that ends a comment has to stay
        return [_Splice(start, member.end), *([_Splice(comma, comma + 1)] if comma >= 0 else [])]

    def _append(
        self, label: str, value: Any, members: list[_Member], start: int, end: int
    ) -> list[_Splice]:
        position = self._before_space(end - 1)
        outer = self._indent_at(start)
        if members and "\n" not in self._text[start:end]:
            text = f" {label}{json.dumps(value, ensure_ascii=False)}"
        else:
            indent = self._indent_at(members[-1].start) if members else outer + self._step
            lines = f"\n{label}{json.dumps(value, ensure_ascii=False, indent=self._step)}"
            text = lines.replace("\n", self._newline + indent)
            text += "" if "\n" in self._text[position:end] else self._newline + outer
        if not members:
            return [_Splice(position, position, text)]
        last = members[-1].end
        if "," in self._bare[last:end]:
            return [_Splice(position, position, f"{text},")]
        return [_Splice(last, position, f",{self._text[last:position]}{text}")]

    def _skip(self, position: int) -> int:
        match = re.compile(_SEPARATORS).match(self._plain, position)
        return match.end() if match else position

    def _before_space(self, position: int) -> int:
        return len(self._text[:position].rstrip())

    def _indent_at(self, position: int) -> str:
        line = self._text[self._text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip())]


def _stays(key: Any, old: Any, new: Any) -> bool:
    return key in new if isinstance(old, dict) else key < len(new) and old[key] == new[key]
