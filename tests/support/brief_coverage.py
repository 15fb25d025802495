"""How much of a conversation a brief holds at each real compaction, judged without the ledger."""

import json
import re
from collections import defaultdict

from agent_relay.config import ContextConfig
from agent_relay.memory.brief.layout import Cap
from agent_relay.memory.brief.render import render
from agent_relay.memory.ledger.fold import Ledger
from agent_relay.memory.ledger.worklog import Worklog
from agent_relay.relay.importing import import_transcripts, transcripts_at

EDITED = "files edited"
TOUCHED_NEXT = "known files that the next 30 calls touch"
TYPED = "typed messages of up to 400 characters"
FILE_TOOLS = ("read_file", "write_file", "edit_file", "multi_edit")


def histories(relay, files):
    """Each session's folder and messages."""
    list(import_transcripts(relay, [t for file in files for t in transcripts_at(file)]))
    for session in relay.store.sessions.recent():
        yield session.workdir, list(relay.store.messages.history(session.id))


def coverage(sessions):
    """For each measure and each of `brief` and `summary`, every item and whether it is there."""
    found = defaultdict(list)
    for workdir, history in sessions:
        for index, message in enumerate(history):
            if not message.compaction:
                continue
            ledger = Ledger(work=Worklog([workdir])).fold(history[:index])
            texts = {"brief": render(ledger, Cap(), ContextConfig(), recent=history[:index])}
            if message.compaction.summary:
                texts["summary"] = message.compaction.summary
            for measure, items in _wanted(history[:index], history[index:]).items():
                for arm, text in texts.items():
                    found[measure, arm] += [(item, item in text) for item in items]
    return found


def share(items):
    return sum(present for _, present in items) / len(items)


def _wanted(before, after):
    refused = {m.result.call_id for m in before if m.result and m.result.failed}
    calls = [call for message in before for call in message.calls if call.id not in refused]
    upcoming = [call for message in after for call in message.calls][:30]
    known = {name for call in calls for name in _file_names(call)}
    writes = [call for call in calls if call.name not in ("read_file", "run_command")]
    return {
        EDITED: {name for call in writes for name in _file_names(call)},
        TOUCHED_NEXT: known & {name for call in upcoming for name in _file_names(call)},
        TYPED: {m.text.strip() for m in before if m.typed and 0 < len(m.text.strip()) <= 400},
    }


def _file_names(call):
    if call.name in FILE_TOOLS:
        paths = [str(call.arguments.get("path", ""))]
    elif call.name == "run_command":
        paths = re.findall(
            r"[\w.-]+/[\w./-]+\.[a-z]{1,4}\b(?![/.])", str(call.arguments.get("command"))
        )
    elif call.name == "apply_patch":
        paths = re.findall(
            r"\*\*\* \w+ File: (.+?)\\n", json.dumps(call.arguments, ensure_ascii=False)
        )
    else:
        paths = []
    return {re.split(r"[/\\]", path)[-1] for path in paths if path}
