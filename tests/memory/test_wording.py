import pytest

from agent_relay.memory.wording import split_sentences, terms


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Really?! Yes…  Go\non", ["Really?!", "Yes…", "Go", "on"]),
        (
            "Pin it, e.g. to 1.2, i.e. exactly. Done.",
            ["Pin it, e.g. to 1.2, i.e. exactly.", "Done."],
        ),
        ("好了。还要吗？要", ["好了。", "还要吗？", "要"]),
    ],
)
def test_where_sentences_end(text, sentences):
    assert split_sentences(text) == sentences


def test_a_stem_keeps_three_letters():
    assert terms("caches cached caching uses red") == {"cach", "use", "red"}
