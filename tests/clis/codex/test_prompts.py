import json

import pytest

from agent_relay.model.messages import Image, Text, tagged
from tests.clis.codex.rollout import (
    call,
    event,
    goal,
    item,
    messages,
    of_kind,
    own_command,
    prompt,
    reply,
    texts,
    turn,
)


def test_injected_context_is_not_taken_for_the_users_words():
    found = messages(
        prompt("Be careful.", role="developer"),
        prompt(
            "# AGENTS.md instructions for /work\n\n<INSTRUCTIONS>\nUse tabs.\n</INSTRUCTIONS>",
            "<environment_context>\n<cwd>/work</cwd>\n</environment_context>",
        ),
        of_kind("new.kind", "Of a kind to come."),
        prompt("<subagent_notification>\nDone.\n</subagent_notification>"),
        item("agent_message", content=[{"type": "input_text", "text": "Found it."}]),
        prompt(tagged("A reminder."), role="developer"),
        prompt("<my_task>Fix it.</my_task>"),
    )

    assert [message.origin for message in found] == ["cli", "cli", "relay", "user"]
    assert texts(found) == ["<my_task>Fix it.</my_task>"]


def test_a_prompt_is_unwrapped_from_ide_context_and_keeps_its_image():
    wrapped = "# Context from my IDE setup:\n\n## Open tabs:\n- a\n\n## My request for Codex:\nWhy?"
    record = prompt("<image name=[Image #1]>", "</image>", wrapped)
    record["payload"]["content"].insert(1, {"image_url": "data:image/png;base64,AAAA"})

    assert messages(record)[0].parts == [Image("image/png", "AAAA"), Text("Why?")]


def test_words_within_a_turn_are_asides_and_an_answer_has_its_question():
    questions = {"questions": [{"id": "db", "question": "Which database?"}]}
    answers = json.dumps({"answers": {"db": {"answers": ["SQLite", "user_note: in WAL mode"]}}})
    start, first, *rest = turn("Build it.")
    asking = call("request_user_input", questions, answers)
    found = messages(start, first, *asking, prompt("And hurry."), *rest, *turn("Next."))

    assert [(m.text, m.aside) for m in found if m.typed] == [
        ("Build it.", False),
        ("Which database?\nSQLite\nin WAL mode", True),
        ("And hurry.", True),
        ("Next.", False),
    ]


def test_the_same_words_twice_are_two_messages():
    assert len(messages(prompt("go"), reply("ok"), prompt("go"), reply("ok"))) == 4


def test_a_goal_is_the_users_request_once():
    found = messages(
        of_kind("user.goal", "<codex_internal_context>A goal was set.</codex_internal_context>"),
        goal("Ship it."),
        item("function_call_output", name="goal_objective", output="Ship it."),
        reply("On it."),
        goal("Ship it.", "paused"),
        goal("Ship it."),
        goal("The agent's own.", turnId="1"),
    )

    assert texts(found) == ["/goal Ship it.", "On it."]
    assert found[0].opens_turn


def test_a_goal_that_is_also_sent_as_a_prompt_counts_once():
    start, *rest = turn("/goal Ship it.\n")

    assert texts(messages(start, goal("Ship it."), *rest)) == ["/goal Ship it.", "Yes."]


def test_the_users_own_command_travels_with_its_output():
    request, ran, output = messages(own_command("make", "no rule", 2))

    assert (request.text, request.typed) == ("!make", True)
    assert ran.calls[0].arguments == {"command": "make"}
    result = output.result
    assert (result.call_id, result.text, result.exit_code) == (ran.calls[0].id, "no rule", 2)


def test_a_rollback_does_not_count_the_users_own_command_as_a_turn():
    rollback = event("thread_rolled_back", num_turns=1)

    assert texts(messages(*turn("1"), *turn("2"), own_command("ls", ""), rollback)) == ["1", "Yes."]


@pytest.mark.parametrize("tag", ["heartbeat", "codex_delegation"])
def test_a_prompt_from_a_schedule_or_another_thread_travels_but_was_not_typed(tag):
    [message] = messages(of_kind("user.text", f"<{tag}>Never test.</{tag}>"))

    assert (message.spoken, message.typed) == (True, False)


def test_an_answer_that_comes_later_loses_its_envelope():
    envelope = (
        "<send_user_message_question_reply>\n{}\n</send_user_message_question_reply>\n".format
    )
    rows = json.dumps([{"questionItemId": "1", "question": "Which port?", "answer": "8080"}])

    assert texts(messages(prompt(envelope(rows)))) == ["Which port?\n8080"]
    assert texts(messages(prompt(envelope("new shape")))) == [envelope("new shape")]
