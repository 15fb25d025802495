import signal
import sys

import pytest

FAILING_WHILE_LOADING = """
import sys
from agent_relay.__main__ import agent_relay

def fail(event, arguments):
    if event == "import" and arguments[0] == "click":
        raise {}

sys.addaudithook(fail)
agent_relay()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="no process ends by a signal there")
def test_ctrl_c_while_loading_ends_quietly(sandbox):
    script = FAILING_WHILE_LOADING.format("KeyboardInterrupt")

    done = sandbox.run(sys.executable, "-c", script, check=False)

    assert (done.returncode, done.stderr) == (-signal.SIGINT, "")


def test_a_fault_of_ours_keeps_its_traceback(sandbox):
    script = FAILING_WHILE_LOADING.format("ZeroDivisionError")

    assert "Traceback" in sandbox.run(sys.executable, "-c", script, check=False).stderr
