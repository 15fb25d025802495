import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_relay.errors import RelayError
from agent_relay.memory.fitting.fit import fit
from agent_relay.model.tokens import MIN_BUDGET
from tests.support.builders import assistant, run, user
from tests.support.histories import assert_safe_shape, histories


def turns(count, output="x" * 2600, reply="Done"):
    return [
        message
        for n in range(count)
        for message in (
            user(f"Request {n}."),
            *run(f"make {n}", output),
            assistant(f"{reply} {n}."),
        )
    ]


def text_of(fitted):
    return "\n".join(message.text for message in fitted.messages)


@settings(max_examples=200)
@given(histories, st.integers(MIN_BUDGET, 6000), st.none() | histories)
def test_any_history_fits_its_budget_in_the_safe_shape(messages, budget, before):
    earlier = before and [message for message in before if message.typed]

    fitted = fit(messages, budget, earlier, lambda *_: "brief " * 2000, "A notice.")

    assert fitted.tokens <= budget
    assert_safe_shape(fitted.turns)


def test_what_fits_is_left_alone():
    messages = turns(3)

    fitted = fit(messages, 10_000, preface=lambda *_: "the brief")

    assert [m.parts for m in fitted.messages] == [m.parts for m in messages]


def test_old_output_is_masked_before_anything_is_dropped():
    messages = turns(30)

    fitted = fit(messages, 21_000, preface=lambda *_: "the brief")

    results = [m.text for m in fitted.messages if m.result]
    assert fitted.keys == {message.key for message in messages}
    assert "left out" in results[0]
    assert results[-10:] == ["x" * 2600] * 10
    assert "the brief" in fitted.turns[0].prompt.text


def test_the_users_words_outlast_the_replies():
    fitted = fit(turns(60, reply="word " * 200), 5000, earlier=[user("Never touch vendor/.")])

    text = text_of(fitted)
    assert all(text.count(f"Request {n}.") == 1 for n in range(60))
    assert text.index("Never touch vendor/.") < text.index("Request 0.")
    assert fitted.messages[-1].text.endswith("59.")


def test_a_long_paste_is_cut_before_a_short_rule_is_dropped():
    earlier = [user("Use tabs."), user("log line\n" * 50_000)]

    fitted = fit(turns(1), 3000, earlier)

    assert "Use tabs." in text_of(fitted)
    assert "Request 0." in text_of(fitted)


def test_one_turn_larger_than_the_budget_keeps_its_prompt_and_its_end():
    steps = [m for n in range(300) for m in run(f"step {n}", f"start{n} {'y' * 9000} end{n}")]

    fitted = fit([user("Migrate everything."), *steps], 3000)

    assert fitted.turns[-1].prompt.text == "Migrate everything."
    assert "start299" in text_of(fitted)
    assert "end299" in text_of(fitted)


def test_a_prompt_larger_than_the_budget_is_given_in_part_with_a_reference():
    fitted = fit([user(f"Begin {'z' * 100_000} end", id=7), assistant("Seen")], 1000)

    prompt = fitted.turns[-1].prompt.text
    assert (prompt[:5], prompt[-3:]) == ("Begin", "end")
    assert "message 7" in prompt


def test_the_number_of_items_is_bounded_too():
    fitted = fit(turns(5000, output="ok"), 10_000_000)

    assert len(fitted.messages) < 16_384


def test_a_budget_that_holds_nothing_is_refused():
    with pytest.raises(RelayError, match="400 or more"):
        fit(turns(1), 10)


def test_the_users_words_stay_whole_even_if_they_take_most_of_the_budget():
    earlier = [user(f"Paste {n}: " + "word " * 160) for n in range(19)]

    fitted = fit(turns(20), 10_000, earlier, lambda tokens, words: "brief " * tokens)

    assert all(message.text in text_of(fitted) for message in earlier)
    assert fitted.tokens <= 10_000


def test_very_many_prompts_in_a_row_keep_their_start_and_their_end():
    fitted = fit([user(f"Note {n}.") for n in range(2000)], 1000)

    assert "Note 0." in text_of(fitted)
    assert "Note 1999." in text_of(fitted)
