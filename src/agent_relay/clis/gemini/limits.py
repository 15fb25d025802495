"""A used-up quota, from the report that Gemini CLI leaves in the temporary folder.

Neither its chat nor its exit code tells: that is 1 with text output, and 173 with JSON for a
passing 429 as well.
"""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from agent_relay import clock
from agent_relay.model.threads import UsageLimit

_REPORTS = "gemini-client-error-Turn.run-sendMessageStream-*.json"
_BUSY_SERVER = r"(?i)no capacity|capacity exceeded|MODEL_CAPACITY|overloaded"
_UNITS = {"h": clock.HOUR, "m": clock.MINUTE, "s": clock.SECOND}


def reported_limit(since: int) -> UsageLimit | None:
    """The limit in the newest of this user's reports, if that was written after `since`."""
    folder = next(filter(None, map(os.environ.get, ("TMPDIR", "TMP", "TEMP"))), "/tmp")
    with suppress(OSError, ValueError, LookupError, TypeError):
        owner = Path.home().stat().st_uid
        newest = max(path for path in Path(folder).glob(_REPORTS) if path.lstat().st_uid == owner)
        if (seen_at := newest.stat().st_mtime_ns // 1_000_000) >= since:
            error = json.loads(newest.read_bytes())["error"]
            return _limit(error["stack"], error["message"], seen_at)
    return None


def _limit(stack: str, message: str, seen_at: int) -> UsageLimit | None:
    if not stack.startswith("TerminalQuotaError") or re.search(_BUSY_SERVER, message):
        return None
    wait = re.search(r"(?:reset|retry) (?:after|in) ((?:\d+(?:\.\d+)?[hms])+)\b", message)
    spans = re.findall(r"([\d.]+)([hms])", wait[1]) if wait else []
    delay = int(sum(float(number) * _UNITS[unit] for number, unit in spans))
    return UsageLimit(message, seen_at + delay if delay else 0, seen_at)
