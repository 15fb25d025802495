"""The right conversation, with what the real CLIs record."""

import json
import shlex

from tests.support.waiting import wait_until


def test_a_conversation_goes_on_after_a_rename(each_cli, sandbox):
    before = sandbox.new_project("atlas")
    each_cli.relayed("Remember the heron.", cwd=before)

    each_cli.relayed("Go on.", cwd=before.rename(sandbox.root / "globe"))

    assert "Remember the heron." in each_cli.model.last.text
    assert "has been renamed" in each_cli.model.last.text


def test_worktrees_that_are_gone_are_found(claude, codex, sandbox, agent_relay):
    for cli, name in ((claude, "project-maps"), (codex, "anywhere")):
        sandbox.run("git", "worktree", "add", "-b", f"by-{cli.name}", tree := sandbox.root / name)
        cli.run("Remember the heron.", cwd=tree)
        sandbox.run("git", "worktree", "remove", "--force", tree)

    hits = json.loads(agent_relay("search", "heron", "--json").stdout)

    assert {hit["cli"] for hit in hits} == {"claude", "codex"}


def test_a_parent_that_goes_on_stays_the_parent(claude, agent_relay):
    claude.run("Start.")
    (parent,) = claude.thread_ids()
    claude.run("Branch.", "--fork-session", resume=parent)
    for _ in range(2):
        claude.run("Go on.", resume=parent)

    sessions = json.loads(agent_relay("sessions", "--json").stdout)

    assert {session["kind"]: session["messages"] for session in sessions} == {"main": 6, "fork": 4}


def test_each_terminal_keeps_its_task(claude, codex, terminal):
    def run(screen, cli, prompt, *ours):
        words = shlex.join(["agent-run", *ours, cli.name, *cli.headless(prompt)])
        screen.send(f"{words}; echo ended-$((0+{len(prompt)}))")
        screen.wait_for(f"ended-{len(prompt)}")

    first, second = terminal("sh"), terminal("sh")
    run(second, claude, "Mend the heron.", "--new")
    run(first, claude, "Feed the otter now.", "--new")

    words = shlex.join(["agent-run", "codex", *codex.headless("Go on.")])
    second.send(words)
    second.wait_for("Feed the otter now.", "Continue that one")
    second.press("Enter")

    assert "Mend the heron." in codex.model.wait_for("Go on.").text
    assert "otter" not in codex.model.last.text


def test_a_session_follows_cd(claude, sandbox, agent_relay):
    other = sandbox.new_project("other")
    claude.script("It is a heron.")
    screen = claude.open()
    claude.say(screen, "Name the bird.")
    screen.wait_for("It is a heron.")
    claude.command(screen, f"/cd {other}", lambda shown: "Yes, move here" in shown)

    def agree():  # the dialog ignores keys at first
        shown = screen.screen
        screen.press("Enter" if "\u276f Yes, move here" in shown else "End")
        return "Moved to" in shown

    wait_until(agree)

    assert "It is a heron." in agent_relay("show", cwd=other).stdout
