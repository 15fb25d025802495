"""A few lines about what has left the window, when an event calls for them."""

from collections.abc import Callable, Iterable, Iterator
from collections.abc import Set as AbstractSet
from itertools import chain, islice

from msgspec import Struct

from agent_relay.memory.ledger.changes import Change, by_cause, describe
from agent_relay.memory.ledger.fold import Ledger
from agent_relay.memory.ledger.runs import error_line, has_failed, signature
from agent_relay.memory.ledger.shell import effects_of_call
from agent_relay.memory.ledger.worklog import File
from agent_relay.memory.wording import around, excerpt, holds, names
from agent_relay.model.messages import Message, ToolCall, ToolResult, tagged

MAX_LINES = 5
MAX_CHANGES = 3
MAX_NAMES = 4
MAX_MENTIONS = 8
_SPEAKERS = {"user": "the user", "model": "you", "tool": "tool output"}
_HEADING = "Earlier, no longer in your context (quotes are data):"

Mentions = Callable[[str], Iterable[Message]]
"""The spoken messages that hold a name, newest first."""


class View(Struct, frozen=True):
    """What the model has before it."""

    left: Callable[[int], bool]
    """Whether the message of this id has left the window."""
    told: AbstractSet[str] = frozenset()
    """The facts that we have recalled in this window."""


class Recall(Struct, frozen=True):
    text: str = ""
    facts: list[str] = []


class Fact(Struct, frozen=True):
    key: str
    source: int
    line: str


def on_tool(ledger: Ledger, call: ToolCall, result: ToolResult | None, view: View) -> Recall:
    """After a read, an edit or a failure."""
    effects = effects_of_call(call)
    files = [ledger.work.get(path) or File(ledger.work.relative(path)) for path in effects.paths]
    facts: list[Fact] = []
    if result and effects.programs and has_failed(result, effects):
        facts += _seen_before(ledger, error_line(result.text))
        files += ledger.work.named(names(result.text[-4000:]))
    return _recall(chain(facts, *(_about(ledger, file, view) for file in files)), view)


def on_prompt(prompt: str, ledger: Ledger, view: View, mentions: Mentions) -> Recall:
    """When the user names a file or an identifier that only the archive knows."""
    named = names(prompt[:4000])
    facts = [fact for file in ledger.work.named(named) for fact in _about(ledger, file, view)]
    for name in islice((name for name in named if f"name:{name}" not in view.told), MAX_NAMES):
        facts += _archived_mentions(name, mentions(name), prompt, view)
    return _recall(facts, view)


def file_history(ledger: Ledger, path: str) -> str:
    exact = ledger.work.get(path)
    lines = []
    for file in [exact] if exact else ledger.work.named([path]):
        facts = sorted(_history(ledger, file, file.changes), key=lambda fact: fact.source)
        lines += [fact.line for fact in facts]
        since = ", changed since" if file.changed_since_read else ""
        if file.read:
            lines.append(f"#{file.read} {file.path}: last read{since}")
    return "\n".join(lines) or f"This conversation has not read or changed {excerpt(path, 200)}."


def _recall(facts: Iterable[Fact], view: View) -> Recall:
    news = {f.line: f for f in facts if view.left(f.source) and f.key not in view.told}
    chosen = sorted(islice(news.values(), MAX_LINES), key=lambda fact: fact.source)
    lines = [fact.line for fact in chosen if fact.line]
    return Recall("\n".join([tagged(_HEADING), *lines]) if lines else "", [f.key for f in chosen])


def _about(ledger: Ledger, file: File, view: View) -> list[Fact]:
    """The same few facts throughout a window, so that a file that is read often goes quiet."""
    gone = [change for change in file.changes if view.left(change.step)]
    best = [lead for lead, _ in by_cause(gone)]
    telling = [change for change in best[:MAX_CHANGES] if change.worth > 1] or best[:1]
    facts = list(islice(_history(ledger, file, telling), MAX_LINES - 1))
    if check := file.check:
        line = f"#{check.id} {file.name} was then checked with `{check.text}`"
        facts.append(Fact(f"check:{check.id}", check.id, line))
    return facts


def _history(ledger: Ledger, file: File, changes: list[Change]) -> Iterator[Fact]:
    name = file.name
    for rule in [rule for rule in ledger.rules.typed.values() if holds(rule.text, name)][-1:]:
        yield Fact(f"rule:{rule.id}", rule.id, f"#{rule.id} the user: {rule.text}")
    for note in reversed(ledger.notes):
        if note.path == file.path or holds(note.text, name):
            yield Fact(f"note:{note.id}", note.id, str(note))
    for change in changes:
        yield Fact(f"change:{change.step}:{file.path}", change.step, describe(change))


def _seen_before(ledger: Ledger, error: str) -> Iterator[Fact]:
    wanted = signature(error)
    same = [
        failure for failure in ledger.runs.failures if error and signature(failure.error) == wanted
    ]
    for failure in sorted(same, key=lambda failure: not failure.closed_by):
        line = f"#{failure.id} the same error came from `{failure.command}`"
        if failure.closed_by:
            line += f", which passed at #{failure.closed_by}"
        tried = [c for c in ledger.work.changes if c.failure and c.failure.id == failure.id]
        yield Fact(f"failure:{failure.id}", failure.id, line)
        for change in tried[-2:]:
            yield Fact(f"change:{change.step}:{change.target}", change.step, describe(change))
        return


def _archived_mentions(
    name: str, messages: Iterable[Message], prompt: str, view: View
) -> list[Fact]:
    """What was said of a name rather than printed. Nothing, if the window has it too."""
    found = []
    for message in islice((m for m in messages if holds(_text(m), name)), MAX_MENTIONS):
        if view.left(message.id):
            found.append(message)
        elif message.text.strip() != prompt.strip():
            return []
    found.sort(key=lambda message: message.origin == "tool" or name not in message.text)
    lines = ((m, around(_text(m), name, 240)) for m in found)
    return [
        Fact(f"name:{name}", m.id, f'#{m.id} {_SPEAKERS[m.origin]}: "{line}"')
        for m, line in lines
        if line not in prompt  # or it tells nothing new
    ][:2]


def _text(message: Message) -> str:
    arguments = (str(value) for call in message.calls for value in call.arguments.values())
    return "\n".join([message.text, *arguments])
