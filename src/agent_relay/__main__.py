"""Where the two commands start, and `python -m agent_relay`, which is how hooks start us."""

import atexit
import gc


def agent_relay() -> None:
    _spare_the_collector()
    from agent_relay.commands import main

    main.agent_relay(prog_name="agent-relay")


def agent_run() -> None:
    _spare_the_collector()
    from agent_relay.commands import main

    main.agent_run()


def _spare_the_collector() -> None:
    """Most of a command's objects live to its end, so searching them for cycles is lost time."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


if __name__ == "__main__":
    agent_relay()
