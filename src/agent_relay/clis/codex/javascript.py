"""Finding the tool calls in a code-mode script, without running it."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from agent_relay.model.text import well_formed

_TOKEN = re.compile(
    r"""(?sx) \s*+ (?: //[^\n]* | /\*.*?(?:\*/|\Z) | \Z | (
        "[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"
      | '[^'\\\n]*+(?:\\.[^'\\\n]*+)*+'
      | (?:String\.raw)?`[^`\\]*+(?:\\.[^`\\]*+)*+`
      | -?\d+(?:\.\d+)? | [\w$]+ | \.join\( | => | && | \|\| | \S
    ))"""
)
_ESCAPE = r"(?s)\\(?:u\{([\da-fA-F]{1,5})\}|u([\da-fA-F]{4})|x([\da-fA-F]{2})|(.))"
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_BRANCHES = frozenset(
    ["if", "for", "while", "do", "switch", "function", "catch", "=>", "?", "&&", "||"]
)
_NO_LITERAL = (LookupError, TypeError, ValueError)
_CONSTANTS = {"true": True, "false": False, "null": None}


def plain_calls(script: str) -> list[tuple[str, Any]]:
    """Each tool's name and argument; nothing if a loop, a condition or a result decides any."""
    try:
        return _Parser(script).calls()
    except (*_NO_LITERAL, RecursionError):
        return []


class _Parser:
    def __init__(self, script: str) -> None:
        self._tokens: list[str] = list(filter(None, _TOKEN.findall(script)))[::-1]
        self._constants: dict[str, Any] = dict(_CONSTANTS)

    def calls(self) -> list[tuple[str, Any]]:
        calls: list[tuple[str, Any]] = []
        branched, expected = False, self._tokens.count("tools")
        while len(calls) < expected:
            token = self._tokens.pop()
            branched = branched or token in _BRANCHES
            if token == "const" and self._tokens[-2] == "=" and self._tokens[-3] != "await":
                self._define()
            elif token == "tools":
                if branched:
                    return []
                calls.append(self._call())
        return calls

    def _define(self) -> None:
        name, _ = self._tokens.pop(), self._tokens.pop()
        rest = self._tokens.copy()
        with suppress(*_NO_LITERAL):
            value = self._value()
            if self._tokens[-1] == ";" or self._tokens[-1].isidentifier():
                self._constants[name] = value
                return
        self._tokens = rest

    def _call(self) -> tuple[str, Any]:
        self._expect(".")
        name = self._tokens.pop()
        self._expect("(")
        arguments = self._list(")")
        return name, arguments[0] if arguments else {}

    def _value(self) -> Any:
        value = self._atom()
        if self._tokens[-1] in (",", "}", ")"):
            return value
        if self._take(".join("):
            value = str.join(self._list(")")[0], value)
        return value + self._value() if self._take("+") else value

    def _atom(self) -> Any:
        token = self._tokens.pop()
        if token[0] in "\"'":
            return _unescaped(token[1:-1])
        if token == "{":
            return self._object()
        if token == "[":
            return self._list("]")
        if token[-1] == "`":
            text = self._filled(token.removeprefix("String.raw"))
            return _unescaped(text) if token[0] == "`" else text
        if token[0] in "-0123456789":
            return float(token) if "." in token else int(token)
        return self._constants[token]

    def _object(self) -> dict[str, Any]:
        fields = {}
        while not self._take("}"):
            name = self._tokens.pop().strip("\"'")
            fields[name] = self._value() if self._take(":") else self._constants[name]
            self._end_item("}")
        return fields

    def _list(self, closer: str) -> list[Any]:
        items = []
        while not self._take(closer):
            items.append(self._value())
            self._end_item(closer)
        return items

    def _filled(self, template: str) -> str:
        def fill(match: re.Match[str]) -> str:
            return match[0] if match[1] is None else str(self._constants[match[1]])

        return re.sub(r"(?s)\\.|\$\{([^}]*)\}?", fill, template[1:-1])

    def _end_item(self, closer: str) -> None:
        if self._tokens[-1] != closer:
            self._expect(",")

    def _expect(self, token: str) -> None:
        if self._tokens.pop() != token:
            raise LookupError(token)

    def _take(self, token: str) -> bool:
        return self._tokens[-1] == token and bool(self._tokens.pop())


def _unescaped(body: str) -> str:
    try:  # most strings are also JSON, which decodes many times faster
        return msgspec.json.decode(f'"{body}"', type=str)
    except msgspec.DecodeError:
        return well_formed(re.sub(_ESCAPE, _character, body))


def _character(escape: re.Match[str]) -> str:
    if digits := escape[1] or escape[2] or escape[3]:
        return chr(int(digits, 16))
    return _ESCAPED.get(escape[4], escape[4])
