"""Telling a plan that is used up from the other API errors in a transcript."""

import re

from agent_relay import clock
from agent_relay.clis.claude.records import Record
from agent_relay.model.threads import UsageLimit

# Earlier versions say it in words only. The oldest add `|` and the time of the reset.
_WORDINGS = (
    r"You've hit your .*limit|You're out of (extra )?usage|Credit balance is too low"
    r"|(Claude AI usage|\d+-hour|Session|Weekly|\w+ weekly) limit reached"
)


def usage_limit(record: Record, text: str) -> UsageLimit | None:
    quota = record.quota_limits
    if not (
        record.api_error == "usage_limit_reached"
        or record.error == "billing_error"
        or (quota and quota.status == "rejected")
        or re.match(_WORDINGS, text)
    ):
        return None
    message, _, reset = text.partition("|")
    resets_at = (quota and quota.resets_at) or (int(reset) if reset.isdecimal() else 0)
    return UsageLimit(message, int(resets_at * clock.SECOND), clock.from_iso(record.timestamp))
