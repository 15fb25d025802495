"""The action log's entries, and when one reverses another."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from agent_relay.memory.ledger import cues
from agent_relay.memory.ledger.words import Quote
from agent_relay.memory.wording import cut, excerpt, holds, sentences
from agent_relay.model.patches import Edit

MAX_LINES = 8
LINE_WIDTH = 160
REASON_WIDTH = 240
LIKE_START = 4


class Change(Struct, array_like=True):
    step: int
    """The id of the message that made the call."""
    action: str
    """`write`, `replace`, `delete` or `move`."""
    target: str
    removed: list[str]
    added: list[str]
    """The first lines that differ, without their indentation."""
    reason: Quote | None = None
    """What the agent said about it."""
    failure: Quote | None = None
    """The error that it answered."""
    request: int = 0
    undone_by: int = 0

    @property
    def depends_on(self) -> list[int]:
        ids = {self.request, *(quote.id for quote in (self.reason, self.failure) if quote)}
        return sorted(ids - {0, self.step})

    @property
    def is_explained(self) -> bool:
        """Whether we know a cause, and not only that the agent announced it."""
        return bool(self.failure or (self.reason and is_causal(self.reason.text)))

    @property
    def is_fresh_start(self) -> bool:
        """It wrote a whole file, over nothing that we know."""
        return self.action == "write" and not (self.added or self.removed)

    @property
    def worth(self) -> int:
        """How much telling of it helps. A small change with a cause is the one that gets undone."""
        if is_aside(self.target):
            return 0
        is_small = len(self.removed) == 1 and 1 <= len(self.added) <= 2
        return 2 * self.is_explained + is_small + bool(self.reason or self.failure)

    @property
    def what(self) -> str:
        if self.action == "delete":
            return "deleted"
        if self.action == "move":
            return f"moved to {self.added[0]}"
        if pair := self._replacement():
            old, new = pair
            if old == new:  # they differ past the part that we keep
                return f"changed `{excerpt(old, 70)}`"
            start = max(0, _shared_start(old, new).rfind(" ", 0, -20) + 1)
            more = " and more" if len(self.removed) + len(self.added) > 2 else ""
            return f"`{excerpt(old[start:], 60)}` → `{excerpt(new[start:], 60)}`{more}"
        if self.is_fresh_start:
            return "written"
        verb, lines = ("added", self.added) if self.added else ("removed", self.removed)
        more = " and more" if len(self.added) + len(self.removed) > 1 else ""
        return f"{verb} `{excerpt(lines[0], 70)}`{more}" if lines else "edited"

    def _replacement(self) -> tuple[str, str] | None:
        """A line and what it became. Among several, only lines that begin alike are a pair."""
        if len(self.removed) == len(self.added) == 1:
            return self.removed[0], self.added[0]
        pairs = (_closest([line], self.added) for line in self.removed if self.added)
        return next((pair for pair in pairs if len(_shared_start(*pair)) >= LIKE_START), None)

    @property
    def why(self) -> str:
        """Empty rather than invented."""
        causes = [f'said: "{gist(self.reason.text)}"'] if self.reason else []
        if self.failure:
            causes.append(f"after the error `{self.failure.text}` (#{self.failure.id})")
        return "; ".join(causes)


def describe(change: Change) -> str:
    undone = f" (undone at #{change.undone_by})" if change.undone_by else ""
    line = f"#{change.step} {excerpt(change.target, 300)}: {change.what}{undone}"
    return "; ".join(filter(None, [line, change.why]))


def by_cause(changes: list[Change]) -> list[tuple[Change, list[Change]]]:
    """Runs of changes that share a cause, each with its most telling one. The best come first."""
    groups = [list(same) for _, same in groupby(changes, lambda c: c.reason or c.failure or c.step)]
    leads = [(max(group, key=lambda change: change.worth), group) for group in groups[:-300:-1]]
    return sorted(leads, key=lambda pair: -pair[0].worth)


def is_aside(path: str) -> bool:
    """In a hidden folder outside the project, as the agent's own plans and skills are."""
    return path.startswith(("/", "~")) and "/." in path.rpartition("/")[0]


@lru_cache(maxsize=1024)
def is_causal(text: str) -> bool:
    return cues.CAUSAL(cues.Plain(text))


def explanation(text: str, change: Change) -> str:
    """What other words of the agent's say about a change, if that tells more than its reason.

    They must give a cause and name the file or what was set, or else name the very value.
    """
    if change.reason and is_causal(change.reason.text):
        return ""
    names, values = _marks(change)
    if not any(map(text.lower().__contains__, [*names, *values])):
        return ""
    for sentence in sentences(text):
        has_value = any(holds(sentence, value) for value in values)
        is_about = has_value or any(name in sentence.lower() for name in names)
        if (has_value and not change.reason) or (is_about and is_causal(sentence)):
            return sentence
    return ""


def _marks(change: Change) -> tuple[list[str], set[str]]:
    """The names that speak of a change, and the numbers that it changed."""
    names = [change.target.rpartition("/")[2].lower()]
    if len(change.added) != 1 or len(change.removed) > 1:
        return names, set()
    if setting := re.search(r"\b(\w{4,}+)\W*[=:]", change.added[0].lower()):
        names += [setting[1], *re.findall(r"[a-z]{5,}", setting[1])]
    old, new = (set(re.findall(r"\d\d+", "".join(side))) for side in (change.removed, change.added))
    return names, old ^ new


def differing(edit: Edit) -> tuple[list[str], list[str]]:
    """The lines that an edit removes, and those that it adds."""
    old = dict.fromkeys(map(str.strip, edit.old.split("\n")))
    new = dict.fromkeys(map(str.strip, edit.new.split("\n")))
    return (
        [line for line in old if line not in new and line.strip("{}[](),;/*")],
        [line for line in new if line not in old and line.strip("{}[](),;/*")],
    )


def change_of(step: int, edit: Edit, target: str) -> Change:
    if edit.kind == "write" and not edit.old:
        return Change(step, edit.kind, target, [], [])
    removed, added = ([cut(line, LINE_WIDTH) for line in s[:MAX_LINES]] for s in differing(edit))
    return Change(step, edit.kind, target, removed, added)


def reverses(edit: Edit, change: Change) -> bool:
    """Whether the edit brings back what the change removed and takes out what it added."""
    if edit.kind == "delete":
        return False
    removed, added = _tight_sides(edit)
    change = replace(change, removed=_tight(change.removed), added=_tight(change.added))
    if edit.kind == "write" and not edit.old and not change.removed:
        is_dropped = not any(holds(line, own) for own in change.added for line in added)
        return is_dropped and bool(change.added and (change.reason or change.failure))
    # A change that only lengthened a line leaves that line's old text in its new one.
    back = [line for line in change.removed if line in added or _among(line, added, removed)]
    if edit.kind == "write" and not edit.old:
        back = [line for line in change.removed if line in added]
        gone = [line for line in change.added if line not in added]
    else:
        gone = [line for line in change.added if _among(line, removed, added)]
    if not change.removed:
        return bool(gone) and gone == change.added and not added
    if not change.added:
        is_all_of_it = len(added) <= 2 * len(back) or len(back) == MAX_LINES
        return is_all_of_it and set(change.removed) <= set(added) and not removed
    if not (back and gone):
        return False
    whole = back == change.removed or len(back) >= len(added)
    return whole or len(_shared_start(*_closest(back, gone))) * 2 > len(back[0])


def gist(text: str) -> str:
    """The sentences of the agent's that best tell why: those that give a cause, then the last."""
    if len(text) > REASON_WIDTH:
        said = list(enumerate(sentences(text)))[::-1]
        chosen: list[tuple[int, str]] = []
        room = REASON_WIDTH
        for n, sentence in sorted(said, key=lambda pair: not is_causal(pair[1])):
            room -= len(sentence) + 1
            if room < 0 and chosen:
                break
            chosen.append((n, sentence))
        text = " ".join(sentence for _, sentence in sorted(chosen))
    return excerpt(text, REASON_WIDTH).rstrip(":：")


@lru_cache(maxsize=1)  # an edit is held against each change to its file in turn
def _tight_sides(edit: Edit) -> list[list[str]]:
    return [_tight(cut(line, LINE_WIDTH) for line in side) for side in differing(edit)]


def _tight(lines: Iterable[str]) -> list[str]:
    """`a = 1` and `a=1` are the same line."""
    return [re.sub(r" \B|\B ", "", line) for line in lines]


def _among(line: str, side: list[str], other_side: list[str]) -> bool:
    """Edits quote whole lines or parts of them, so either may hold the other."""
    if any(holds(candidate, line) for candidate in side):
        return not any(holds(other, line) for other in other_side)
    return len(side) == 1 and holds(line, side[0])


def _closest(old: list[str], new: list[str]) -> tuple[str, str]:
    return old[0], max(new, key=lambda line: len(_shared_start(old[0], line)))


def _shared_start(first: str, second: str) -> str:
    for n, (a, b) in enumerate(zip(first, second, strict=False)):
        if a != b:
            return first[:n]
    return min(first, second, key=len)
