"""Every interface, in a small store and after a year of heavy use. It needs 15 GB of disk."""

import json
import shutil
import time
from contextlib import chdir
from itertools import count
from subprocess import PIPE
from unittest import mock

from agent_relay import Archive, Conversation
from agent_relay.relay.capture import own_session_id
from benchmarks.bench import Table, measure
from benchmarks.synthetic import ClaudeThread, write_archive
from tests.support.server import Server, append_request

STORES = {"10 sessions, 10 MB": (10, 10**7), "5,000 sessions, 5 GB": (5000, 5 * 10**9)}
PROJECTS = 20
QUERY = "AssertionError pytest"


def run(bench, stores=STORES):
    columns = [dict(timings(bench, *size)) for size in stores.values()]
    table = Table("The same 2 MB session in a small and a large archive (ms)", ["Work", *stores])
    for work in columns[0]:
        table.add(work, *(f"{column[work]:,.{int(column[work] < 20)}f}" for column in columns))
    yield table


def timings(bench, sessions, size):
    with bench.sandbox() as box:
        projects = [box.project, *(box.new_project(f"other-{n}") for n in range(PROJECTS - 1))]
        write_archive(box.home, projects, sessions, size, days=360)
        yield "`import`, of everything", measure(box, "agent-relay", "import").wall_ms
        yield "`search`, the first", measure(box, "agent-relay", "search", QUERY).wall_ms
        thread = ClaudeThread(box.home, box.project, "current").grow_to(2_000_000)
        box.agent_relay("handoff", thread.path, "--to", "codex")
        session = own_session_id(thread.cli, thread.native_id)
        yield from commands(bench, box, thread)
        yield from mcp(bench, box, thread)
        yield from http(bench, box, session)
        yield from library(bench, box, session)
        for command in (["backup"], ["restore"], ["forget", session, "--yes"]):
            yield f"`{command[0]}`", measure(box, "agent-relay", *command).wall_ms


def commands(bench, box, thread):
    def least(*command, **options):
        def attempt():
            thread.add_turn()
            return measure(box, *command, **options)

        return bench.repeat(attempt).wall_ms

    for line in ("handoff --to codex", "sessions", "show", "export", "brief", "pin", "import"):
        yield f"`{line}`", least("agent-relay", *line.split())
    yield "`search`", least("agent-relay", "search", QUERY)
    yield "`search --all-projects`", least("agent-relay", "search", "--all-projects", QUERY)
    yield "`eval` of one session", least("agent-relay", "eval", thread.native_id)
    yield "`doctor`", least("agent-relay", "doctor", check=False)
    payload = _payload(thread, "SessionStart", source="compact")
    yield "`hook`, the brief", least("agent-relay", "hook", "claude", input=json.dumps(payload))
    (box.root / "bin").mkdir()
    (box.root / "bin/codex").symlink_to(shutil.which("true"))
    box.env["PATH"] = f"{box.root / 'bin'}:{box.env['PATH']}"
    yield "`agent-run`, of a CLI that ends at once", least("agent-run", "codex")


def mcp(bench, box, thread):
    server, ids = box.spawn("agent-relay", "mcp", stdin=PIPE), count(1)

    def ask(method, **params):
        request = {"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params}
        print(json.dumps(request), file=server.stdin, flush=True)
        assert not json.loads(server.stdout.readline())["result"].get("isError")

    client = {"name": "benchmark", "version": "1"}
    ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
    print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=server.stdin)
    read = {"tool_name": "Read", "tool_input": {"file_path": "a.py"}}
    calls = {
        "hook, after a tool": {"cli": "claude", **_payload(thread, "PostToolUse", **read)},
        "hook, a prompt": {"cli": "claude", **_payload(thread, "UserPromptSubmit", prompt="a_b?")},
        "search": {"query": QUERY},
        "fetch": {"ids": [1]},
        "file_history": {"path": "a.py"},
        "brief": {},
    }
    for work, arguments in calls.items():
        name = work.partition(",")[0]
        yield f"MCP {work}", _least(bench, ask, "tools/call", name=name, arguments=arguments)
    server.communicate()


def http(bench, box, session):
    server = Server(box)
    requests = {
        "get_or_create": ("/session/get_or_create", json.dumps({"session_id": session}).encode()),
        "append": append_request(session, "A note."),
        **{name: (f"/session/{session}/{name}",) for name in ("history", "brief", "export")},
        "sessions": ("/sessions",),
        "search": (f"/search?q={QUERY.replace(' ', '+')}",),
        "panel": (f"/panel/{session}",),
    }
    for work, request in requests.items():
        yield f"HTTP {work}", min(server.timed([request] * (bench.runs + 1)))
    server.process.terminate()


def library(bench, box, session):
    with (
        mock.patch.dict("os.environ", box.env, clear=True),
        chdir(box.project),
        Archive() as archive,
        Conversation("benchmark") as conversation,
    ):

        def turn():
            conversation.add({"role": "user", "content": "What is open?"})
            conversation.window()
            conversation.add({"role": "assistant", "content": "Nothing."})

        yield "Library, a turn", _least(bench, turn)
        yield "Library search", _least(bench, archive.search, QUERY)
        yield "Library brief", _least(bench, archive.brief, session)


def _payload(thread, event, **fields):
    place = {"transcript_path": str(thread.path), "cwd": str(thread.project)}
    return {"hook_event_name": event, "session_id": thread.native_id, **place, **fields}


def _least(bench, function, /, *arguments, **options):
    times = []
    for _ in range(bench.runs + 1):
        started = time.perf_counter()
        function(*arguments, **options)
        times.append((time.perf_counter() - started) * 1000)
    return min(times)
