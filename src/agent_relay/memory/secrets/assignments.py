"""Values that are given a secret's name, in the syntax of any language or file."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from msgspec import Struct

from agent_relay.memory.secrets.extent import Setting, Value, setting_at, values_at, whole_end
from agent_relay.memory.secrets.names import STEMS, Role, role_of
from agent_relay.memory.secrets.values import (
    JUDGED,
    Secret,
    is_chosen,
    is_code,
    is_literal,
    is_random,
    reads_as_words,
    word_set,
    words_of,
)

LONGEST_NAME = 64
_NAME_CHARACTERS = "".join(filter(str.isalnum, map(chr, range(128)))) + "_-."

_QUOTE = r"""\\{0,7}["']"""
_CLOSE = rf"(?:{_QUOTE})?"
_LINE_BREAK = r"(?:\r?\n|\\+n)[ \t]{0,9}(?:\d+(?:→|\t|\\+t))?[ \t]{0,40}"
_GAP = rf"[ \t]{{0,9}}(?:{_LINE_BREAK})?"
# What joins a name to its value. The first that fits counts.
_JOINTS = {
    # auth=("user", "value")
    "pair": rf"(?: ?= ?[(\[]|\(){_QUOTE}[\w.@-]{{1,64}}{_QUOTE}, ?(?={_QUOTE})",
    # NAME=value
    "tight": r"""(?<=[A-Z])=|=(?!>[ "'])""",
    # <name>value</name>, and a property list's <key>name</key><string>value</string>
    "element": rf"{_CLOSE}>(?:<!\[CDATA\[)?|</(?:key|name)>{_GAP}<(?:string|value)>",
    # name="NAME" value="value", and the same as fields in YAML, JSON or HCL
    "field": rf"{_CLOSE}(?:,|:? \{{)?{_GAP}"
    rf"(?:\W{{0,2}}(?:[tT]ype|sensitive)\b[^\n,]{{1,30}}+,?{_GAP}){{0,2}}"
    rf"{_CLOSE}(?:(?:android:)?[vV]alue|ParameterValue|default){_CLOSE} {{0,9}}[:=] ?"
    rf"|{_CLOSE}(?: --type \w+)? --value[ =]",
    # YAML's block scalar, anchor and list, and the first of an array
    "nested": rf": [|>]-?{_LINE_BREAK}|: &[a-z_]+ (?=[^\s#=])"
    rf"|(?<=[sS])(?::{_LINE_BREAK}- |{_CLOSE} ?[:=] ?\[(?={_QUOTE}))",
    # JSON in HTML, and a query or JSON in an address
    "entity": r"&quot;: ?&quot;",
    "percent": r"%3[dD]|%22%3[aA]%22",
    # name = value, "name": value, name: str = value, ["name"] => value, **Name:** value,
    # and a string that a formatter has moved to the next line
    "spaced": rf"(?:{_QUOTE}|`|\*\*|\[\d{{0,4}})?\]?"
    r"(?:(?:: ?&?[\w\[\]]{2,12}| string)(?= = )| \d(?=: ))?"
    r"""[ \t]{0,40}(?:[:?]=(?=[ \t"'])|=>|=(?!=)|:(?!:)(?:\*\* )?|：|<- )[ \t]{0,40}"""
    rf"""(?:{_LINE_BREAK}(?={_QUOTE}[^\s"']{{1,200}}+["'][,;]?(?:\s|\\+n|$)))?""",
    # define("NAME", "value"), setName("value"), env.NAME || "value"
    "argument": rf"(?:{_QUOTE}, {{0,20}}|\(|(?:{_QUOTE}[\])])? (?:\|\||\?\?|or) )(?={_QUOTE})",
    # --name value, the name is value, | name | value |
    "loose": rf"(?:{_QUOTE}|`)?[ \t]{{1,40}}(?:(?:is:?|(?:set )?to|[|│])[ \t]{{1,40}})?",
}
# What ends a value that has no quotes of its own, but is enclosed.
_CLOSINGS = {"element": r"</[\w:.-]+>|\]\]>", "entity": "&quot;", "percent": r"%2[26]|[\s&\"']|\Z"}
# Where nothing but a blank joins them, these before the name show that its value follows.
_SETTERS = r"(?:\b(?:ENV|setx|setenv|machine \S+|login \S+|config(?:ure)?(?: set)?)| -g?x)\s+$"
# So do these, where they and one word are all of a line.
_DIRECTIVES = word_set("password requirepass masterauth rootpw bindpw auth_pass")
_BLANK_MARGIN = r'(?:^|": ?")(?:[ \t→\d]|\\t)*$'
_NO_VALUE = r"""--?[a-z][a-z-]*|[A-Z_]+|[a-z]+[.,]|is|to|set|[|│]|[:?]?=>?|:|=["'].*"""

# As in `{password:!0,range:!0}`.
_MINIFIED = r"[^,]{1,5},[a-zA-Z]+[:)]|\w\}"
_KEY = r"""[\w+/=.:~|!@#$%^&*-]+[,;)}\]"'`…]*"""
# A prefixed id, a digest, a UUID, a ULID and a public key.
_ID = r"[a-z]{2,8}_[A-Za-z0-9]+|sha\d+[:-].*|.*[\da-f]{4}-[\da-f]{12}.*|[\dA-Z]{26}|ssh-.*"


class Assignment(Struct):
    name: str
    form: str
    setting: Setting
    value: Value


def find(text: str, lower: str) -> Iterator[Secret]:
    for stem in _stems():
        done = 0
        while found := stem.search(lower, done):
            start, done = _start_of_name(text, found.start()), found.end()
            role = role_of(text[start:done])
            if role == "maybe key":  # unless the word before it tells, as in `API key`
                role = role_of(_with_word_before(text, start, done)) or role
            if role and (secret := _assigned(text, start, done, role)):
                yield secret
                done = secret[1]


def _start_of_name(text: str, at: int) -> int:
    before = text[max(0, at - LONGEST_NAME) : at]
    start = at - len(before) + len(before.rstrip(_NAME_CHARACTERS))
    follows_escape = start and text.startswith(("\\n", "\\t"), start - 1)
    return start + 1 if follows_escape else start


def _with_word_before(text: str, start: int, end: int) -> str:
    before = text[max(0, start - 16) : start]
    word = before[:-1].rpartition(" ")[2].rpartition("\\n")[2] if before.endswith(" ") else ""
    return f"{word.lower()} {text[start:end].lower()}" if word else text[start:end]


@cache
def _stems() -> list[re.Pattern[str]]:
    """Most names stand in a sentence or end an expression, and are passed over at once."""
    rest = r"[a-z0-9_.-]{0,40}+(?![);/]| (?!is|to|or|set)[a-z]{1,5} )"
    return [re.compile(stem + rest) for stem in STEMS]


@cache
def _joints() -> re.Pattern[str]:
    joints = "|".join(f"(?P<{name}>{pattern})" for name, pattern in _JOINTS.items())
    return re.compile(rf"(?>{joints})(?=\S{{4}}|[\"'])")


def _assigned(text: str, start: int, end: int, role: Role) -> Secret | None:
    joint = _joints().match(text, end)
    if not joint or text.endswith("[masked ", 0, start):
        return None
    name, form, at = text[start:end], joint.lastgroup or "", joint.end()
    if role in ("key", "maybe key") and form != "pair" and not _may_be_key(text, at, name):
        return None
    if _is_no_assignment(text[max(0, start - 16) : start], name, form, joint[0]):
        return None
    if form == "pair":
        role, form = "password", "argument"
    if form != "tight" and (blank := _setting_blank(text, start, end)):
        form, at = "tight", end + blank
    setting = setting_at(text, start, quoted=text[end] in "\"'\\")
    for value in values_at(text, at, setting, _CLOSINGS.get(form, "")):
        if _JUDGES[role](Assignment(name, form, setting, value)):
            kind = "password" if role == "password" else "key"
            return value.start, whole_end(text, at, setting, value), kind
    return None


def _is_no_assignment(before: str, name: str, form: str, joint: str) -> bool:
    before, lower = before.rstrip("\\\"'"), name.lower().rpartition(".")[2]
    if form == "pair":
        return not lower.endswith(("auth", "credential", "credentials"))
    if joint == "(":  # a function that takes the secret, or any other
        return not lower.startswith(("set", "with", "password"))
    if form == "argument" and "," in joint:  # two arguments, or two items of a list
        return not (before.endswith("(") or name.startswith("-"))
    if form == "field":
        return before.endswith("type=")
    return joint == ":" and before.endswith(":")  # as in an ARN


def _may_be_key(text: str, at: int, name: str) -> bool:
    """A quick look that spares most mentions of a key the reading of their line."""
    word = re.compile(r"\S{10}[\w+/.:-]{0,60}").match(text, at)
    return word is not None and (name.isupper() or not reads_as_words(word[0]))


def _setting_blank(text: str, start: int, end: int) -> int:
    """The width of the blank that gives a value, as in `--password x` and `ENV DB_PASSWORD x`."""
    name, rest = text[start:end], text[end : end + JUDGED].partition("\n")[0]
    after, blank = rest.split(), len(rest) - len(rest.lstrip(" \t"))
    if not (blank and after) or re.fullmatch(_NO_VALUE, after[0]):
        return 0
    if name.startswith("-"):
        return 0 if "stdin" in name or name.startswith(("--no-", "--ask-")) else blank
    before = text[max(0, start - JUDGED) : start].rpartition("\n")[2].rpartition("\\n")[2]
    is_alone = len(re.split(r'\\n|"[,}]', rest)[0].split()) == 1 and re.search(
        _BLANK_MARGIN, before
    )
    return blank if (name in _DIRECTIVES and is_alone) or re.search(_SETTERS, before) else 0


def _is_password(found: Assignment) -> bool:
    """The surer the place is to hold a password, the less the value needs to look like one."""
    name, form, value, text = found.name, found.form, found.value, found.value.text
    is_whole_line = found.setting.starts_line and value.ends_line
    if name.lower() in ("pass", "pwd", "pw") and form != "tight":  # also a test's result, a folder
        is_field = value.quoted or found.setting.starts_line
        return is_field and form != "loose" and name != "PASS" and is_chosen(text)
    if form == "spaced" and not (value.quoted or is_whole_line) and re.match(_MINIFIED, text):
        return False
    if form in ("loose", "argument"):
        return is_chosen(text) or (value.quoted and form != "loose" and _is_noise(text))
    if value.quoted:
        return is_literal(text) and not _is_label(text)
    if form == "tight":
        return is_literal(text) and not is_code(text, surely=name.isupper())
    if is_whole_line or (value.ends_line and text.isdigit()):
        return len(text) >= 6 and is_literal(text) and not is_code(text) and not _is_label(text)
    return is_chosen(text)


def _is_secret(found: Assignment) -> bool:
    """Words after `secret` are mostly the name of one, unless they are a variable's value."""
    text = found.value.text
    if found.form == "loose":
        return is_random(text, 16)
    is_name = reads_as_words(text) and not {"secret", "key"}.isdisjoint(words_of(text))
    if found.name.isupper() and not is_name:
        return _is_password(found)
    return _is_password(found) and (is_chosen(text) or (found.value.quoted and _is_noise(text)))


def _is_key(found: Assignment) -> bool:
    name, text = found.name, found.value.text
    is_variable = name.isupper()
    is_no_code = found.value.quoted or (is_variable and found.form == "tight")
    may_be_pattern = name.endswith("PAT")
    if (may_be_pattern or not is_no_code) and not re.fullmatch(_KEY, text):
        return False
    if found.form in ("loose", "argument"):
        return is_random(text, 16)
    return is_random(text) or (is_variable and len(text) >= 10 and is_chosen(text))


def _is_key_and_no_id(found: Assignment) -> bool:
    text = found.value.text
    if found.form == "loose" or not re.fullmatch(r"[\w%+/.:=-]+", text) or re.fullmatch(_ID, text):
        return False
    is_told = found.name.lower() not in ("key", "keys", "tokens") or found.setting.separator == "&"
    if re.fullmatch(r"[\da-fA-F]+", text):
        return is_told and len(text) >= 32
    is_mixed = all(re.search(letters, text) for letters in ("[a-z]", "[A-Z]"))
    return is_mixed and is_random(text, 20)


_JUDGES: dict[Role, Callable[[Assignment], bool]] = {
    "password": _is_password,
    "secret": _is_secret,
    "key": _is_key,
    "maybe key": _is_key_and_no_id,
}


def _is_noise(text: str) -> bool:
    return len(text) >= 8 and text.isascii() and is_literal(text) and not reads_as_words(text, 0.5)


def _is_label(text: str) -> bool:
    """What a form or a translation calls the field, as in `"password": "Kennwort"`."""
    if not text.rstrip("…").isascii():
        return not re.search(r"\d", text)
    return bool(re.fullmatch(r"[A-Z][a-z]+(?: \w+)*[.:!?]?", text)) and reads_as_words(text)
