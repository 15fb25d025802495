"""The names that recent work has turned on, and where in the archive each can be found.

An agent that has lost its window no longer knows what things are called, and so what to search for.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from math import sqrt

from agent_relay.memory.ledger.shell import effects_of_call
from agent_relay.memory.secrets import surroundings
from agent_relay.model.messages import Message

REACH = 250
"""How many of the newest messages count."""
HALF_LIFE = 45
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
    r"(?=.{6,50}$)(?!.*\d[a-zA-Z]+\d)_*[A-Za-z][a-z\d]*(?:[A-Z]++[a-z\d]*+|_[A-Za-z\d]++)++"
)

Name = tuple[str, str, int]
"""A name, the file that it was seen in (if any), and the id of a message that has it."""
Reserve = dict[str, tuple[int, list[str]]]
"""For a file's name, the id of a message that shows the file, and names in it."""


def glossary(recent: Sequence[Message], mask: Callable[[str], str]) -> Iterator[Name]:
    """The most used of late come first."""
    scores: dict[str, float] = defaultdict(float)
    seen: dict[str, tuple[str, int, str]] = {}
    printed_once: set[str] = set()
    for position, (message, file, printed) in enumerate(_sources(recent)):
        text = _text(message)
        names = _candidates(re.sub(_JSON_KEY, " ", text) if printed else text)
        weight = OUTPUT_WEIGHT if printed else READ_WEIGHT if message.role == "tool" else 1
        weight *= 2 ** (position / HALF_LIFE) * sqrt(LIST_LENGTH / max(LIST_LENGTH, len(names)))
        printed_once -= names
        if printed and len(names) > LIST_LENGTH:
            printed_once |= names - scores.keys()
        for name in names:
            scores[name] += weight
            if file or name not in seen or not seen[name][0]:
                seen[name] = (file, message.id, text)
    for name in sorted(scores, key=lambda name: (-scores[name] / (len(name) + 10), name)):
        if "." in name or (name not in printed_once and re.fullmatch(_IDENTIFIER, name)):
            file, message_id, text = seen[name]
            at = text.find(name)
            if name in mask(surroundings(text, at, at)):  # a password can look like an identifier
                yield name, file, message_id


def reserve(recent: Sequence[Message], mask: Callable[[str], str], brief: str) -> Reserve:
    """The names that a brief had no room for. Recall gives a file's when work turns to it."""
    files: Reserve = {}
    for name, file, message_id in glossary(recent, mask):
        if file and name not in brief:
            files.setdefault(file, (message_id, []))[1].append(name)
    return {file: (source, names[:RESERVED]) for file, (source, names) in files.items()}


def _sources(recent: Sequence[Message]) -> Iterator[tuple[Message, str, bool]]:
    """Each message, the one file that it shows or changes, and whether a program printed it."""
    paths: dict[str, set[str]] = {}
    for message in [message for message in recent if message.spoken][-REACH:]:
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
    return files.union(
        w for w in words if len(w) > 5 and ("_" in w or not (w[1:].islower() or w.isupper()))
    )
