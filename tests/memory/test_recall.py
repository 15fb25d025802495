import pytest

from agent_relay.memory import recall, resume
from tests.support.builders import assistant, compaction, edit, read, run, tool, user
from tests.support.ledgers import ALL_GONE, NONE_GONE, REASON, call_of, ledger_of, timeout_case


def after(step, view=ALL_GONE):
    return recall.on_tool(ledger_of(*timeout_case()), call_of(step), step[1].result, view)


@pytest.mark.parametrize(
    "step",
    [
        read("/project/config.py"),
        run("sed -n 1,9p config.py"),
        edit("config.py", "a", "b"),
        run("pytest -x", "E   TimeoutError: gave up after 31 s", 1),
        run("python app.py", 'File "/project/config.py", line 3\nKeyError', 1),
    ],
)
def test_an_event_recalls_what_has_left_the_window_once(step):
    found = after(step)

    assert REASON in found.text
    assert not after(step, recall.View(ALL_GONE.left, set(found.facts))).text
    assert not after(step, NONE_GONE).text


@pytest.mark.parametrize(
    "step", [read("other.py"), run("make", "config.py built"), run("make", "error: no disk", 1)]
)
def test_other_events_are_met_with_silence(step):
    assert after(step) == recall.Recall()


def test_a_file_recalls_the_rule_that_names_it():
    assert "Never touch schema.sql." in after(read("db/schema.sql")).text


@pytest.mark.parametrize("prompt", ["What was JOB-71 about?", "JOB-71是什么？"])
def test_a_prompt_recalls_a_name_that_only_the_archive_has(prompt):
    messages = [user("JOB-71 is due on Friday."), user("JOB-712 is not."), user(prompt)]
    ledger = ledger_of(*messages)

    def found(window_start):
        view = recall.View(lambda message_id: message_id < window_start)
        return recall.on_prompt(prompt, ledger, view, lambda name: messages[::-1]).text

    assert "due on Friday" in found(2)
    assert not found(1)


def test_a_files_history():
    ledger = ledger_of(*read("config.py"), *timeout_case())
    history = recall.file_history(ledger, "config.py")
    assert REASON in history
    assert "last read, changed since" in history


def resumed(*answer):
    plan = tool("update_plan", {"steps": [{"text": "Write the changelog", "status": "pending"}]})
    return resume.missed(ledger_of(*timeout_case(), *plan, compaction(), *map(assistant, answer)))


def test_the_resume_check_supplies_only_what_was_missed():
    goal = "The goal is a passing upload test."
    assert resumed() is None
    assert all(text in resumed("OK.").text for text in ("the goal", REASON, "the changelog"))
    assert "the goal" not in resumed(goal).text
    assert not resumed(f"{goal} Keep timeout at 60. Next I write the changelog.").text


def test_the_summariser_is_asked_for_the_reasons_that_we_lack():
    text = resume.steering(ledger_of(*timeout_case(), *edit("cache.py", "a", "b")))
    assert "cache.py" in text
    assert "config.py" not in text


def test_a_reason_that_several_changes_share_is_recalled_once():
    changes = [*edit("a.py", "x = 1", "x = 2", saying=REASON), *edit("a.py", "y = 1", "y = 2")]
    found = recall.on_tool(ledger_of(*changes), call_of(read("a.py")), None, ALL_GONE)

    assert found.text.count(REASON) == 1
