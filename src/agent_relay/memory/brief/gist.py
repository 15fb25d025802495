"""The lines of a tool's output that say most."""

import re
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from agent_relay.memory.passages import passages
from agent_relay.memory.wording import excerpt

LONGEST_LINE = 300
"""A longer one is data for a program."""
COMMENT_WIDTH = 280
LAST_LINES = 300
PLAIN_LINES = 8

_BODY = r'"body": ?("(?:[^"\\]|\\.)*+")'
_HIDDEN = r"(?s)<!--.{0,3000}?-->|<details>.*|<[^<>\n]{1,200}>"
_TIMESTAMP = r"\d{4}-\d\d-\d\dT[\d:.]+Z "
_TROUBLE = r"(?i)\b(?:error|fail|panic|fatal|not found|denied|pending|in.progress)(?!\D*\b0$)"


def telling_lines(output: str) -> list[str]:
    """Of comments that come as JSON, as a review's do, the opening of each."""
    lines = list(_comments(output)) or re.sub(_TIMESTAMP, "", output).splitlines()[-LAST_LINES:]
    short = (excerpt(line, LONGEST_LINE) for line in lines if len(line) <= LONGEST_LINE)
    return list(dict.fromkeys(line for line in short if any(map(str.isalnum, line))))


def gist(lines: list[str], width: int) -> str:
    """Those that tell of trouble, and then the last, where a command comes to its point."""
    latest_first = range(len(lines) - 1, -1, -1)
    troubled = [number for number in latest_first if re.search(_TROUBLE, lines[number])]
    chosen = []
    for number in dict.fromkeys([*troubled, *latest_first[:PLAIN_LINES]]):
        if (width := width - len(lines[number]) - 2) < 0:
            break
        chosen.append(number)
    gap = ["…"] if 0 < len(chosen) < len(lines) else []
    return "; ".join([*gap, *(lines[number] for number in sorted(chosen))])


def _comments(output: str) -> Iterator[str]:
    for body in re.findall(_BODY, output)[-10:]:
        with suppress(msgspec.DecodeError):
            text = re.sub(_HIDDEN, "", msgspec.json.decode(body, type=str))
            yield excerpt(" ".join(passage.text for passage in passages(text)), COMMENT_WIDTH)
