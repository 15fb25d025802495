"""The server behind every stand-in: it records, validates, and follows the script."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.models.script import Call, Purpose, Reply, Request
from tests.support.models.wire import Api, MalformedError, Response, dump
from tests.support.waiting import wait_until

Step = Reply | Call | str
Responder = Callable[[Request], Step | None]

UNSCRIPTED = {"turn": "ok", "side": "ok", "summary": "<summary>Work is under way.</summary>"}


class StandIn:
    """A model that answers from a script, and with "ok" once that has run out."""

    def __init__(
        self,
        api: type[Api],
        window: int | None = None,
        purpose_of: Callable[[Request], Purpose] = lambda request: "turn",
    ):
        self.api = api()
        self.window = window
        """Requests of more tokens get the API's own "too long" error."""
        self.requests: list[Request] = []
        self.responder: Responder = lambda request: None
        """Asked before the script. It may block; None leaves the request to the script."""
        self.latency: Callable[[Request], None] = lambda request: None
        """Blocks for as long as any real model would take."""
        self.pending: list[Reply] = []
        self._purpose_of = purpose_of
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}{self.api.base_path}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def script(self, *steps: Step):
        """Add replies. A request takes the first that fits it; those with `match` go first."""
        self.pending += map(_as_reply, steps)

    @property
    def turns(self) -> list[Request]:
        return [request for request in self.requests if request.purpose == "turn"]

    @property
    def summaries(self) -> list[Request]:
        return [request for request in self.requests if request.purpose == "summary"]

    @property
    def last(self) -> Request:
        return self.turns[-1]

    @property
    def refusals(self) -> list[str]:
        return [request.refused for request in self.requests if request.refused]

    def wait_for(self, text: str) -> Request:
        """The first turn whose request holds the text."""
        return wait_until(lambda: next((turn for turn in self.turns if text in turn.text), None))

    def respond(self, path: str, data: bytes) -> Response:
        if not self.api.route.search(path):
            return replace(self.api.refuse(f"no route {path}"), status=404)
        request = self._read(path, data)
        self.requests.append(request)
        if request.refused:
            return self.api.refuse(request.refused)
        if self.window and request.tokens > self.window:
            request.refused = f"too long: {request.tokens} tokens in a window of {self.window}"
            return self.api.fail(request, Reply(error="too_long"))
        self.latency(request)
        reply = _as_reply(self.responder(request) or self._take(request))
        reply = replace(reply, input_tokens=reply.input_tokens or request.tokens)
        if reply.refusal:
            status, error = reply.refusal
            return Response(status, dump({"error": error}), reply.headers)
        response = (self.api.fail if reply.error else self.api.answer)(request, reply)
        return replace(response, headers=response.headers | reply.headers)

    def _read(self, path: str, data: bytes) -> Request:
        request = Request(path, {})
        try:
            request.body = json.loads(data)
            request.entries = list(self.api.entries(request.body))
            tools = self.api.tools(request.body)
            request.tools = [tool["name"] for tool in tools]
            request.tokens = len(f"{request.text}{dump(tools)}".encode(errors="replace")) // 4
            request.purpose = self._purpose_of(request)
            self.api.validate(request.body)
        except MalformedError as error:
            request.refused = str(error)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            request.refused = f"the body has the wrong shape: {error!r}"
        return request

    def _take(self, request: Request) -> Step:
        with self._lock:
            for reply in sorted(self.pending, key=lambda reply: not reply.match):
                if reply.purpose == request.purpose and reply.match in request.latest:
                    if not reply.repeat:
                        self.pending.remove(reply)
                    return reply
        return UNSCRIPTED[request.purpose]


def _as_reply(step: Step) -> Reply:
    if isinstance(step, Call):
        return Reply(calls=[step])
    return Reply(step) if isinstance(step, str) else step


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        response = self.server.stand_in.respond(self.path, data)
        body = response.text.encode(errors="backslashreplace")
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(body)))
        for name, value in response.headers.items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # tests interrupt and kill clients
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
