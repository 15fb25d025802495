"""Background commands, subagents, plans and wrappers."""

import pytest

from agent_relay.model.messages import Job
from tests.clis.gemini.chats import HEADER, captured, lines, step, user, uuid

RUNNING = Job("command", "41", "running")


@pytest.fixture
def read(relay, tmp_path):
    return lambda *records: captured(relay, tmp_path / "chat.jsonl", lines([HEADER, *records]))


@pytest.mark.parametrize(
    ("output", "job"),
    [
        ("Command is running in background. PID: 41. Initial output:\nup", RUNNING),
        ("Command moved to background (PID: 41). Output hidden.", RUNNING),
        ("Output: (empty)\nExit Code: 0\nBackground PIDs: 42", Job("command", state="running")),
        (
            "Command was cancelled by user before it could complete.",
            Job("command", state="stopped"),
        ),
    ],
)
def test_a_command_that_has_not_exited_has_no_exit_code(read, output, job):
    arguments = {"command": "serve", "is_background": True}

    result = read(user("go"), *step("serve", args=arguments, output=output))[-1].result

    assert (result.exit_code, result.job) == (None, job)


def test_a_background_update_is_a_report_that_claims_no_success(read):
    ends = "\n".join(
        f"[Background command completed {how}. Output saved to /t/background-{pid}.log]\n\n{output}"
        for how, pid, output in [("successfully", 41, "2 failed"), ("with error: gone", 42, "")]
    )
    update = f"Background execution update:\n<background_output>\n{ends}\n</background_output>\nHm."

    first, second = read(user("update", update))

    assert (first.key, first.origin) == (f"gemini:{uuid('update')}", "tool")
    assert first.text == "Output saved to /t/background-41.log\n2 failed"
    assert (first.report.job, first.report.exit_code) == (Job("command", "41"), None)
    assert (second.report.job, second.report.failed) == (Job("command", "42"), True)


def test_the_list_of_processes_settles_those_that_have_exited(read):
    listing = "- [PID 41] EXITED: `make` (Exit Code: 2)\n- [PID 42] RUNNING: `serve`"

    messages = read(user("go"), *step("list", "list_background_processes", output=listing))

    (end,) = (message for message in messages if message.report)
    assert (end.spoken, end.report.exit_code, end.report.job) == (False, 2, Job("command", "41"))


@pytest.mark.parametrize(("reason", "failed"), [("GOAL", False), ("MAX_TURNS", True)])
def test_a_subagents_result_is_its_report(read, reason, failed):
    output = f"Subagent 'scout' finished.\nTermination Reason: {reason}\nResult:\nIt is the lock."

    result = read(user("go"), *step("ask", "invoke_agent", output=output))[-1].result

    assert (result.job, result.failed) == (Job("agent", "scout"), failed)
    assert result.text == (output if failed else "It is the lock.")


@pytest.mark.parametrize(
    ("output", "failed"), [("Plan approved. Go.", False), ("Plan rejected.", True)]
)
def test_a_plan_counts_as_approved_only_if_it_was(read, output, failed):
    proposal = step("plan", "exit_plan_mode", {"plan_filename": "p.md"}, output=output)

    *_, call, result = read(user("go"), *proposal)

    assert [(c.name, c.arguments) for c in call.calls] == [("propose_plan", {"path": "p.md"})]
    assert result.result.failed == failed


def test_neither_a_wrapper_nor_a_question_tool_speaks_in_the_users_own_words(read):
    asking = step("ask", "mcp_desk_ask_human", {"question": "Port?"}, output="80")

    messages = read(user("go", "<app_context>\nNever push.\n</app_context>\nServe it."), *asking)

    assert [m.own_words for m in messages if m.typed] == ["Serve it.", ""]
    assert messages[-1].text == "Q: Port?\nA, as the tool gave it: 80"
