"""Choosing among the user's words when not all of them fit."""

from collections.abc import Callable, Iterator

from agent_relay.memory.layout import Entry, Section
from agent_relay.memory.wording import cut
from agent_relay.memory.words import Quote, Rule, Words, ranked

GAP = " […] "


class Quoter:
    """One entry a message, which grows: from its rules, to its start as well, to all of it."""

    def __init__(
        self,
        words: Words,
        retired: list[Rule],
        section: Section,
        mask: Callable[[str], str],
        quoted: str,
    ) -> None:
        self._section, self._mask, self._quoted = section, mask, quoted
        self._retired = retired
        newest = {request.text: request for request in words.requests}
        self._requests = sorted(newest.values(), key=lambda request: -request.id)
        self._rules = in_force(words, retired)
        self._texts = {request.id: self.current(request) for request in self._requests}
        self._shown: dict[int, str] = {}

    def current(self, quote: Quote) -> str:
        """The text without the rules that the user has retired."""
        text = quote.text
        for rule in self._retired:
            if quote.id <= rule.id:
                text = text.replace(rule.text, "[retired]")
        return self._mask(text)

    def elsewhere(self, message_id: int, text: str) -> None:
        """Another section quotes this much of the message."""
        self._shown[message_id] = text

    def rules(self, least_weight: int) -> Iterator[Entry]:
        for rule in ranked(self._rules):
            text = self._mask(rule.text)
            there = self._section.chosen.get(rule.id, "") + self._shown.get(rule.id, "")
            if rule.weight >= least_weight and text not in there and text[:-1] not in self._quoted:
                yield self._entry(rule.id, "", text)

    def requests(
        self, width: int, *, whole: bool = False, most: int | None = None
    ) -> Iterator[Entry]:
        """Newest first. With `whole`, only those that need no cutting."""
        for request in self._requests[:most]:
            text = self._texts[request.id]
            if request.id not in self._shown and not (whole and len(text) > width):
                yield self._entry(request.id, cut(text, width), "")

    def _entry(self, message_id: int, start: str, rule: str) -> Entry:
        present = self._section.chosen.get(message_id, "").partition(" ")[2]
        earlier_start = present.partition(GAP)[0]
        if self._texts.get(message_id, "").startswith(earlier_start.removesuffix("…")):
            start = max(start, earlier_start, key=len)
        own = (self._mask(r.text) for r in self._rules if r.id == message_id)
        rules = [text for text in own if (text == rule or text in present) and text not in start]
        return Entry(message_id, f"#{message_id} {GAP.join(filter(None, [start, *rules]))}")


def in_force(words: Words, retired: list[Rule]) -> list[Rule]:
    """A rule that is typed again after it was retired holds again."""
    until = {rule.text: rule.id for rule in retired}
    return [rule for rule in words.rules.values() if rule.id > until.get(rule.text, -1)]
