import threading

import pytest

from agent_relay.background import Background


def test_the_caller_goes_on_while_the_work_runs():
    go_on = threading.Event()

    work = Background(lambda: go_on.wait(60))
    go_on.set()

    assert work.result() is True


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Background(lambda: 1 / 0).result()


def test_the_work_is_done_even_when_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)

    assert Background(threading.current_thread).result() is threading.current_thread()
