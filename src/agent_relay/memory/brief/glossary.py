"""The names and commands that recent work has turned on, and where each name can be found.

An agent that has lost its window no longer knows what things are called, and so what to search for.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from math import sqrt

from agent_relay.memory.ledger.runs import COMMAND_WIDTH
from agent_relay.memory.ledger.shell import effects_of, effects_of_call
from agent_relay.memory.secrets import mask_named, surroundings
from agent_relay.model.actions import action_of
from agent_relay.model.messages import Message

REACH = 200
"""How many of the newest messages count."""
HALF_LIFE, LONG_HALF_LIFE = 30, 90
"""In messages. Identifiers pass with a piece of work. The agent's files and commands last."""
READ_WEIGHT, OUTPUT_WEIGHT = 0.3, 0.2
"""A name that the agent only saw, in a file or elsewhere, counts for less than one it used."""
LIST_LENGTH = 20
"""The more names a message has beyond this, the less each tells.

A name that was only printed once, in so long a list, is left out."""
RESERVED = 80
_LONGEST_TEXT = 12_000
_JSON_KEY = r'"\w+\\?":'
_LETTERS = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
_WORDS_ONLY = bytes(byte if byte in _LETTERS else 32 for byte in range(256))
_FILE_NAME = r"/([\w-]{1,60}(?:\.[a-z]+)?\.[a-z]{1,4})\b(?![/.(])"
_IDENTIFIER = (
    r"(?=.{6,80}$)(?!.*\d[a-zA-Z]+\d)_*[A-Za-z][a-z\d]*(?:[A-Z]++[a-z\d]*+|_[A-Za-z\d]++)++"
)
_NUMBER = r"\b(?=[a-f]*\d)[\da-f]{7,12}\b"
"""A commit, or the id of a run. Output is full of them, so only those that were used count."""

Name = tuple[str, str, int]
"""A name, the file that it was seen in (if any), and the id of a message that has it."""
Reserve = dict[str, tuple[int, list[str]]]
"""For a file's name, the id of a message that shows the file, and names in it."""


def glossary(recent: Sequence[Message], mask: Callable[[str], str]) -> Iterator[Name]:
    """The most used of late come first."""
    scores: dict[str, float] = defaultdict(float)
    seen: dict[str, tuple[str, int, str]] = {}
    printed_once: set[str] = set()
    messages = _newest(recent)
    for position, (message, file, printed) in enumerate(_sources(messages), -len(messages)):
        text = _text(mask_named(message, mask))
        names = _candidates(re.sub(_JSON_KEY, " ", text) if printed else text)
        if message.role != "tool":
            names.update(re.findall(_NUMBER, text))
        weight = OUTPUT_WEIGHT if printed else READ_WEIGHT if message.role == "tool" else 1
        weight *= sqrt(LIST_LENGTH / max(LIST_LENGTH, len(names)))
        passing, lasting = (weight * 2 ** (position / life) for life in (HALF_LIFE, LONG_HALF_LIFE))
        printed_once -= names
        if printed and len(names) > LIST_LENGTH:
            printed_once |= names - scores.keys()
        for name in names:
            scores[name] += lasting if "." in name else passing
            if file or name not in seen or not seen[name][0]:
                seen[name] = (file, message.id, text)
    is_name = re.compile(f"{_IDENTIFIER}|{_NUMBER}").fullmatch
    for name in _best(scores):
        if "." in name or (name not in printed_once and is_name(name)):
            file, message_id, text = seen[name]
            at = text.find(name)
            if name in mask(surroundings(text, at, at)):  # a password can look like an identifier
                yield name, file, message_id


def habits(recent: Sequence[Message]) -> Iterator[str]:
    """Commands as they were written, the most run of late first. Reads and edits are left out."""
    scores: dict[str, float] = defaultdict(float)
    commands: dict[str, str] = {}
    for position, message in enumerate(_newest(recent)):
        commands |= {call.id: action_of(call).command for call in message.calls}
        result = message.result
        if result and (result.exit_code or not result.failed):  # or else it never ran
            command = commands.get(result.call_id, "")
            if 0 < len(command) <= COMMAND_WIDTH and command.isprintable():
                scores[command] += 2 ** (position / LONG_HALF_LIFE)
    yield from (command for command in _best(scores) if not effects_of(command).paths)


def reserve(recent: Sequence[Message], mask: Callable[[str], str], brief: str) -> Reserve:
    """The names that a brief had no room for. Recall gives a file's when work turns to it."""
    files: Reserve = {}
    for name, file, message_id in glossary(recent, mask):
        if file and name not in brief:
            files.setdefault(file, (message_id, []))[1].append(name)
    return {file: (source, names[:RESERVED]) for file, (source, names) in files.items()}


def _best(scores: dict[str, float]) -> list[str]:
    """What scores most for the room that it takes."""
    return sorted(scores, key=lambda text: (-scores[text] / (len(text) + 10), text))


def _newest(recent: Sequence[Message]) -> list[Message]:
    return [message for message in recent if message.spoken][-REACH:]


def _sources(messages: Sequence[Message]) -> Iterator[tuple[Message, str, bool]]:
    """Each message, the one file that it shows or changes, and whether a program printed it."""
    paths: dict[str, set[str]] = {}
    for message in messages:
        calls, result = message.calls, message.result
        paths |= {call.id: set(effects_of_call(call).paths) for call in calls}
        ids = [result.call_id] if result else [call.id for call in calls]
        own = [path for call_id in ids for path in paths.get(call_id, ())]
        file = re.split(r"[/\\]", own[0])[-1] if len(set(own)) == 1 else ""
        yield message, file, bool(result) and not own


def _text(message: Message) -> str:
    arguments = (v for call in message.calls for v in call.arguments.values() if isinstance(v, str))
    text = "\n".join(text[:_LONGEST_TEXT] for text in (message.text, *arguments))
    return re.sub(r"\\(?:[nrt]|u\w{4})", " ", text)  # or an escape would begin the next name


def _candidates(text: str) -> set[str]:
    words = set(text.encode().translate(_WORDS_ONLY).decode().split())
    files = set(re.findall(_FILE_NAME, text))
    words.difference_update(name.partition(".")[0] for name in files)
    return files.union(filter(_is_unusual, words))


@lru_cache(maxsize=8192)
def _is_unusual(word: str) -> bool:
    has_hump = word[1:] != word[1:].lower() and not word.isupper()
    return len(word) > 5 and ("_" in word or has_hump)
