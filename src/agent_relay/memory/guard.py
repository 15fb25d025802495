"""The undo guard: an edit that reverses a change whose reason is out of sight is refused once."""

from collections.abc import Iterator

from msgspec.structs import replace

from agent_relay.memory.ledger.changes import Change, describe, reverses
from agent_relay.memory.ledger.fold import Ledger
from agent_relay.memory.ledger.shell import effects_of_call
from agent_relay.memory.ledger.worklog import File
from agent_relay.memory.recall import Recall, View
from agent_relay.memory.wording import excerpt
from agent_relay.model.messages import ToolCall, tagged

MAX_SHOWN = 3
_REFUSED = "Not applied: this would undo an earlier change that is no longer in your context."
_WAY_ON = "If you still mean to undo it, make the same edit again and it will go through."


def objection(ledger: Ledger, call: ToolCall, view: View) -> Recall:
    """The refusal, if there is one. Once its facts are told, the same edit passes."""
    undone = {
        key: change
        for change in reversed_by(ledger, call)
        if view.left(change.reason.id if change.reason else change.step)
        and (key := f"undo:{change.step}:{change.target}") not in view.told
    }
    if not undone:
        return Recall()
    shown = list(undone.values())[:MAX_SHOWN]
    asked = [
        f"#{request.id} the user had asked: {excerpt(request.text, 300)}"
        for request in ledger.words.requests
        if request.id == shown[0].request
    ]
    return Recall("\n".join([tagged(_REFUSED), *map(describe, shown), *asked, _WAY_ON]), [*undone])


def reversed_by(ledger: Ledger, call: ToolCall) -> list[Change]:
    effects, found = effects_of_call(call), []
    for edit in effects.edits:
        if file := ledger.work.get(edit.path):
            whole = file.completed(edit)
            found += [change for change, net in _net_changes(file) if reverses(whole, net)][:1]
    for file in filter(None, map(ledger.work.get, effects.restored)):
        found += ledger.work.uncommitted(file)
    return found


def _net_changes(file: File) -> Iterator[tuple[Change, Change]]:
    """Each change, newest first, and what it amounts to now: 30 to 60 to 90 is 30 to 90."""
    became: dict[tuple[str, ...], list[str]] = {}
    for change in reversed(file.changes):
        if not change.undone_by:
            added = became.get(tuple(change.added), change.added) if change.added else []
            became[tuple(change.removed)] = added
            yield change, replace(change, added=added or change.added)
