"""The occupancy chart's geometry, in per cent of its width and height."""

from itertools import pairwise
from math import ceil, log10
from typing import NamedTuple

from agent_relay.relay.activity import Activity, Level, Switch

MAX_BARS = 140
LABEL_WIDTH = 14


class Bar(NamedTuple):
    x: float
    height: float
    level: Level
    """The fullest of those that it stands for."""


class Mark(NamedTuple):
    x: float
    switch: Switch
    message_id: int
    labelled: bool
    """There is room for its name before the next mark."""


class Chart(NamedTuple):
    top: int
    """The tokens at full height."""
    width: float
    bars: list[Bar]
    marks: list[Mark]


def chart_of(activity: Activity) -> Chart | None:
    levels = activity.levels
    if not levels:
        return None
    count = min(len(levels), MAX_BARS)
    width, top = 100 / count, _round_up(max(level.tokens for level in levels))
    edges = [ceil(number * len(levels) / count) for number in range(count + 1)]
    peaks = (max(levels[a:b], key=lambda level: level.tokens) for a, b in pairwise(edges))
    bars = [Bar(n * width, 100 * peak.tokens / top, peak) for n, peak in enumerate(peaks)]
    # A bar shows its peak, so a drop can first show in the bar that follows it.
    places = {ceil(s.step * count / len(levels)) * width: s for s in activity.switches}
    marks = [
        Mark(x, places[x], levels[places[x].step].message_id, following - x >= LABEL_WIDTH)
        for x, following in pairwise([*places, 100])
    ]
    return Chart(top, width, bars, marks)


def _round_up(tokens: int) -> int:
    step = 10 ** int(log10(max(tokens, 100))) // 5
    return int(max(1, ceil(tokens / step)) * step)
