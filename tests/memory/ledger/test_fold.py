import msgspec
from hypothesis import given
from hypothesis import strategies as st

from agent_relay.memory.ledger.fold import Ledger
from tests.support.builders import assistant, compaction, edit, read, run, user
from tests.support.ledgers import ledger_of, numbered

PATHS, TEXTS = st.sampled_from(["a.py", "b/c.py"]), st.sampled_from(["", "x = 1", "Never y."])
STEPS = st.one_of(
    st.builds(edit, PATHS, TEXTS, TEXTS, saying=TEXTS),
    st.builds(read, PATHS),
    st.builds(run, st.sampled_from(["pytest", "git restore a.py"]), TEXTS, st.integers(0, 1)),
    st.builds(lambda say, text: [say(text)], st.sampled_from([user, assistant, compaction]), TEXTS),
)


@given(st.lists(STEPS, max_size=12))
def test_a_checkpoint_after_every_message_changes_nothing(steps):
    messages, ledger = numbered([message for step in steps for message in step]), Ledger()
    for message in messages:
        ledger = msgspec.json.decode(msgspec.json.encode(ledger.fold([message])), type=Ledger)
    assert ledger == Ledger().fold(messages)


def test_the_ledger_stops_growing():
    def size(turns):
        messages = []
        for n in range(turns):
            messages += [user(f"Never use option {n}."), *edit(f"{n}.py", "x", "y"), compaction()]
            messages += [*run(f"tool{n}", "no", n % 2), assistant("Done.")]
        return len(msgspec.json.encode(ledger_of(*messages)))

    assert size(2400) < 1.2 * size(800)
