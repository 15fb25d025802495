"""Sharing a limited space among sections of text."""

from collections.abc import Callable, Iterable

from msgspec import Struct

from agent_relay.model.tokens import BYTES_PER_TOKEN

MAX_CHARACTERS = 10_000
MISSES = 8
"""A section ends once this many of its entries have not fitted."""


class Cap(Struct, frozen=True):
    characters: int = MAX_CHARACTERS
    bytes: int = 4 * MAX_CHARACTERS

    @classmethod
    def of_tokens(cls, tokens: int) -> "Cap":
        return cls(bytes=int(tokens * BYTES_PER_TOKEN))

    def share(self, text: str) -> float:
        """How much of the cap a text takes. Characters count as in JavaScript: an emoji is two."""
        characters = size = len(text)
        if not text.isascii():
            characters, size = len(text.encode("utf-16-le")) // 2, len(text.encode())
        return max(characters / max(1, self.characters), size / max(1, self.bytes))


class Entry(Struct, frozen=True):
    order: float
    text: str
    """Takes the place of an earlier entry of the same `order`, which is a shorter form of it."""
    is_masked: bool = False


class Section(Struct, eq=False):
    title: str
    separator: str = "\n"
    chosen: dict[float, str] = {}

    def __str__(self) -> str:
        entries = (text for _, text in sorted(self.chosen.items()))
        return f"{self.title}\n{self.separator.join(entries)}".strip()


class Page:
    """Takes entries, most important first, for as long as they fit."""

    def __init__(self, cap: Cap, mask: Callable[[str], str]) -> None:
        self._cap, self._mask = cap, mask
        self._sections: list[Section] = []
        self._room = 1 - 1e-9

    def __str__(self) -> str:
        return "\n\n".join(str(section) for section in self._sections if section.chosen)

    def section(self, title: str, separator: str = "\n") -> Section:
        self._sections.append(Section(self._mask(title), separator))
        return self._sections[-1]

    def fill(self, section: Section, entries: Iterable[Entry], share: float = 1) -> None:
        """Add entries that together take at most `share` of the page."""
        floor, misses, cost_of = max(0, self._room - share), 0, self._cap.share
        for entry in entries:
            shorter = section.chosen.get(entry.order)
            if shorter and len(shorter) >= len(entry.text):
                continue
            text = entry.text if entry.is_masked else self._mask(entry.text)
            cost = cost_of(text) + (-cost_of(shorter) if shorter else cost_of(section.separator))
            if not section.chosen:
                cost += cost_of(f"{section.title}\n\n")
            if self._room - cost >= floor:
                section.chosen[entry.order] = text
                self._room -= cost
            elif (misses := misses + 1) == MISSES:
                return
