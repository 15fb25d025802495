"""Where the two commands start, and `python -m agent_relay`, which is how hooks start us."""

import atexit
import gc
import sys
from types import TracebackType


def agent_relay() -> None:
    _set_up()
    from agent_relay.commands import main

    main.agent_relay(prog_name="agent-relay")


def agent_run() -> None:
    _set_up()
    from agent_relay.commands import main

    main.agent_run()


def _set_up() -> None:
    sys.excepthook = _report
    # Most of a command's objects live to its end, so searching them for cycles is lost time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    """Ctrl-C is no fault, even while we are still loading."""
    if kind is not KeyboardInterrupt:
        sys.__excepthook__(kind, error, trace)


if __name__ == "__main__":
    agent_relay()
