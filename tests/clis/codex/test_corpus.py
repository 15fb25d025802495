"""Real rollouts of many versions."""

from itertools import pairwise

import pytest

from agent_relay.model.tokens import message_tokens
from tests.clis.codex.rollout import batches, live
from tests.support.corpus import corpus_files

pytestmark = [
    pytest.mark.corpus,
    pytest.mark.parametrize("path", corpus_files("codex"), ids=lambda path: path.name),
]


def growth_and_estimate(messages):
    """How much the prompt grew from reply to reply, and our estimate of the messages between."""
    reported = [n for n, message in enumerate(messages) if message.usage]
    growth = estimate = 0
    for first, second in pairwise(reported):
        between = messages[first:second]
        added = messages[second].usage.input_tokens - messages[first].usage.input_tokens
        if added > 0 and not any(message.compaction for message in between):
            growth += added
            estimate += sum(map(message_tokens, between))
    return growth, estimate


def test_all_is_understood_and_every_result_has_its_call(path):
    read = batches(path)
    messages = [message for batch in read for message in batch.messages]
    called = {call.id for message in messages for call in message.calls}

    assert not sum(batch.skipped for batch in read)
    assert len({message.key for message in messages}) == len(messages)
    assert {"", *called} >= {message.result.call_id for message in messages if message.result}
    assert not any(m.text.startswith(("<", "# Context", "# AGENTS")) for m in messages if m.typed)


def test_the_token_estimate_is_at_most_a_tenth_under_the_recorded_usage(path):
    growth, estimate = growth_and_estimate(live(batches(path)))

    assert estimate >= 0.9 * growth > 0
