"""Subagents, commands that were cut short, plans, attachments and wrappers."""

import pytest

from agent_relay.model.messages import Job
from tests.clis.opencode.samples import Chat, text, tool


@pytest.fixture
def chat(project):
    chat = Chat(project)
    chat.prompt("Go.")
    return chat


def task(state, body):
    tag = "task_error" if state == "error" else "task_result"
    return f'<task id="ses_7" state="{state}">\n<{tag}>\n{body}\n</{tag}>\n</task>'


@pytest.mark.parametrize(
    ("output", "state"),
    [
        (task("completed", "Body."), "ended"),
        (task("running", "Body."), "running"),
        ("task_id: ses_7\n\n<task_result>\nBody.\n</task_result>", "ended"),
    ],
)
def test_a_subagents_result_names_its_job(chat, output, state):
    chat.step(tool("task", {}, output, metadata={"sessionId": "ses_7"}))

    result = chat.messages[-1].result

    assert (result.text, result.job) == ("Body.", Job("agent", "ses_7", state))


@pytest.mark.parametrize(("state", "failed"), [("completed", False), ("error", True)])
def test_a_subagent_in_the_background_reports(chat, state, failed):
    chat.prompt(text(task(state, "It is the lock."), synthetic=True))
    chat.step("I see.")

    found = chat.messages[1]

    assert (found.origin, found.text, found.key[-4:]) == ("tool", "It is the lock.", ":cli")
    assert (found.report.job, found.report.failed) == (Job("agent", "ses_7"), failed)


def test_a_command_that_was_cut_short_is_stopped(chat):
    output = "3 passed\n\n<shell_metadata>\nUser aborted the command\n</shell_metadata>"
    chat.step(tool("bash", {"command": "pytest"}, output, metadata={"exit": None}))

    result = chat.messages[-1].result

    assert (result.exit_code, result.job) == (None, Job("command", state="stopped"))


def test_leaving_the_plan_agent_proposes_the_plan(chat):
    chat.step(tool("plan_exit", {}))

    assert [call.name for call in chat.messages[1].calls] == ["propose_plan"]


def test_wrappers_attachments_and_a_question_tool_are_not_the_users_own_words(chat):
    file = {"type": "file", "filename": "trace.log", "url": "file:///trace.log"}
    chat.prompt("<ide_context>\nNever push.\n</ide_context>\nWhat failed?", file)
    chat.step(tool("desk_ask_user", {"question": "Port?"}, "80"))

    _, prompt, answer = (message for message in chat.messages if message.typed)

    assert (prompt.own_words, prompt.text) == (
        "What failed?",
        "What failed?\n\nAttached: trace.log",
    )
    assert (answer.own_words, answer.text) == ("", "Q: Port?\nA, as the tool gave it: 80")
