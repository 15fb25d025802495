"""Which of a chat's records still stand, once rewinds and compactions have been applied."""

from collections.abc import Collection

from msgspec import Struct

from agent_relay.model.messages import Message


class Entry(Struct):
    """What we remember of one record."""

    id: str
    opening: int
    """A checksum of its first text, by which its copy is known."""
    keys: list[str] = []
    answers: bool = False
    closes_turn: bool = False

    def note(self, message: Message) -> None:
        self.keys += [message.key] if message.echo_of is None else message.echo_of
        if message.role == "assistant" and (message.text or message.calls):
            self.answers, self.closes_turn = True, not message.calls


class Branch:
    """A compaction copies the turns that it keeps; here their first entries take the new ids."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.rewound: dict[str, None] = {}
        self.passed_over: set[str] = set()
        """The ids of what compactions added."""
        self._by_id: dict[str, Entry] = {}
        self._last_rewind: list[Entry] = []

    def __contains__(self, record_id: str) -> bool:
        return record_id in self._by_id or record_id in self.passed_over

    def enter(self, record_id: str, opening: int) -> Entry:
        if record_id not in self._by_id:
            self._by_id[record_id] = Entry(record_id, opening)
            self.entries.append(self._by_id[record_id])
        return self._by_id[record_id]

    def since(self, record_id: str) -> list[Entry]:
        found = (n for n, entry in enumerate(self.entries) if entry.id == record_id)
        return self.entries[next(found, len(self.entries)) :]

    def among(self, record_ids: Collection[str]) -> list[Entry]:
        return [entry for entry in self.entries if entry.id in record_ids]

    def rewind(self, entries: list[Entry]) -> None:
        self._last_rewind = entries
        self.rewound |= keys_of(entries)
        gone = {entry.id for entry in entries}
        self._keep([entry for entry in self.entries if entry.id not in gone])

    def take_back_rewind(self) -> None:
        for key in keys_of(self._last_rewind):
            del self.rewound[key]
        self._keep([*self.entries, *self._last_rewind])

    def compact(self, summary_id: str, copied_prompts: list[Entry]) -> str:
        """Keep the turns that were copied. Returns the key of the oldest message in them."""
        start = len(self.entries)
        for copy in reversed(copied_prompts):
            same = (n for n in reversed(range(start)) if self.entries[n].opening == copy.opening)
            if (found := next(same, None)) is not None:
                start, self.entries[found].id = found, copy.id
        self._keep([Entry(summary_id, 0), *self.entries[start:]])
        return next((key for entry in self.entries for key in entry.keys), "")

    def _keep(self, entries: list[Entry]) -> None:
        self.entries, self._by_id = entries, {entry.id: entry for entry in entries}


def keys_of(entries: list[Entry]) -> dict[str, None]:
    return dict.fromkeys(key for entry in entries for key in entry.keys)
