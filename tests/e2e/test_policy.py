"""Under a company's policy, which lies in an /etc that only the test's own programs see."""

import json

import pytest

from tests.support.builders import assistant, user

pytestmark = pytest.mark.e2e

PRIVATE_ETC = (
    *("unshare", "--map-root-user", "--mount", "sh", "-c"),
    'mount -t overlay overlay -o lowerdir="$0":/etc /etc && exec "$@"',
)
CLAUDE = "claude-code/managed-settings.json"
CODEX = "codex/requirements.toml"
GEMINI = "gemini-cli/settings.json"
PLACEHOLDER = "KEY=[masked secret: GitHub token]\n"


@pytest.fixture
def under(sandbox):
    """Lay down a file of policy. Returns what runs a command under it."""
    etc = sandbox.root / "etc"
    etc.mkdir()
    if sandbox.run("env", *PRIVATE_ETC, etc, "true", check=False).returncode:
        pytest.skip("this system gives no private mount namespace")

    def lay_down(path, text):
        sandbox.write(etc / path, text)
        return lambda *command: sandbox.run(*PRIVATE_ETC, etc, *command)

    return lay_down


def hooks_ran(cli):
    """A guard of ours refuses the write that `attempt_a_guarded_write` scripts."""
    return not (cli.box.project / "conf.txt").exists()


def attempt_a_guarded_write(cli):
    cli.script(cli.write("conf.txt", PLACEHOLDER), "Answered under the policy.")


@pytest.mark.parametrize(
    ("name", "path", "text", "cause", "has_hooks"),
    [
        ("claude", "claude-code/managed-mcp.json", '{"mcpServers": {}}', "managed-mcp.json", True),
        ("claude", CLAUDE, '{"allowedMcpServers": []}', "allowedMcpServers", True),
        ("claude", CLAUDE, '{"allowManagedHooksOnly": true}', "allowManagedHooksOnly", False),
        (
            "claude",
            "claude-code/managed-settings.d/50-lock.json",
            '{"disableSideloadFlags": true}',
            "disableSideloadFlags",
            False,
        ),
        ("codex", CODEX, "[mcp_servers]", "mcp_servers", True),
        ("codex", CODEX, "allow_managed_hooks_only = true", "allow_managed_hooks_only", False),
        ("gemini", GEMINI, '{"mcp": {"allowed": ["docs"]}}', "mcp.allowed", True),
        (
            "gemini",
            GEMINI,
            '{"security": {"allowedExtensions": ["x"]}}',
            "allowedExtensions",
            False,
        ),
        (
            "opencode",
            "opencode/opencode.json",
            '{"mcp": {"agent-relay": {"enabled": false}}}',
            "enabled",
            True,
        ),
    ],
)
def test_it_relays_captures_and_says_what_is_off(
    real_cli, relay, project, under, name, path, text, cause, has_hooks
):
    cli, run = real_cli(name), under(path, text)
    relay.store.sessions.ensure("earlier", str(project), str(project))
    relay.store.messages.append("earlier", [user("The word is quince."), assistant("Noted.")])
    attempt_a_guarded_write(cli)

    result = run("agent-run", "--session", "earlier", name, *cli.headless("Go on."))

    assert "quince" in cli.model.last.text
    assert "Answered under the policy." in run("agent-relay", "show", "earlier").stdout
    assert hooks_ran(cli) == has_hooks
    assert "Failed" not in result.stderr
    assert cause in result.stderr
    findings = json.loads(run("agent-relay", "doctor", name, "--json").stdout)
    assert [f["status"] for f in findings if cause in f["text"]] == ["warning"]


@pytest.mark.parametrize(
    ("path", "text", "has_tools"),
    [
        (CLAUDE, '{"disableSideloadFlags": true}', True),
        ("claude-code/managed-mcp.json", "{}", False),
    ],
)
def test_install_adds_what_the_policy_allows(claude, under, path, text, has_tools):
    run = under(path, text)
    attempt_a_guarded_write(claude)
    run("agent-relay", "install", "claude")

    result = run("agent-run", "claude", *claude.headless("Go on."))

    assert hooks_ran(claude)
    assert ("mcp__agent-relay__search" in claude.model.last.tools) == has_tools
    assert ("runs without" not in result.stderr) == has_tools
    assert "broken" not in run("agent-relay", "doctor", "claude", "--json").stdout
