"""Rollout lines as Codex writes them, and reading them back."""

import json
from itertools import count
from pathlib import Path

from agent_relay.clis.codex.transcripts import TRANSCRIPTS
from agent_relay.clis.tools import ToolNames

THREAD = "019d0000-0000-7000-8000-00000000000a"
OTHER = "019d0000-1000-7000-8000-00000000000b"
THIRD = "019d0000-2000-7000-8000-00000000000c"
PATCH = "*** Begin Patch\n*** Update File: net.py\n@@\n-TIMEOUT = 5\n+TIMEOUT = 30\n*** End Patch"
DONE = "Script completed\nWall time 0.1 seconds\nOutput:\n"

_numbers = count(1)


def line(kind, /, **payload):
    return {"timestamp": "2026-03-01T12:00:00.000Z", "type": kind, "payload": payload}


def meta(thread=THREAD, **fields):
    usual = {"cwd": "/work", "cli_version": "1.0", "source": "cli", "model_provider": "openai"}
    return line("session_meta", id=thread, **usual | fields)


def item(kind, /, **fields):
    return line("response_item", type=kind, **fields)


def event(kind, /, **fields):
    return line("event_msg", type=kind, **fields)


def prompt(*texts, role="user", **fields):
    content = [{"type": "input_text", "text": text} for text in texts]
    return item("message", role=role, content=content, **fields)


def of_kind(kind, text):
    return prompt(text, internal_chat_message_metadata_passthrough={"content_item_kinds": [kind]})


def goal(objective, status="active", **fields):
    return event("thread_goal_updated", goal={"objective": objective, "status": status}, **fields)


def own_command(command, output, exit_code=0):
    result = f"Exit code: {exit_code}\nDuration: 0.1 seconds\nOutput:\n{output}"
    body = f"<command>\n{command}\n</command>\n<result>\n{result}\n</result>"
    return prompt(f"<user_shell_command>\n{body}\n</user_shell_command>")


def reply(text):
    return item("message", role="assistant", content=[{"type": "output_text", "text": text}])


def turn(question, answer="Yes.", turn_id=None):
    turn_id = turn_id or f"019d0000-0001-7000-8000-{next(_numbers):012d}"
    start, end = event("task_started", turn_id=turn_id), event("task_complete", turn_id=turn_id)
    return [start, prompt(question), reply(answer), end]


def call(name, arguments, output, call_id="call_1"):
    return [
        item("function_call", name=name, arguments=json.dumps(arguments), call_id=call_id),
        item("function_call_output", call_id=call_id, output=output),
    ]


def script(source, *printed, events=(), header=DONE, call_id="call_1"):
    output = [{"type": "input_text", "text": text} for text in (header, *printed)]
    return [
        item("custom_tool_call", name="exec", input=source, call_id=call_id),
        *events,
        item("custom_tool_call_output", call_id=call_id, output=output),
    ]


def ran(command, output, exit_code=0, **more):
    status = "failed" if exit_code else "completed"
    fields = {"aggregated_output": output, "exit_code": exit_code, "status": status} | more
    shown = {"type": "CommandExecution", "id": f"exec-{next(_numbers)}", **fields}
    return event("item_completed", item=shown | {"command": ["/bin/zsh", "-lc", command]})


def running(session, output=""):
    return f"Chunk ID: 1\nProcess running with session ID {session}\nOutput:\n{output}"


def exited(code, output=""):
    return f"Chunk ID: 1\nProcess exited with code {code}\nOutput:\n{output}"


def suspended(cell):
    return f"Script running with cell ID {cell}\nWall time 10.0 seconds\nOutput:\n"


def wait(cell, *printed, header=DONE, call_id="call_wait"):
    output = [{"type": "input_text", "text": text} for text in (header, *printed)]
    return call("wait", {"cell_id": str(cell)}, output, call_id)


def from_agent(path, kind, payload, recipient="/root"):
    text = f"Message Type: {kind}\nTask name: {recipient}\nSender: {path}\nPayload:\n{payload}"
    content = [{"type": "input_text", "text": text}]
    return item("agent_message", author=path, recipient=recipient, content=content)


def notification(agent, status):
    body = json.dumps({"agent_path": agent, "status": status})
    return prompt(f"<subagent_notification>\n{body}\n</subagent_notification>")


def review(results, context="The user asked for a review."):
    body = (
        f"<context>{context}</context>\n<action>review</action>\n<results>\n{results}\n</results>"
    )
    return prompt(f"<user_action>\n{body}\n</user_action>\n")


def patched():
    change = {"type": "update", "unified_diff": "@@ -1 +1 @@\n-TIMEOUT = 5\n+TIMEOUT = 30\n"}
    fields = {"stdout": "Success.", "changes": {"net.py": change}}
    return event("patch_apply_end", call_id=f"exec-{next(_numbers)}", **fields)


def usage(input_tokens, **fields):
    tokens = {"input_tokens": input_tokens, "output_tokens": 7}
    return event(
        "token_count", info={"last_token_usage": tokens, "model_context_window": 95_000}, **fields
    )


def encoded(records):
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records).encode()


def place(records, name=THREAD, folder="sessions/2026/03/01", time="12-00-00"):
    """Write a rollout into Codex's home. The records may be bytes already."""
    path = Path.home() / ".codex" / folder / f"rollout-2026-03-01T{time}-{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(records if isinstance(records, bytes) else encoded(records))
    return path


def batches(path, cursor=b""):
    return list(TRANSCRIPTS.read(TRANSCRIPTS.locate(str(path)), cursor, ToolNames("codex")))


def live(read):
    rewound = next((batch.rewound for batch in reversed(read) if batch.rewound is not None), [])
    unique = {message.key: message for batch in read for message in batch.messages}
    return [message for key, message in unique.items() if key not in rewound]


def messages(*records):
    return live(batches(place([meta(), *records])))


def texts(found):
    return [message.text for message in found if message.spoken]
