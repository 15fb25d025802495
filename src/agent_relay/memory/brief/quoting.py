"""Choosing among the user's words when not all of them fit."""

from collections.abc import Callable, Iterator

from agent_relay.memory.brief.layout import Entry, Section
from agent_relay.memory.ledger.rules import Rule, Rules, ranked
from agent_relay.memory.ledger.words import WHOLE, Quote, Words
from agent_relay.memory.wording import cut, ends

GAP = " […] "


class Quoter:
    """One entry a message, which grows: from its rules, to its start as well, to all of it."""

    def __init__(
        self,
        words: Words,
        rules: Rules,
        retired: list[Rule],
        goal: Section,
        typed: Section,
        mask: Callable[[str], str],
        quoted: str | None,
    ) -> None:
        """Where the reader gets the words as `quoted` text, only the rules that it lacks come."""
        self.is_quoting = quoted is None
        self._retired, self._mask, self._quoted = retired, mask, quoted or ""
        self._goal_section, self._section = goal, typed
        self._goal = words.goal if self.is_quoting else None
        self._rules = rules.in_force(retired)
        newest = {request.text: request for request in words.requests if self.is_quoting}
        self._texts = {
            request.id: self._current(request)
            for request in sorted(newest.values(), key=lambda request: -request.id)
            if not (self._goal and request.id == self._goal.id)
        }

    def goal(self, width: int) -> Iterator[Entry]:
        """Ever fuller forms of it."""
        if self._goal:
            text = self._current(self._goal)
            for form in (cut(text, 80), cut(text, 200), ends(text, 400), ends(text, width)):
                yield Entry(0, f"#{self._goal.id} {form}")

    def rules(self, least_weight: int) -> Iterator[Entry]:
        for rule in ranked([rule for rule in self._rules if rule.weight >= least_weight]):
            text = self._mask(rule.text)
            shown = [self._section.chosen.get(rule.id, ""), self._quoted]
            if self._goal and self._goal.id == rule.id:
                shown += self._goal_section.chosen.values()
            if not any(text.removesuffix("…") in place for place in shown):
                yield self._entry(rule.id, "", text)

    def requests(self, width: int, *, whole: bool = False) -> Iterator[Entry]:
        """Newest first. With `whole`, only those that need no cutting."""
        shorten = cut if width < WHOLE else ends
        for message_id, text in self._texts.items():
            if not (whole and len(text) > width):
                yield self._entry(message_id, shorten(text, width), "")

    def _current(self, quote: Quote) -> str:
        """The text without the rules that the user has retired."""
        text = quote.text
        for rule in self._retired:
            if quote.id <= rule.id:
                text = text.replace(rule.text, "[retired]")
        return self._mask(text)

    def _entry(self, message_id: int, start: str, rule: str) -> Entry:
        present = self._section.chosen.get(message_id, "").partition(" ")[2]
        earlier_start = present.partition(GAP)[0]
        whole = self._texts.get(message_id, "")
        if whole.startswith(earlier_start.removesuffix("…")):
            start = max(start, earlier_start, key=len)
        own = (self._mask(r.text) for r in self._rules if r.id == message_id)
        rules = [text for text in own if (text == rule or text in present) and text not in start]
        parts = GAP.join(filter(None, [start, *rules]))
        is_all = 0 < len(whole) <= len(parts) and all(text in whole for text in rules)
        return Entry(message_id, f"#{message_id} {whole if is_all else parts}")
