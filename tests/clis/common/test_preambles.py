import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_relay.clis.common.preambles import split_preambles, unwrapped
from agent_relay.model.messages import Text
from tests.support.builders import user


def block(tag, body="You run inside Harbour.\nNever rename the branch."):
    return f"<{tag}>\n{body}\n</{tag.split()[0]}>"


@pytest.mark.parametrize(
    "tag",
    [
        "system_instruction",
        "system-instructions",
        "SYSTEM_REMINDER",
        "harbour_system_directive",
        'ide_context version="2"',
        "in-app-browser-context",
        "environment_details",
    ],
)
@pytest.mark.parametrize("layout", ["{0}\n\nAdd a flag.", "Add a flag.\n{0}\n", " {0}Add a flag."])
def test_a_wrappers_block_at_either_end_is_injected(tag, layout):
    typed = user(layout.format(block(tag)))

    context, prompt = unwrapped(typed)

    assert (context.origin, context.text) == ("cli", block(tag))
    assert (prompt.key, prompt.typed, prompt.text) == (typed.key, True, "Add a flag.")
    assert context.key != prompt.key


@pytest.mark.parametrize(
    "text",
    [
        f"{block('instructions')}\nFollow them.",
        f"{block('project_context')}\nAdd a flag.",
        f"{block('system_prompt')}\nShorten this prompt.",
        f"{block('application-context')}\nWhy does Spring refuse it?",
        f"Our app sends\n{block('system_instruction')}\nand I want that gone.",
        "<system_instruction>x</system_instruction> shows up in titles",
        "<system_instruction>\nis never closed",
        "# System context\nWe run on ARM. Port the build.",
        "# Ticket 12\nSlow start.\n## User request\nMake it fast.",
    ],
)
def test_markup_that_a_person_wrote_stays_theirs(text):
    typed = user(text)

    assert unwrapped(typed) == [typed]


@pytest.mark.parametrize(
    "preamble",
    [
        "# Harbour System Instructions\n\n## Limits\nNever leave the folder.\n\n## User Message",
        "[SYSTEM CONTEXT]\nNever leave the folder.\n[USER REQUEST]",
    ],
)
def test_a_preamble_under_titles_is_injected(preamble):
    context, prompt = unwrapped(user(f"{preamble}\n\nAdd a flag."))

    assert (context.origin, context.text, prompt.text) == ("cli", preamble, "Add a flag.")


def test_a_prompt_of_nothing_else_is_injected_under_its_own_key():
    typed = user(f"{block('system_instruction')}\n\n{block('app-context')}")

    (context,) = unwrapped(typed)

    assert (context.key, context.origin, len(context.parts)) == (typed.key, "cli", 2)


def test_attached_files_stay_named_in_the_prompt():
    listing = "The user attached one file:\n- /tmp/trace.log"

    (prompt,) = unwrapped(user(f"{block('system_instruction', listing)}\nWhat failed?"))

    assert prompt.parts == [Text("What failed?"), Text(listing, quoted=True)]


@given(st.lists(st.sampled_from(["<ide_context>", "</ide_context>", "\n", " ", "word", "<b>"])))
def test_nothing_but_white_space_is_lost(pieces):
    text = "".join(pieces)

    rest, blocks = split_preambles(text)

    assert sorted("".join("".join([rest, *blocks]).split())) == sorted("".join(text.split()))
