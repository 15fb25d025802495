"""Whether the user has, since a change was made, asked for something that may undo it."""

import re

from agent_relay.memory.ledger.changes import Change
from agent_relay.memory.ledger.fold import Ledger
from agent_relay.memory.wording import holds, sentences

LATEST = 2
"""So many of the user's last messages may mean a change without naming it."""

_UNDOING = (
    r"\b(?:undo|revert|roll ?back|back (?:to|out|the way)|(?:it|that|them) back|restore|reset"
    r"|discard|remove|delete|drop|get rid|take (?:\w+ )?out|re-?write|redo|replace|regenerate"
    r"|start (?:over|again)|from scratch|as it was|original|previous|old (?:one|value|way))"
    r"|撤[销銷回]|回[滚滾退]|还原|還原|恢[复復]|改回|[删刪移][除掉]|去掉|拿掉|重[写寫做]|原[来來本]的"
    r"|戻|取り消|削除|消して|書き直|やり直"
)
_KEEPING = (
    r"\b(?:do not|don.?t|never|must not|without) (?:\w+ )?(?:touch|chang|undo|revert|lower|remov)"
    r"|^(?:please )?(?:keep|leave)\b|不要[动動改删刪]|[别別][动動改删刪]|ないで"
)


def is_reopened(ledger: Ledger, change: Change) -> bool:
    """In doubt it is. The user's reply to a proposal counts as asking for what was proposed."""
    later = [request for request in ledger.words.requests if request.id > change.step]
    for age, request in enumerate(reversed(later)):
        if _bears_on(request.text, change, is_latest=age < LATEST):
            return True
    answers = (remark for remark in reversed(ledger.words.remarks) if remark.kind == "answer")
    replied_to = next((a for a in answers if later and a.id < later[-1].id), None)
    proposals = (p for p in (replied_to, ledger.plans.approved) if p and p.id > change.step)
    return any(_proposes_undoing(proposal.text, change) for proposal in proposals)


def _bears_on(text: str, change: Change, *, is_latest: bool) -> bool:
    has_file = holds(text, change.target.rpartition("/")[2])
    for sentence in sentences(text):
        if not re.search(_KEEPING, sentence.lower()):
            undoes = (is_latest or has_file) and re.search(_UNDOING, sentence.lower())
            if undoes or change.has_lines_named_in(sentence):
                return True
    return False


def _proposes_undoing(text: str, change: Change) -> bool:
    return any(re.search(_UNDOING, s.lower()) and change.is_named_in(s) for s in sentences(text))
