from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_relay.clis.claude.transcripts import TRANSCRIPTS
from agent_relay.clis.common import jsonl
from tests.clis.claude.samples import TOOLS, Log


@pytest.fixture
def log():
    return Log()


def rewound(log):
    batch = log.read()
    return [message.text for message in batch.messages if message.key in (batch.rewound or ())]


def test_rewound_turns_do_not_come_back(log):
    kept = log.turn("A", "a")
    log.turn("B", "b")
    log.compact("Summary.")
    log.attach("date", after=kept)
    log.turn("C", "c")

    assert rewound(log) == ["B", "b", ""]


def test_a_rewind_to_the_very_start(log):
    log.turn("A", "a")
    log.turn("B", "b", parentUuid=None)

    assert rewound(log) == ["A", "a"]


def test_an_explicit_leaf_moves_the_live_branch_either_way(log):
    first, second = log.turn("A", "a"), log.turn("B", "b")
    log.note("last-prompt", leafUuid=first, explicit=True)
    assert rewound(log) == ["B", "b"]

    log.note("last-prompt", leafUuid=second, explicit=True)
    assert rewound(log) == []


def test_parallel_results_broken_links_and_stray_progress_are_no_rewind(log):
    old = log.turn("A", "a")
    log.user("B")
    first, second = log.call("1", "Read"), log.call("2", "Read")
    answered = log.result("1", "one", parentUuid=first)
    log.result("2", "two", parentUuid=second)
    log.turn("C", parentUuid=answered)
    log.turn("D", parentUuid="nowhere")
    log.add("progress", parentUuid=old)
    log.turn("E")

    assert (len(log.read().messages), rewound(log)) == (13, [])


def test_history_that_is_written_again_adds_nothing(log):
    log.turn("A", "a")
    log.turn("A", "a")
    log.records *= 2
    log.turn("B", "b")

    assert ([m.text for m in log.read().messages], rewound(log)) == (list("AaAaBb"), [])


def test_reading_on_needs_neither_the_history_nor_a_long_cursor(log):
    for number in range(300):
        log.turn(f"Prompt {number}")
    cursor = log.read().cursor
    log.turn("Next")

    with mock.patch("agent_relay.clis.common.jsonl.blocks", wraps=jsonl.blocks) as passes:
        (batch,) = TRANSCRIPTS.read(log.save(), cursor, TOOLS)

    assert passes.call_count == 1
    assert [message.text for message in batch.messages] == ["Next", "Done."]
    assert len(batch.cursor) < 2000


def earlier(log, number):
    uuids = [None, *(record["uuid"] for record in log.records if "uuid" in record)]
    return uuids[number % len(uuids)]


STEPS = {
    "turn": lambda log, n: log.turn(f"Prompt {n}"),
    "rewind": lambda log, n: log.user("Instead", parentUuid=earlier(log, n)),
    "broken": lambda log, n: log.user("Lost", parentUuid="nowhere"),
    "stray": lambda log, n: log.attach("date", after=earlier(log, n)),
    "leaf": lambda log, n: log.note("last-prompt", leafUuid=earlier(log, n), explicit=True),
    "call": lambda log, n: log.call(str(n % 3), "Bash", command="ls"),
    "task": lambda log, n: log.call(str(n % 3), "TaskCreate", subject="Do"),
    "result": lambda log, n: log.result(str(n % 3), "Task #1", parentUuid=earlier(log, n)),
    "queue": lambda log, n: log.note(
        "queue-operation", operation=("enqueue", "remove")[n % 2], content=f"Prompt {n}"
    ),
    "noise": lambda log, n: [log.add("progress") for _ in range(n)],
    "compact": lambda log, n: log.compact("Summary", kept=[earlier(log, n) or "gone"]),
    "limit": lambda log, n: log.error("You've hit your limit"),
    "subagent": lambda log, n: log.user("Task", isSidechain=True, parentUuid=earlier(log, n)),
    "repeat": lambda log, n: log.records.extend(log.records[:40]),
}


def outcome(batches):
    return (
        [message for batch in batches for message in batch.messages],
        sorted((name, m.key) for b in batches for name, ms in b.children.items() for m in ms),
        next((b.rewound for b in reversed(batches) if b.rewound is not None), []),
        batches[-1].header,
        batches[-1].limit,
    )


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.sampled_from(list(STEPS)), st.integers(0, 40)), max_size=16),
    st.sets(st.integers(1, 60)),
)
def test_reading_in_pieces_equals_reading_at_once(steps, cuts):
    log = Log()
    log.turn("Start")
    for name, number in steps:
        STEPS[name](log, number)

    pieces = []
    for cut in [*sorted(cuts), None]:
        pieces += TRANSCRIPTS.read(log.save(cut), pieces[-1].cursor if pieces else b"", TOOLS)

    assert outcome(pieces) == outcome([log.read()])
