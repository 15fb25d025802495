"""The proof and the pasted fallback, with the real CLIs."""

import json

import pytest

from agent_relay.clis import versions
from tests.support.builders import assistant, run, stored, user
from tests.support.releases import pretend
from tests.support.sandbox import CLI_BIN

pytestmark = pytest.mark.e2e

REAL_CODEX = f'exec {CLI_BIN / "codex"} "$@"'
REFUSE_HOOKS = "case $* in *hooks*) exit 2;; esac"
ROLLOUTS = "~/.codex/sessions/*/*/*/*.jsonl"


def proof(box, cli):
    findings = json.loads(box.agent_relay("doctor", "--prove", cli, "--json", check=False).stdout)
    return next(finding for finding in findings if finding["check"] == "proof")


def test_the_proof_passes_without_the_users_model_and_lifts_a_failure(each_cli, sandbox):
    versions.remember_proof(each_cli.name, passed=False)

    finding = proof(sandbox, each_cli.name)

    assert finding["status"] == "ok", finding
    assert not each_cli.model.requests
    assert not each_cli.thread_ids()
    assert not versions.unwritable(each_cli.name)


@pytest.mark.parametrize(
    ("change", "words", "remembered"),
    [
        (f"sed -i.old /function_call/d {ROLLOUTS}", "lacked the relayed call, result.", True),
        (f"rm {ROLLOUTS}", "did not resume our thread", True),
        (REFUSE_HOOKS, "does not start with what", False),
    ],
)
def test_the_proof_fails_on_a_release_that_has_changed(codex, sandbox, change, words, remembered):
    pretend(sandbox, "codex", "9.0.0", f"{change}; {REAL_CODEX}")

    finding = proof(sandbox, "codex")

    assert finding["status"] == "broken"
    assert words in finding["text"]
    assert bool(versions.unwritable("codex")) == remembered


def test_after_a_failed_proof_the_history_is_pasted_and_stored_once(each_cli, relay, project):
    history = [user("Count the pears."), *run("wc -l pears", "17 pears"), assistant("Seventeen.")]
    stored(relay, history, project=project)
    versions.remember_proof(each_cli.name, passed=False)

    for prompt, answer in (("And the plums?", "Nine."), ("And the figs?", "Four.")):
        each_cli.script(answer)
        result = each_cli.relayed(prompt, ours=["--session", "session"])

    assert "not as native history" in result.stderr
    assert not each_cli.model.last.calls
    for text in ("Count the pears.", "wc -l pears", "17 pears", "plums?", "Nine.", "figs?"):
        assert each_cli.model.last.text.count(text) == 1
    said = [m.text for m in relay.store.messages.history("session") if m.spoken]
    assert said[len(history) :] == ["And the plums?", "Nine.", "And the figs?", "Four."]


def test_a_release_too_old_for_hooks_still_gets_native_history(codex, sandbox, relay, project):
    stored(relay, [user("Count."), *run("wc -l pears"), assistant("Seventeen.")], project=project)
    pretend(sandbox, "codex", "0.129.0", f"{REFUSE_HOOKS}; {REAL_CODEX}")

    result = codex.relayed("Go on.", ours=["--session", "session"])

    assert "runs without the brief and recall" in result.stderr
    assert "wc -l pears" in codex.model.last.calls[0].text
