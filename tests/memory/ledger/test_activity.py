import pytest

from tests.support.builders import assistant, edit, read, run, tool, user
from tests.support.ledgers import REASON, ledger_of, timeout_case


def test_a_change_knows_its_causes():
    (change,) = ledger_of(*timeout_case()).work.changes

    assert (change.step, change.action, change.target) == (4, "replace", "config.py")
    assert change.what == "`timeout = 30` → `timeout = 60`"
    assert change.reason.text == REASON
    assert "TimeoutError" in change.failure.text
    assert change.depends_on == [1, 3]


def test_a_reason_is_absent_rather_than_invented():
    ledger = ledger_of(
        *read("a.py", saying="Let me look."),
        *edit("a.py", "x", "y"),
        *edit("b.py", "x", "y", saying="It needs y."),
        *edit("c.py", "x", "y"),
    )
    assert [bool(change.why) for change in ledger.work.changes] == [False, True, False]


def test_a_reason_may_come_after_the_change():
    after = assistant("Done. I raised retries because the server drops the first call.")
    (change,) = ledger_of(*edit("a.py", "retries = 1", "retries = 3"), after).work.changes
    assert "drops the first call" in change.why


def test_one_file_under_several_spellings():
    ledger = ledger_of(*run("cat ./src/a.py"), *edit("/project/src/a.py", "x", "y"))
    assert list(ledger.work.files) == ["src/a.py"]
    assert ledger.work.get("src\\a.py").changed_since_read


def plan(*statuses):
    steps = [{"text": f"step {n}", "status": status} for n, status in enumerate(statuses)]
    return tool("update_plan", {"steps": steps})


def reads():
    return [*read("a.py"), *read("b.py"), *run("cat c.py")]


@pytest.mark.parametrize(
    ("messages", "reached"),
    [
        (edit("a.py", "x", "y"), False),
        ([*edit("a.py", "x", "y"), *reads()], False),
        ([*edit("a.py", "x", "y"), *run("make test", "boom", 2)], False),
        ([*edit("a.py", "x", "y"), *plan("in_progress")], False),
        ([*edit("a.py", "x", "y"), *run("make test")], True),
        ([*edit("a.py", "x", "y"), *plan("completed", "pending")], True),
        ([*edit("a.py", "x", "y"), assistant("Done."), user("Next.")], True),
        (reads(), True),
    ],
)
def test_breakpoints(messages, reached):
    assert bool(ledger_of(user("Go."), *messages).breakpoint) == reached


@pytest.mark.parametrize(
    ("remark", "announcement", "is_reason"),
    [
        ("Uploads are slow, so the timeout must rise.", "Updating it now.", True),
        ("It is slow because config.py gives up early.", "Updating it now.", True),
        ("上传测试要跑45秒，30秒会挂。", "", True),
        ("The linter fails because of a stale cache.", "Updating it now.", False),
        ("Let me look at config.py.", "", False),
    ],
)
def test_a_reason_outlasts_the_reading_before_its_edit(remark, announcement, is_reason):
    looking = read("config.py", saying=remark)
    editing = edit("config.py", "UPLOAD_TIMEOUT = 30", "UPLOAD_TIMEOUT = 60", saying=announcement)

    (change,) = ledger_of(*looking, *editing).work.changes

    assert (remark in change.why) == is_reason


def test_an_error_is_no_reason_for_other_work():
    ledger = ledger_of(
        *run("pytest", "E  TimeoutError in client.py", 1),
        *edit("config.py", "a = 1", "a = 2"),
        *edit("README.md", "teh", "the", saying="And a typo."),
        *edit("client.py", "b = 1", "b = 2", saying="The client too."),
    )

    assert [bool(change.failure) for change in ledger.work.changes] == [True, False, True]
