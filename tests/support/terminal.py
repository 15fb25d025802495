"""A command on a real terminal: tmux, on a socket of its own."""

import os
import signal
import tempfile
from pathlib import Path

from tests.support.sandbox import Sandbox, end_tree
from tests.support.waiting import wait_until

_CONFIG = "set -g remain-on-exit on\nset -g status off\nset -g history-limit 10000\n"


class Terminal:
    def __init__(self, box: Sandbox, *command, env=None, cwd=None, width=140, height=60):
        box.require_isolation(command, {**box.env, **(env or {})})
        self._box = box
        self._folder = Path(tempfile.mkdtemp(dir=box.root, prefix="t"))
        config = box.write(self._folder / "tmux.conf", _CONFIG)
        start = ["-f", config, "new-session", "-d", "-x", width, "-y", height]
        start += ["-c", cwd or box.project]
        # Given a single word, tmux would hand it to a shell.
        self._tmux(*start, "env", *command, env=env, cwd=box.root.parent)
        self.pid = int(self._ask("pane_pid"))
        self._server = int(self._ask("pid"))
        box.callback(end_tree, self._server)

    @property
    def screen(self) -> str:
        """What is shown, after what has scrolled off the top."""
        return self._tmux("capture-pane", "-p", "-J", "-S", "-")

    def wait_for(self, *texts: str) -> str:
        """The first screen that shows them all. A CLI draws its parts in any order."""
        return self.wait_until(lambda shown: all(text in shown for text in texts))

    def wait_until_gone(self, *texts: str) -> str:
        return self.wait_until(lambda shown: not any(text in shown for text in texts))

    def wait_until(self, condition) -> str:
        return self._wait(lambda: condition(shown := self.screen) and shown)

    def wait_for_exit(self) -> int:
        """The command's exit code, or minus the signal that ended it."""

        def ended():
            os.kill(self._server, signal.SIGCHLD)  # tmux 3.3 sometimes misses the real one
            return self._ask("pane_dead_status") or self._ask("pane_dead_signal")

        self._wait(ended)
        return int(self._ask("pane_dead_status") or -int(self._ask("pane_dead_signal")))

    def type(self, text: str):
        self._paste(text)

    def press(self, *keys: str):
        """Press keys by their tmux names: `Enter`, `Escape`, `C-c`."""
        self._tmux("send-keys", *keys)

    def send(self, line: str):
        """Paste a line, wait until it shows, and press Enter.

        Were it typed this fast, the CLIs would take Enter for a line break within a paste.
        """
        before = self.screen
        self._paste(line, "-p")
        self.wait_until(lambda shown: shown != before and line[-20:] in shown)
        self.press("Enter")

    def close(self):
        """Close the window, as a user would: the command gets SIGHUP."""
        self._tmux("new-window", "-d", "-c", self._box.root.parent, "cat", ";", "kill-pane")

    def _paste(self, text: str, *flags: str):
        self._tmux("load-buffer", "-", ";", "paste-buffer", *flags, input=text)

    def _wait(self, condition):
        return wait_until(condition, explain=lambda: self.screen)

    def _ask(self, variable: str) -> str:
        return self._tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def _tmux(self, *args, **options) -> str:
        return self._box.run("tmux", "-u", "-S", self._folder / "s", *args, **options).stdout
