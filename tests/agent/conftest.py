import pytest

from agent_relay import LongRunningAgent
from tests.support.models import ChatCompletions


@pytest.fixture
def model(stand_in, sandbox):
    server = stand_in(ChatCompletions, window=4000)
    sandbox.env.update(OPENAI_BASE_URL=server.url, OPENAI_API_KEY="dummy")
    return server


@pytest.fixture
def new_agent(model, cleanup):
    def new(**options):
        defaults = {"model": "m", "name": "weekly", "context_limit": 4000}
        return cleanup.enter_context(LongRunningAgent("Follow the reports.", **defaults | options))

    return new


@pytest.fixture
def agent(new_agent):
    return new_agent()
