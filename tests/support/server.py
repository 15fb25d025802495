"""`agent-relay serve` in a sandbox, and a browser to look at it."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle

import httpx


class Server:
    def __init__(self, box, *options):
        self.log = box.root / "serve.log"
        with self.log.open("a") as log:
            self.process = box.spawn("agent-relay", "serve", "--port", "0", *options, stderr=log)
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.log.read_text()
        self.url = self.link.rpartition("/")[0]
        self.token_path = box.home / ".agent-relay" / "token"
        token = self.token_path.read_text() if self.token_path.exists() else None
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = httpx.Client(base_url=self.url, headers=self.headers, timeout=90, trust_env=False)
        self.http = box.enter_context(client)

    def get(self, path, **parameters):
        return _answer(self.http.get(path, params=parameters))

    def post(self, path, **body):
        return _answer(self.http.post(path, json=body))

    def append(self, session_id, text, role="user", cli="script", **fields):
        message = {"role": role, "text": text, **fields}
        answer = self.post("/session/append", session_id=session_id, cli=cli, message=message)
        return answer["message_id"]

    def timed(self, requests):
        """Send each `(path,)` or `(path, body)` with a lean client. Returns their milliseconds."""
        times = []
        with closing(HTTPConnection(self.url.removeprefix("http://"))) as connection:
            for path, *body in requests:
                start = time.perf_counter()
                connection.request("POST" if body else "GET", path, *body, headers=self.headers)
                response = connection.getresponse()
                answer = response.read()
                times.append((time.perf_counter() - start) * 1000)
                assert response.status == 200, answer
        return times


def append_request(session, text):
    body = {"session_id": session, "message": {"role": "user", "text": text}}
    return "/session/append", json.dumps(body).encode()


def write_at_once(servers, writers, count):
    """Check that no message is refused, lost, doubled or out of order. Returns the seconds."""
    session = servers[0].post("/session/get_or_create")["session_id"]
    shares = [[f"{writer}/{n}" for n in range(count // writers)] for writer in range(writers)]
    requests = [[append_request(session, text) for text in share] for share in shares]
    start = time.perf_counter()
    with ThreadPoolExecutor(writers) as pool:
        list(pool.map(Server.timed, cycle(servers), requests))
    seconds = time.perf_counter() - start
    stored = servers[0].get(f"/session/{session}/history", max_tokens=100 * count)["messages"]
    by_writer = sorted((m["text"] for m in stored), key=lambda text: int(text.partition("/")[0]))
    assert by_writer == [text for share in shares for text in share]
    return seconds


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "Chromium is not on PATH"
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=path, args=flags)


def _answer(response):
    assert response.status_code == 200, response.text
    return response.json()
