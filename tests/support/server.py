"""`agent-relay serve` in a sandbox, and a browser to look at it."""

import shutil
from contextlib import contextmanager

import httpx


class Server:
    def __init__(self, box, *options):
        self._box = box
        self.log = box.root / "serve.log"
        with self.log.open("a") as log:
            self.process = box.spawn("agent-relay", "serve", "--port", "0", *options, stderr=log)
        self.link = self.process.stdout.readline().strip()
        assert self.link, self.log.read_text()
        self.url = self.link.rpartition("/")[0]
        self.token_path = box.home / ".agent-relay" / "token"
        token = self.token_path.read_text() if self.token_path.exists() else None
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = self.client()

    def client(self):
        client = httpx.Client(base_url=self.url, headers=self.headers, timeout=90, verify=False)
        return self._box.enter_context(client)

    def get(self, path, **parameters):
        return _answer(self.http.get(path, params=parameters))

    def post(self, path, **body):
        return _answer(self.http.post(path, json=body))

    def append(self, session_id, text, role="user", cli="script", **fields):
        message = {"role": role, "text": text, **fields}
        answer = self.post("/session/append", session_id=session_id, cli=cli, message=message)
        return answer["message_id"]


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
