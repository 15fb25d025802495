import json

import pytest

from tests.support.builders import compaction, edit, stored
from tests.support.ledgers import REASON, timeout_case


@pytest.fixture(autouse=True)
def session(relay, project):
    undo = edit("/project/config.py", "timeout = 60", "timeout = 30")
    stored(relay, [*timeout_case(), compaction("Work."), *undo], project=project)


def test_brief(agent_relay):
    answer = json.loads(agent_relay("brief", "--json").stdout)
    assert REASON in answer["brief"]
    assert agent_relay("brief", answer["session_id"]).stdout == answer["brief"] + "\n"


def test_pin_and_unpin(agent_relay):
    agent_relay("pin", "回答", "要简短")
    agent_relay("unpin", "SCHEMA.sql")

    brief = agent_relay("brief").stdout
    assert "回答 要简短" in brief
    assert "Never touch" not in brief
    retired = json.loads(agent_relay("unpin", "简短", "--json").stdout)
    assert retired == [{"text": "回答 要简短", "message_id": None}]
    assert json.loads(agent_relay("pin", "--json").stdout) == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["pin", " "], "empty"), (["pin", "x" * 5000], "Shorten"), (["unpin", "tabs"], "No rule")],
)
def test_bad_rules_are_refused(agent_relay, arguments, cause):
    done = agent_relay(*arguments, check=False)
    assert done.returncode == 1
    assert cause in done.stderr


def test_eval(agent_relay):
    steps = [json.loads(line) for line in agent_relay("eval", "--steps").stdout.splitlines()]

    assert [step["reversal"] for step in steps] == [False, False, False, True]
    assert json.loads(agent_relay("eval", "--json").stdout)["after_compaction"]["breaks"] == 1
    assert "100.0%" in agent_relay("eval", "session").stdout


def test_the_action_log_comes_as_fields(agent_relay, relay, project):
    stored(relay, timeout_case(), session="raised", project=project)

    (change,) = json.loads(agent_relay("brief", "raised", "--json").stdout)["action_log"]

    assert (change["action"], change["target"][-9:]) == ("replace", "config.py")
    assert REASON in change["reason"]
    assert max(change["depends_on"]) < change["step"]


@pytest.mark.parametrize("slip", ["pend", "you", "#7", "all"])
def test_an_unclear_match_retires_nothing(agent_relay, slip):
    agent_relay("pin", "Tell me when you call on a dependency, as in bug #7.")

    assert agent_relay("unpin", slip, check=False).returncode == 1
    assert "a dependency" in agent_relay("pin").stdout
