"""The rules and permissions in what the user typed."""

from typing import Literal

from msgspec import Struct

from agent_relay.memory.ledger import cues
from agent_relay.memory.ledger.words import WHOLE
from agent_relay.memory.wording import cut, sentences, terms
from agent_relay.model.messages import Message

RULE_WIDTH = 400
DEMANDING, FORBIDDING, LASTING = 1, 2, 4
"""A rule's weight by its wording. It gains one if its message is short, and so not pasted."""
MAX_RULES = 200
MAX_GRANTS = 30


class Rule(Struct, frozen=True, array_like=True):
    id: int
    text: str
    weight: int
    """How surely it is a rule that lasts, from 1 up."""


class Grant(Struct, array_like=True):
    id: int
    text: str
    scope: Literal["once", "standing"]
    revoked_by: int = 0


class Pins(Struct, frozen=True):
    """The user's own changes to the rules."""

    added: list[str] = []
    retired: list[Rule] = []


class Rules(Struct):
    typed: dict[str, Rule] = {}
    grants: list[Grant] = []

    def add(self, message: Message) -> None:
        text = message.own_words
        for sentence in sentences(text):
            if not sentence.endswith(("?", "？")):
                self._weigh(message.id, sentence, typed_by_hand=len(text) <= WHOLE)

    def in_force(self, retired: list[Rule]) -> list[Rule]:
        """A rule that is typed again after it was retired holds again."""
        until = {rule.text: rule.id for rule in retired}
        return [rule for rule in self.typed.values() if rule.id > until.get(rule.text, -1)]

    def _weigh(self, message_id: int, sentence: str, *, typed_by_hand: bool) -> None:
        plain = cues.Plain(sentence)
        forbids = cues.FORBIDDING(plain)
        if self.grants and (forbids or cues.WITHDRAWING(plain)):
            self._revoke(message_id, sentence)
        elif not forbids and cues.PERMITTING(plain) and not cues.MERELY_POLITE(plain):
            lasts = cues.STANDING(plain) and not cues.ONCE(plain)
            grant = Grant(message_id, cut(sentence, RULE_WIDTH), "standing" if lasts else "once")
            self.grants = [*self.grants[1 - MAX_GRANTS :], grant]
            return
        weight = LASTING if cues.LASTING(plain) else FORBIDDING if forbids else 0
        if weight < LASTING and cues.OVERRIDING(plain) and self._bears_on_a_lasting_rule(sentence):
            weight = LASTING  # or the rule would outlive its withdrawal
        if weight := weight or DEMANDING * cues.DEMANDING(plain):
            self._keep(Rule(message_id, cut(sentence, RULE_WIDTH), weight + typed_by_hand))

    def _bears_on_a_lasting_rule(self, sentence: str) -> bool:
        said = terms(sentence)
        return any(_is_about(said, r.text) for r in self.typed.values() if r.weight >= LASTING)

    def _keep(self, rule: Rule) -> None:
        self.typed[rule.text] = rule
        if len(self.typed) > MAX_RULES:
            kept = {rule.text for rule in ranked(list(self.typed.values()))[: MAX_RULES * 3 // 4]}
            self.typed = {text: rule for text, rule in self.typed.items() if text in kept}

    def _revoke(self, message_id: int, sentence: str) -> None:
        """In doubt a grant ends: one that ends too soon costs the agent only a question."""
        live = [grant for grant in self.grants if not grant.revoked_by and grant.id != message_id]
        said = terms(sentence)
        meant = [grant for grant in live if _is_about(said, grant.text)]
        for grant in meant or (live[-1:] if cues.WITHDRAWING(cues.Plain(sentence)) else []):
            grant.revoked_by = message_id


def ranked(rules: list[Rule]) -> list[Rule]:
    """The surest first. Among equals the oldest and the newest take turns: the middle goes last."""
    order = []
    for weight in sorted({rule.weight for rule in rules}, reverse=True):
        equals = [rule for rule in rules if rule.weight == weight]
        order += [equals[~(n // 2) if n % 2 else n // 2] for n in range(len(equals))]
    return order


def _is_about(said: set[str], text: str) -> bool:
    subject = terms(text)
    return len(subject & said) * 4 >= max(1, len(subject))
