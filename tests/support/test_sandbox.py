import os
import socket
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies

import pytest

from tests.support.sandbox import IsolationError, Sandbox
from tests.support.waiting import wait_until


def test_a_test_sees_only_the_sandbox(sandbox):
    names = {name.upper() for name in os.environ if not name.upper().endswith("_PROXY")}

    switches = {"AWS_EC2_METADATA_DISABLED", "AGENT_RELAY_ARCHIVE"}
    assert names == {"HOME", "TMPDIR", "PATH", "LANG", "PYTEST_CURRENT_TEST", *switches}
    assert Path.home() == sandbox.home
    assert Path.cwd() == sandbox.project
    assert sandbox.run("git", "rev-parse", "--show-toplevel").stdout.strip() == str(Path.cwd())


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_proxy_is_dead(scheme):
    proxy = urlsplit(getproxies()[scheme])

    assert proxy.hostname == "127.0.0.1"
    with pytest.raises((ConnectionRefusedError, TimeoutError)):
        socket.create_connection((proxy.hostname, proxy.port), timeout=2)


@pytest.mark.parametrize(
    "env",
    [
        {"HOME": "/no/such/home"},
        {"HOME": ""},
        {"CODEX_HOME": "/no/such/home/.codex"},
        {"XDG_DATA_HOME": "/no/such/home/.local"},
        {"ANTHROPIC_BASE_URL": "https://model.invalid"},
        {"HTTPS_PROXY": ""},
    ],
)
def test_nothing_starts_with_a_way_out(sandbox, terminal, env):
    for start in (sandbox.run, terminal):
        with pytest.raises(IsolationError):
            start("touch", "started", env=env)

    assert not Path("started").exists()


@pytest.mark.parametrize("command", [["claude"], ["agent-run", "--new", "codex"]])
def test_a_real_cli_needs_a_stand_in(sandbox, monkeypatch, tmp_path, command):
    (tmp_path / command[-1]).touch(0o755)
    monkeypatch.setattr("tests.support.sandbox.CLI_BIN", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))

    with pytest.raises(IsolationError, match="no stand-in"):
        sandbox.require_isolation(command, os.environ)

    sandbox.model_urls[command[-1]] = "https://model.invalid/v1"
    with pytest.raises(IsolationError, match="loopback"):
        sandbox.require_isolation(command, os.environ)


def test_leaving_a_sandbox_ends_its_processes(tmp_path):
    with Sandbox(tmp_path) as box:
        running = box.spawn("sleep", "600")
        orphan = int(box.run("sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!").stdout)
        assert [process.pid for process in box.strays()] == [orphan]

    assert running.returncode == -9
    box.wait_for_no_strays()


@pytest.mark.e2e
def test_a_terminal_passes_text_and_reports_the_exit(terminal):
    screen = terminal(sys.executable, "-c", "print(input('Name? ').upper()); exit(3)")
    screen.wait_for("Name?")

    screen.send("$HOME é;")

    screen.wait_for("$HOME É;")
    assert screen.wait_for_exit() == 3


@pytest.mark.e2e
def test_closing_a_terminal_hangs_up(sandbox, terminal):
    screen = terminal("sh", "-c", "trap 'touch hung-up; exit' HUP; echo up; sleep 600 & wait")
    screen.wait_for("up")

    screen.close()

    wait_until(Path("hung-up").exists)
    sandbox.wait_for_no_strays()
