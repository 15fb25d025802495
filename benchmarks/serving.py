"""The same searches in each kind of running process, timed by a lean client."""

import json
import random
import sys
import time
from statistics import median, quantiles
from subprocess import PIPE
from urllib.parse import urlencode

from agent_relay.relay import Relay
from agent_relay.relay.sources import SESSION_VARIABLE
from benchmarks.known_items import sample
from tests.support.server import Server

IN_PROCESS = """
import json, sys, time
from agent_relay.relay import Relay
from agent_relay.relay.search import Filters, search
from agent_relay.relay.workspace import Workspace
relay, filters = Relay.open(), Filters(project=Workspace.at().project)
for query in json.load(sys.stdin):
    start = time.perf_counter()
    search(relay, query, filters)
    print((time.perf_counter() - start) * 1000)
"""


def spreads(box, runs):
    """For each way, its best run. Each run starts a process and asks every query once."""
    rng = random.Random(0)
    with Relay.open(box.home / ".agent-relay") as relay:
        samples = sample(relay, 100)
    queries = [" ".join(item.scattered.split()[: rng.randint(1, 4)]) for item in samples]
    rounds = [[way(box, queries) for way in WAYS.values()] for _ in range(runs)]
    return [spread(min(times, key=_slow)) for times in zip(*rounds, strict=True)]


def spread(times):
    return f"{median(times):.1f} / {_slow(times):.1f}"


def _slow(times):
    return quantiles(times, n=20)[-1]


def _in_process(box, queries):
    done = box.run(sys.executable, "-c", IN_PROCESS, input=json.dumps(queries))
    return [float(line) for line in done.stdout.split()]


def _mcp(box, queries):
    """For an agent in the newest session, whose hits come first."""
    with Relay.open(box.home / ".agent-relay") as relay:
        (session,) = relay.store.sessions.recent(limit=1)
    server = box.spawn("agent-relay", "mcp", stdin=PIPE, env={SESSION_VARIABLE: session.id})

    def timed(method, **params):
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        start = time.perf_counter()
        print(request, file=server.stdin, flush=True)
        answer = server.stdout.readline()
        spent = (time.perf_counter() - start) * 1000
        assert not json.loads(answer)["result"].get("isError"), answer
        return spent

    client = {"name": "benchmark", "version": "1"}
    timed("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
    return [timed("tools/call", name="search", arguments={"query": query}) for query in queries]


def _http(box, queries):
    paths = [f"/search?{urlencode({'q': query, 'project': box.project})}" for query in queries]
    return Server(box).timed((path,) for path in paths)


WAYS = {"A call in the process": _in_process, "MCP over stdio": _mcp, "HTTP": _http}
