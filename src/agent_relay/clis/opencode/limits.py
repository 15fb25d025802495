"""Telling a plan or quota that is used up from a passing refusal, whichever the provider."""

import re

from agent_relay.clis.opencode.records import Failure
from agent_relay.clock import MINUTE, SECOND
from agent_relay.model.threads import UsageLimit

LONG_WAIT = 5 * MINUTE

_USED_UP = (
    r"(?i)insufficient.(quota|credits|balance)|usage.?limit|usage exceeded|credit balance"
    r"|exceeded your (current )?quota|quota (is |has been )?(exceeded|exhausted)"
)
_PASSING = r"(?i)per.?(minute|second)|(retry|try again) in [\d.]+ ?m?s"
_OUTAGE = r"(?i)overload|unavailable|capacity|maintenance|server error"
_REFUSALS = (400, 402, 403, 429)


def limit_in_wait(message: str, until: int, now: int, details: str = "") -> UsageLimit | None:
    """For a request that OpenCode will send again at `until`."""
    text = f"{message} {details}"
    if until - now >= LONG_WAIT and not re.search(_OUTAGE, message):
        return UsageLimit(message, until, now)
    if re.search(_USED_UP, text) and not re.search(_PASSING, text):
        return UsageLimit(message, 0, now)
    return None


def limit_in_failure(failure: Failure, now: int) -> UsageLimit | None:
    """For a request that OpenCode has given up."""
    data = failure.data
    if data.get("statusCode") not in _REFUSALS:
        return None
    headers = data.get("responseHeaders")
    wait = str(headers.get("retry-after")) if isinstance(headers, dict) else ""
    until = now + int(wait) * SECOND if wait.isdecimal() else now
    return limit_in_wait(str(data.get("message")), until, now, str(data.get("responseBody")))
