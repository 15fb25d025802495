"""Running a program as if the user had started it: same terminal, input, signals and exit."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO

from agent_relay import clis
from agent_relay.errors import RelayError

if sys.platform != "win32":
    import termios

GRACE_SECONDS = 5.0
FORWARDED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")

# Leave the alternate screen and show the cursor; turn off mouse, focus, paste and key reports.
_RESET_SCREEN = "\x1b[?1047l\x1b[?25h\x1b[?1000;1002;1003;1004;1006;2004l\x1b[<u\x1b[0m\r\n"


def find_program(name: str) -> str:
    if path := shutil.which(name):
        return path
    cli = clis.REGISTRY.get(name)
    advice = f"Install it with `npm install -g {cli.npm_package}`." if cli else "Check its name."
    raise RelayError(f"The command {name!r} is not on your PATH. {advice}")


class Child:
    def __init__(
        self,
        argv: list[str],
        environment: dict[str, str] | None = None,
        stdin: Iterable[bytes] | None = None,
    ) -> None:
        self.interrupted = False
        """The user or the system asked for the end, which is no reason to go on elsewhere."""
        self._ended_by_us = threading.Event()
        self._terminal = _terminal_modes()
        self._process = subprocess.Popen(
            argv,
            env=os.environ | (environment or {}),
            stdin=None if stdin is None else subprocess.PIPE,
            bufsize=0,
            close_fds=False,  # the user's `<(…)` arguments are descriptors
        )
        self.pid = self._process.pid
        if stdin is not None:
            threading.Thread(target=_feed, args=(self._process.stdin, stdin), daemon=True).start()

    def wait(self) -> int:
        """The exit code or, negated, the signal that ended it."""
        with self._forwarding_signals():
            return self._process.wait()

    def end(self) -> None:
        """End it, from any thread."""
        if not self._ended_by_us.is_set():
            self._ended_by_us.set()
            threading.Thread(target=end_process_tree, args=(self.pid,)).start()

    def restore_terminal(self) -> None:
        """Undo what a full-screen program that was cut short has left behind."""
        if self._terminal and sys.platform != "win32":
            with suppress(termios.error, OSError):
                termios.tcsetattr(0, termios.TCSAFLUSH, self._terminal)
                os.write(1, _RESET_SCREEN.encode())

    @contextmanager
    def _forwarding_signals(self) -> Iterator[None]:
        numbers = [getattr(signal, name) for name in FORWARDED if hasattr(signal, name)]
        heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
        earlier = {number: signal.signal(number, self._forward) for number in heeded}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def _forward(self, number: int, frame: object) -> None:
        name = signal.Signals(number).name
        self.interrupted |= not name.startswith("SIGUSR")
        if name in ("SIGINT", "SIGQUIT") and _keyboard_sends_signals():
            return  # the terminal has sent it to the child too
        self._process.send_signal(number)
        if name == "SIGHUP":  # nobody is left to end a program that ignores it
            timer = threading.Timer(GRACE_SECONDS, self.end)
            timer.daemon = True
            timer.start()


def end_process_tree(pid: int, started_before: float = float("inf")) -> None:
    """Ask a process that we started to end, then kill whatever is left of it and its children."""
    import psutil

    with suppress(psutil.Error):
        root = psutil.Process(pid)
        if root.create_time() > started_before:
            return  # the id has gone to a stranger
        family = [root, *root.children(recursive=True)]
        root.terminate()
        deadline = time.monotonic() + GRACE_SECONDS
        # Not `root.wait`, which would take the exit code from whoever waits for it.
        with suppress(psutil.NoSuchProcess):
            while root.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.02)
        for process in family:
            with suppress(psutil.Error):
                process.kill()


def _feed(pipe: IO[bytes], chunks: Iterable[bytes]) -> None:
    with suppress(BrokenPipeError), pipe:
        for chunk in chunks:
            rest = memoryview(chunk)
            while rest:
                rest = rest[pipe.write(rest) :]


def _terminal_modes() -> list[int | list[bytes | int]] | None:
    if sys.platform == "win32" or not (os.isatty(0) and os.isatty(1)):
        return None
    return termios.tcgetattr(0)


def _keyboard_sends_signals() -> bool:
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as tty:
            in_front = os.tcgetpgrp(tty.fileno()) == os.getpgrp()
            return in_front and bool(termios.tcgetattr(tty)[3] & termios.ISIG)
    except (OSError, termios.error):
        return False
