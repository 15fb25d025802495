import json
import shutil

import pytest

from tests.support.transcripts import ClaudeFile


@pytest.fixture
def server(sandbox, new_sandbox):
    """Another machine with the key."""
    box = new_sandbox()
    key = sandbox.agent_relay("sync", "key").stdout
    box.agent_relay("sync", "key", "--set", input=f"\ufeff# a comment\r\n{key.strip()}\r\n")
    return box


def titles(box, folder):
    return [
        s["title"] for s in json.loads(box.agent_relay("sessions", "--json", cwd=folder).stdout)
    ]


def test_a_clone_at_another_path_gets_the_session_and_other_projects_do_not(sandbox, server):
    remote, clone = sandbox.root / "Dröp box" / "relay", server.root / "clone"
    server.run("git", "clone", sandbox.project, clone)
    ClaudeFile(sandbox.home, sandbox.project).turn("Shared")
    ClaudeFile(sandbox.home, sandbox.new_project("private")).turn("Private")
    sandbox.agent_relay("import")

    assert "Sent 2 messages" in sandbox.agent_relay("sync", remote).stdout
    report = json.loads(server.agent_relay("sync", remote, "--json", cwd=clone).stdout)

    assert (report["received"], report["problems"]) == (2, [])
    assert titles(server, clone) == ["Shared"]
    assert "Private" not in server.agent_relay("sessions", "--all-projects").stdout
    sandbox.agent_relay("sync", "--leave")
    assert "not synced" in sandbox.agent_relay("sync", "--leave", check=False).stderr


def test_a_repository_keeps_its_folders_name_beside_its_first_commit(sandbox, server):
    remote, ours, theirs = sandbox.root / "remote", sandbox.root / "app", server.root / "app"
    sandbox.run("git", "init", ours)
    theirs.mkdir()
    ClaudeFile(sandbox.home, ours).turn("Early")
    assert "folder:app" in sandbox.agent_relay("sync", remote, cwd=ours).stdout
    sandbox.run("git", "commit", "--allow-empty", "-m", "First", cwd=ours)
    ClaudeFile(sandbox.home, ours).turn("Late")
    assert "git:" in sandbox.agent_relay("sync", cwd=ours).stdout

    server.run("git", "clone", ours, clone := server.root / "clone")
    for folder in (theirs, clone):
        server.agent_relay("sync", remote, cwd=folder)
        assert sorted(titles(server, folder)) == ["Early", "Late"]


def test_conversations_in_subfolders_are_caught_up_with(sandbox):
    (inner := sandbox.project / "src").mkdir()
    thread = ClaudeFile(sandbox.home, inner)
    thread.turn("One")
    assert "Sent 2" in sandbox.agent_relay("sync", sandbox.root / "remote", cwd=inner).stdout
    thread.turn("Two")
    assert "Sent 2" in sandbox.agent_relay("sync").stdout


def test_a_copied_home_goes_on_with_its_session_at_another_path(sandbox, new_sandbox):
    ClaudeFile(sandbox.home, sandbox.project).turn("Shared")
    sandbox.agent_relay("sync", sandbox.root / "remote")
    copy = new_sandbox()
    shutil.copytree(sandbox.home / ".agent-relay", copy.home / ".agent-relay")
    copy.run("git", "clone", sandbox.project, clone := copy.root / "clone")

    copy.agent_relay("sync", cwd=clone)

    assert "Shared" in copy.agent_relay("show", cwd=clone).stdout


def test_a_shallow_clone_needs_the_name(sandbox, server):
    remote, clone = sandbox.root / "remote", server.root / "clone"
    sandbox.run("git", "commit", "--allow-empty", "-m", "Second")
    server.run("git", "clone", "--depth=1", sandbox.project.as_uri(), clone)
    ClaudeFile(sandbox.home, sandbox.project).turn("Shared")
    name = json.loads(sandbox.agent_relay("sync", remote, "--json").stdout)["project"]

    assert "--name" in server.agent_relay("sync", remote, cwd=clone, check=False).stderr
    server.agent_relay("sync", remote, "--name", name, cwd=clone)

    assert name in server.agent_relay("sync", cwd=clone).stdout
    assert titles(server, clone) == ["Shared"]


def test_the_key_is_private_and_never_lost(agent_relay, new_sandbox, home):
    first, other = (
        agent_relay("sync", "key").stdout,
        new_sandbox().agent_relay("sync", "key").stdout,
    )
    assert "no sync key" in agent_relay("sync", "key", "--set", "nonsense", check=False).stderr
    assert agent_relay("sync", "key").stdout == first

    agent_relay("sync", "key", "--set", other)

    files = list((home / ".agent-relay").glob("*.key"))
    assert {path.read_text() for path in files} == {first, other}
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
    assert agent_relay("sync", "key").stdout == other
