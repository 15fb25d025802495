"""The parts of a plan that are about one file, word for word."""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct

from agent_relay.memory.wording import names

SHORT_LABEL = 40
"""The characters of a label such as `New file: a/b.py`, beside its names."""

_LABEL, _PROSE, _CODE = 7, 8, 100_000
"""Depths. Those of headings are 1 to 6, and an item's grows with its indentation."""
_ITEM = r" *+(?:[-*+•]|\d{1,3}[.)]) "
_FILE = r"[\w-]\.[a-z]{1,6}\b"


class _Line(Struct, frozen=True, gc=False):
    text: str
    depth: int
    """The lines after it belong to it for as long as they are deeper."""


def parts_on(plan: str, names_file: Callable[[str], bool]) -> Iterator[str]:
    """Each heading, label or item that names the file, with all that stands under it.

    Prose and tables that name a file mostly describe it, or sum up what is said elsewhere.
    """
    lines, end, above = list(_lines(plan)), 0, list[_Line]()
    if lines and lines[0].depth == 1:  # the title, under which all of it stands
        del lines[0]
    for at, line in enumerate(lines):
        if line.depth == _CODE:
            continue
        above = [other for other in above if other.depth < line.depth]
        if at >= end and line.depth != _PROSE and names_file(line.text):
            outside = (n for n in range(at + 1, len(lines)) if lines[n].depth <= line.depth)
            end = next(outside, len(lines))
            if end > at + 1 or len(_beside_names(line.text)) > SHORT_LABEL:
                # A heading may turn the sense, as "Out of scope" does.
                yield "\n".join(other.text for other in (*above, *lines[at:end]))
        above.append(line)


def _lines(plan: str) -> Iterator[_Line]:
    is_code = False
    for text in plan.splitlines():
        is_fence = text.lstrip().startswith("```")
        is_code ^= is_fence
        if text.strip(" -*_"):
            yield _Line(text.rstrip(), _CODE if is_code or is_fence else _depth(text))


def _depth(text: str) -> int:
    indent = len(text) - len(text.lstrip())
    if heading := re.match(r"#{1,6}(?= )", text):
        return len(heading[0])
    if re.match(_ITEM, text):
        return _PROSE + 1 + 2 * indent + (not text[indent].isdigit())
    if indent:
        return _PROSE + 2 * indent
    opens = text.startswith(("**", "`")) or re.match(r"(?i)(?:new )?files?\b", text)
    is_label = opens and re.search(_FILE, text) and len(_beside_names(text)) <= SHORT_LABEL
    return _LABEL if is_label else _PROSE


def _beside_names(text: str) -> str:
    for name in names(text):
        text = text.replace(name, "")
    return text.strip()
