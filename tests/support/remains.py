"""What a store's files still hold."""

import subprocess


def files_contain(relay, text):
    # In another process: closing a descriptor of the store here would drop our locks on it.
    status = subprocess.call(["grep", "-q", text, *relay.home.glob("sessions.db*")])
    assert status in (0, 1)
    return status == 0
