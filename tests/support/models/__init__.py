"""Stand-ins for the four model APIs: scripted, on loopback, and strict about histories."""

from tests.support.models.anthropic import Anthropic
from tests.support.models.chat import ChatCompletions
from tests.support.models.gemini import Gemini
from tests.support.models.responses import Responses
from tests.support.models.script import Call, Entry, Reply, Request
from tests.support.models.server import StandIn

__all__ = [
    "Anthropic",
    "Call",
    "ChatCompletions",
    "Entry",
    "Gemini",
    "Reply",
    "Request",
    "Responses",
    "StandIn",
]
