"""Finding which of many words a text holds, in a few passes over it."""

import re
from collections.abc import Iterable

_RARE = ":kzbp("


class Cues:
    """Words that share a rare character are found in one pass.

    A pattern that starts with a fixed character is searched about as fast as a single word, and ten
    times faster than `a|b|c`. So `token` and `key` become `k(?:en(?<=token)|ey(?<=key))`.
    """

    def __init__(self, words: Iterable[str]) -> None:
        groups: dict[str, list[str]] = {}
        for word in dict.fromkeys(words):
            groups.setdefault(next((rare for rare in _RARE if rare in word), ""), []).append(word)
        self._others = groups.pop("", [])
        self._groups = [(_pattern(rare, words), words) for rare, words in groups.items()]

    def held_by(self, text: str) -> set[str]:
        held = {word for word in self._others if word in text}
        for pattern, words in self._groups:
            if pattern.search(text):
                ends = [found.end() for found in pattern.finditer(text)]
                held.update(word for word in words for end in ends if text.endswith(word, 0, end))
        return held


def _pattern(rare: str, words: list[str]) -> re.Pattern[str]:
    longest_first = sorted(words, key=len, reverse=True)
    rests = (f"{re.escape(w.partition(rare)[2])}(?<={re.escape(w)})" for w in longest_first)
    return re.compile(f"{re.escape(rare)}(?:{'|'.join(rests)})")
