from hypothesis import given
from hypothesis import strategies as st

from agent_relay.shell.plain import plain_words
from agent_relay.shell.syntax import parse


@given(st.lists(st.sampled_from(["a", " ", "\\|", "\\.", "\\\\", '\\"', "\\$", "'", ";"])))
def test_a_quoted_pattern_is_the_same_word_with_or_without_the_parser(pieces):
    command = f'grep "x{"".join(pieces)}" a.py'
    assert plain_words(command) in ([], parse(f"({command})").steps[1].words)


def test_alternatives_in_a_search_need_no_parser():
    assert plain_words('grep -n "old\\|new" a.py') == ["grep", "-n", "old\\|new", "a.py"]
