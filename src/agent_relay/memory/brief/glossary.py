"""The names that recent work has turned on, and where in the archive each can be found.

An agent that has lost its window no longer knows what things are called, and so what to search for.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from math import sqrt

from agent_relay.memory.ledger.shell import effects_of_call
from agent_relay.model.messages import Message, ToolCall

REACH = 250
"""How many of the newest messages count."""
HALF_LIFE = 45
READ_WEIGHT, OUTPUT_WEIGHT = 0.3, 0.2
"""A name that the agent only saw, in a file or elsewhere, counts for less than one it used."""
LIST_LENGTH = 20
"""The more names a message has beyond this, the less each tells."""
DUMP_LENGTH = 100
"""Output with more names than this, such as a build's log, adds none of its own."""
_LONGEST_TEXT = 12_000
_LETTERS = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
_WORDS_ONLY = bytes(byte if byte in _LETTERS else 32 for byte in range(256))
_FILE_NAME = r"/([\w-]{1,60}(?:\.[a-z]+)?\.[a-z]{1,4})\b(?![/.(])"
_IDENTIFIER = (
    r"(?=.{6,50}$)(?!.*\d[a-zA-Z]+\d)_*[A-Za-z][a-z\d]*(?:[A-Z]++[a-z\d]*+|_[A-Za-z\d]++)++"
)

Name = tuple[str, str, int]
"""A name, the file that it was seen in (if any), and the id of a message that has it."""


def glossary(recent: Sequence[Message], mask: Callable[[str], str]) -> Iterator[Name]:
    """The most used of late come first."""
    scores: dict[str, float] = defaultdict(float)
    seen: dict[str, tuple[str, Message]] = {}
    files: dict[str, str] = {}
    spoken = [message for message in recent if message.spoken][-REACH:]
    for position, message in enumerate(spoken):
        files |= {call.id: _file_of(call) for call in message.calls}
        result = message.result
        ids = [result.call_id] if result else [call.id for call in message.calls]
        file = files.get(ids[0], "") if len(ids) == 1 else ""
        names, printed = _candidates(_text(message)), bool(result) and not file
        weight = OUTPUT_WEIGHT if printed else READ_WEIGHT if result else 1
        weight *= 2 ** (position / HALF_LIFE) * sqrt(LIST_LENGTH / max(LIST_LENGTH, len(names)))
        if printed and len(names) > DUMP_LENGTH:
            names = [name for name in names if name in scores]
        for name in names:
            scores[name] += weight
            if file or not seen.get(name, ("",))[0]:
                seen[name] = (file, message)
    masked: dict[str, str] = {}
    for name in sorted(scores, key=lambda name: (-scores[name] / (len(name) + 10), name)):
        if "." in name or re.fullmatch(_IDENTIFIER, name):
            file, message = seen[name]
            if message.key not in masked:
                masked[message.key] = mask(_text(message))
            if name in masked[message.key]:  # a password can look like an identifier
                yield name, file, message.id


def _file_of(call: ToolCall) -> str:
    effects = effects_of_call(call)
    paths = {*effects.reads, *(edit.path for edit in effects.edits)}
    return re.split(r"[/\\]", paths.pop())[-1] if len(paths) == 1 else ""


def _text(message: Message) -> str:
    arguments = (v for call in message.calls for v in call.arguments.values() if isinstance(v, str))
    return "\n".join(text[:_LONGEST_TEXT] for text in (message.text, *arguments))


def _candidates(text: str) -> list[str]:
    words = set(text.encode().translate(_WORDS_ONLY).decode().split())
    compound = [
        w for w in words if len(w) > 5 and ("_" in w or not (w[1:].islower() or w.isupper()))
    ]
    return [*compound, *set(re.findall(_FILE_NAME, text))]
