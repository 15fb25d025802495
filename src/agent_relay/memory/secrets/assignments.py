"""Values that are given a secret's name, in the syntax of any language or file."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from msgspec import Struct

from agent_relay.memory.secrets.extent import Setting, Value, setting_at, values_at, whole_end
from agent_relay.memory.secrets.joints import is_no_assignment, joint_at, setting_blank
from agent_relay.memory.secrets.names import STEMS, Role, role_of
from agent_relay.memory.secrets.values import (
    Secret,
    is_chosen,
    is_code,
    is_literal,
    is_random,
    is_recited,
    is_surely_chosen,
    is_typed,
    reads_as_words,
    words_of,
)

LONGEST_NAME = 64
_NAME_CHARACTERS = "".join(filter(str.isalnum, map(chr, range(128)))) + "_-."

# As in `{password:!0,range:!0}`.
_MINIFIED = r"[^,]{1,5},[a-zA-Z]+[:)]|\w\}"
_KEY = r"""[\w+/=.:~|!@#$%^&*-]+[,;)}\]"'`…]*"""
# A prefixed id, a digest, a UUID, a ULID and a public key.
_ID = r"[a-z]{2,8}_[A-Za-z0-9]+|(?i:sha)\d+[:-].*|[\dA-Z]{26}|ssh-.*"
_UUID = r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"
# Words and a digest, as a cache makes its keys.
_LABELLED_DIGEST = r"[A-Za-z]{4,}[-:/][\w.:/-]*[\da-f]{16}"
# Earlier in its line, these say that a mere `key` is one to look something up by.
_LOOKUP = r"(?i)cach|duplicate|primary|public|foreign|host key|idempot|bucket|gpg|rsa key|<[a-z]+ "
_USER = r"[a-z][\w.@-]{1,40}[:/](?!/)"
_LABEL = (
    r"[A-Z][a-z]+(?:(?: \w+)+[.:!?]?|[.:?])|[A-Z][a-z]*(?:ss?word|wort|woord|ord|ed|ing|ble)"
    r"|Senha|Parola|Heslo|Haslo|Salasana|Clave|Weak|Strong|Show|Hide"
)
_GPG_ID = r"(?:0x)?(?:[\dA-F]{16}|[\dA-F]{40})\W*"


class Assignment(Struct):
    name: str
    form: str
    setting: Setting
    value: Value
    before: str


def find(text: str, lower: str) -> Iterator[Secret]:
    for stem in _stems():
        done = 0
        while found := stem.search(lower, done):
            start, done = _start_of_name(text, found.start()), found.end()
            role = role_of(text[start:done])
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
    no_joint = r'[);/]|, [a-z]|": ?\d{1,3}[,}\n]| (?!is|are|to|o[rnf]|set|was|for|will)[a-z]{1,4} '
    rest = rf"[a-z0-9_.-]{{0,40}}+(?!{no_joint})"
    return [re.compile(stem + rest) for stem in STEMS]


def _assigned(text: str, start: int, end: int, role: Role) -> Secret | None:
    joint = joint_at(text, end)
    if not joint or text.endswith("[masked ", 0, start):
        return None
    name, form, at = text[start:end], joint.form, joint.end
    if form != "pair" and not _may_be_secret(text, at, name, role):
        return None
    if role == "maybe key":  # unless the word before it tells, as in `API key`
        role = role_of(_with_word_before(text, start, end)) or role
    before = text[max(0, start - 80) : start].rpartition("\n")[2].rpartition("\\n")[2]
    if is_no_assignment(before, name, joint):
        return None
    if form == "pair":
        role, form = "password", "argument"
    if form in ("spaced", "loose") and (blank := setting_blank(text, start, end)):
        form, at = "tight", end + blank
    setting = setting_at(text, start, quoted=text[end] in "\"'\\")
    for value in values_at(text, at, setting, joint.closing):
        if _JUDGES[role](Assignment(name, form, setting, value, before)):
            kind = "password" if role == "password" else "key"
            return value.start, whole_end(text, at, setting, value), kind
    return None


def _may_be_secret(text: str, at: int, name: str, role: Role) -> bool:
    """A quick look that spares most mentions of a name the reading of their line."""
    word = text[at : at + 70].partition(" ")[0].partition("\n")[0]
    if name.lower() == "pass" and text[at - 1].isspace() and text[at - 2] not in ":=>":
        return bool(re.match(r"[\"'`]?\w{3}\S*[\d!@#$%^&*]", word)) and len(word) > 7
    if role in ("password", "secret"):
        return True
    head = re.match(r".{10}[\w+/.:-]*", word)
    if head is None:
        return False
    return name.isupper() or not reads_as_words(head[0]) or is_typed(word.rpartition(":")[2])


def _is_password(found: Assignment) -> bool:
    """The surer the place is to hold a password, the less the value needs to look like one."""
    name, form, value, text = found.name, found.form, found.value, found.value.text
    is_whole_line = found.setting.starts_line and value.ends_line
    if name.lower() in ("pass", "pwd", "pw") and form != "tight":  # also a test's result, a folder
        is_field = (value.quoted or found.setting.starts_line) and form != "loose"
        is_sure = is_field or is_typed(text) or name.lower() == "pw" or "user" in found.before
        return name != "PASS" and is_sure and is_chosen(text)
    if form == "spaced" and not (value.quoted or is_whole_line) and re.match(_MINIFIED, text):
        return False
    if form in ("loose", "below"):
        return is_chosen(text) or is_recited(text)
    if form == "argument":
        return is_chosen(text) or is_recited(text) or (value.quoted and _is_noise(text))
    if value.quoted:
        return is_literal(text) and not _is_label(text)
    if form == "tight":
        return is_literal(text) and not _is_code(value, surely=name.isupper())
    if is_whole_line or (value.ends_line and text.isdigit()):
        return len(text) >= 6 and is_literal(text) and not _is_code(value) and not _is_label(text)
    return is_chosen(text)


def _is_code(value: Value, *, surely: bool = False) -> bool:
    """Code does not end its line with a name inside a bracket that is still open."""
    is_open = value.ends_line and re.search(r"[(\[{<][^()\[\]{}<>]*\w$", value.text)
    return not is_open and is_code(value.text, surely=surely)


def _is_secret(found: Assignment) -> bool:
    """Words after `secret` are mostly the name of one, unless they are a variable's value."""
    text = found.value.text
    if found.form in ("loose", "below"):
        return is_random(text, 16) or is_typed(text)
    is_name = reads_as_words(text) and not {"secret", "key"}.isdisjoint(words_of(text))
    if found.name.isupper() and not is_name:
        return _is_password(found)
    is_made = is_chosen(text) or (not is_name and is_recited(text))
    return _is_password(found) and (is_made or (found.value.quoted and _is_noise(text)))


def _is_key(found: Assignment) -> bool:
    name, text = found.name, found.value.text
    is_variable = name.isupper()
    is_no_code = found.value.quoted or (is_variable and found.form == "tight")
    if name.lower().endswith(("auth", "creds", "credentials")) and (user := re.match(_USER, text)):
        return is_surely_chosen(text[user.end() :]) or is_random(text)
    may_be_pattern = name.endswith("PAT")
    if (may_be_pattern or not is_no_code) and not re.fullmatch(_KEY, text):
        return False
    if re.search(r"(?i)signingkey|gpg|[rd]sa key", found.before + name) and re.fullmatch(
        _GPG_ID, text
    ):
        return False
    if found.form in ("loose", "below", "argument"):
        return is_random(text, 16)
    return (
        is_random(text) or is_typed(text) or (is_variable and len(text) >= 10 and is_chosen(text))
    )


def _is_key_and_no_id(found: Assignment) -> bool:
    text, in_query = found.value.text.rstrip(".,"), found.setting.separator == "&"
    if not re.fullmatch(r"[\w%+/.:=-]+", text) or re.fullmatch(_ID, text):
        return False
    if re.search(_UUID, text):
        return in_query and len(text) == 36
    if re.match(_LABELLED_DIGEST, text) or (not in_query and re.search(_LOOKUP, found.before)):
        return False
    if re.fullmatch(_GPG_ID, text):
        return False
    if re.fullmatch(r"[\da-fA-F]+", text):
        return len(text) >= 32 and found.name not in ("Key", "keys", "tokens")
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
    return bool(re.fullmatch(_LABEL, text)) and reads_as_words(text)
