import pytest

from tests.support.server import Server


@pytest.fixture
def server(sandbox):
    started = Server(sandbox)
    yield started
    assert "Traceback" not in started.log.read_text()
