"""Finding which of many words a text holds, in a few passes over it."""

import re
from collections.abc import Iterable
from functools import cached_property

_RARE = "~(:kzbpg"


class Cues:
    """Words that share a rare character are found in one pass.

    A pattern that starts with a fixed character is searched about as fast as a single word, and ten
    times faster than `a|b|c`. So `token` and `key` become `k(?:en(?<=token)|ey(?<=key))`.
    """

    def __init__(self, words: Iterable[str]) -> None:
        self._by_rare: dict[str, list[str]] = {}
        for word in words:
            rare = next(filter(word.__contains__, _RARE), "")
            self._by_rare.setdefault(rare, []).append(word)
        self._others = self._by_rare.pop("", [])

    @cached_property
    def _patterns(self) -> dict[str, re.Pattern[str]]:
        return {rare: _pattern(rare, words) for rare, words in self._by_rare.items()}

    def held_by(self, text: str) -> list[str]:
        """A word that only starts a longer one of them at that place is not listed."""
        held = [word for word in self._others if word in text]
        for rare, words in self._by_rare.items():
            if rare not in text:
                continue
            pattern = self._patterns[rare]
            found = pattern.search(text)
            while found:
                held += [word for word in words if text.endswith(word, 0, found.end())]
                found = pattern.search(text, found.start() + 1)
        return held


def _pattern(rare: str, words: list[str]) -> re.Pattern[str]:
    longest_first = sorted(words, key=len, reverse=True)
    rests = (f"{re.escape(w.partition(rare)[2])}(?<={re.escape(w)})" for w in longest_first)
    return re.compile(f"{re.escape(rare)}(?:{'|'.join(rests)})")
