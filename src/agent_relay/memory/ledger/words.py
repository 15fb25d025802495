"""What the user typed."""

from msgspec import Struct

from agent_relay.memory.wording import ends

WHOLE = 700
"""A longer message was probably pasted, and is quoted whole only if there is room."""
LONGEST = 1800
"""Of one that is longer still, the ledger keeps the start, the end and the rules."""
MAX_REQUESTS = 200
FIRST = 10
"""This many of the first requests stay, however many follow."""


class Quote(Struct, frozen=True, array_like=True):
    id: int
    text: str


class Words(Struct):
    goal: Quote | None = None
    requests: list[Quote] = []

    @property
    def task(self) -> Quote | None:
        """The latest request that says more than "go on"."""
        return next((r for r in reversed(self.requests) if not is_slight(r.text)), self.goal)

    def add(self, message_id: int, text: str) -> None:
        request = Quote(message_id, ends(text, LONGEST))
        self.requests.append(request)
        if len(self.requests) > MAX_REQUESTS:
            del self.requests[FIRST]
        # "Hello" and "/model" set no goal, but stand in for one until something does.
        if self.goal is None or (is_slight(self.goal.text) and not is_slight(text)):
            self.goal = request


def is_slight(text: str) -> bool:
    return len(text.encode()) < 16
