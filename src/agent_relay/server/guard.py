"""Who may ask: a request needs our Host, no foreign Origin, and the token."""

import hmac
import secrets
from pathlib import Path

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agent_relay.errors import RelayError
from agent_relay.files import exclusive_lock, replace_file
from agent_relay.server.pages import refusal

TOKEN_FILE = "token"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PUBLIC = ("/static/", "/docs", "/openapi.json")
_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:;"
        b" connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]


def load_token(home: Path) -> str:
    """The one in our home, made on first use."""
    path = home / TOKEN_FILE
    with exclusive_lock(home / "token.lock"):
        if not path.exists():
            replace_file(path, [secrets.token_urlsafe(32).encode()])
    token = path.read_text("utf-8-sig", "replace").strip()
    if not (token and token.isascii() and token.isprintable()):
        raise RelayError(f"{path} should hold one line of ASCII. Delete it to get a new token.")
    return token


def panel_key(token: str) -> str:
    """What a browser holds in place of the token. It only reads."""
    return hmac.new(token.encode(), b"panel", "sha256").hexdigest()[:32]


class Guard:
    def __init__(self, app: ASGIApp, host: str, token: str | None, home: Path) -> None:
        self._app, self._names = app, {host.lower(), *_LOOPBACK}
        self._token, self._token_path = token, home / TOKEN_FILE

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        request = Request(scope)
        answer = self._foreign(request) or self._unknown(request) or self._app
        await answer(scope, receive, send_with_headers)

    def _foreign(self, request: Request) -> Response | None:
        """A web page can reach loopback, under its own name or with its own Origin."""
        host = request.headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        name = (name if port.isdigit() else host).strip("[]")
        if name not in self._names and name != request.scope["server"][0]:
            return refusal(request, 403, "`Host` is not this server's. Use the address it printed.")
        if request.headers.get("origin", f"http://{host}").lower() != f"http://{host}":
            return refusal(request, 403, "`Origin` is another site. Only our own pages may call.")
        return None

    def _unknown(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if self._token is None or path.startswith(_PUBLIC):
            return None
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _same(bearer.strip(), self._token):
            return None
        if request.method == "GET":
            key = panel_key(self._token)
            cookie = f"agent-relay-{request.scope['server'][1]}"  # all ports share a cookie jar
            if path == "/" and _same(request.query_params.get("key", ""), key):
                response = RedirectResponse("/", 303)
                response.set_cookie(cookie, key, httponly=True, samesite="strict")
                return response
            if _same(request.cookies.get(cookie, ""), key):
                return None
        advice = (
            f"Send `Authorization: Bearer TOKEN` with the token in {self._token_path}."
            " In a browser, open the link that `agent-relay serve` printed."
        )
        return refusal(request, 401, advice, {"WWW-Authenticate": "Bearer"})


def _same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())
