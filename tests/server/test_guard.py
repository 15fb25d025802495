import httpx

from tests.support.server import Server


def test_the_token_is_needed_and_the_refusal_says_where_it_is(server):
    assert server.token_path.stat().st_mode & 0o077 == 0
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Bearer \xe9"}):
        for path in ("/sessions", "/", "/?key=wrong", "/panel/any", "/search?q=a"):
            response = httpx.get(server.url + path, headers=headers)
            assert response.status_code == 401
            assert str(server.token_path) in response.json()["detail"]


def test_the_link_logs_in_for_reading_only(server):
    assert server.token_path.read_text() not in server.link
    with httpx.Client(base_url=server.url, follow_redirects=True) as browser:
        assert browser.get(server.link).url == f"{server.url}/"
        assert browser.get("/sessions").status_code == 200
        assert browser.post("/session/get_or_create", json={}).status_code == 401


def test_a_foreign_host_or_origin_is_refused_even_without_a_token(sandbox):
    server = Server(sandbox, "--no-token")
    port = server.url.rpartition(":")[2]

    def status(**headers):
        return server.http.post("/session/get_or_create", json={}, headers=headers).status_code

    assert not server.headers
    assert status() == status(Origin=server.url) == status(Host=f"LOCALHOST:{port}") == 200
    for host in (f"site.invalid:{port}", "127.0.0.1.site.invalid", "localhost:1@site.invalid"):
        assert status(Host=host) == status(Host=host, Origin=f"http://{host}") == 403
    for origin in ("http://site.invalid", "null", "http://127.0.0.1"):
        assert status(Origin=origin) == 403


def test_serve_says_why_it_cannot_start(server, agent_relay):
    def error(*options):
        done = agent_relay("serve", *options, check=False)
        assert done.returncode == 1
        return done.stderr

    assert "loopback only" in error("--no-token", "--host", "0.0.0.0", "--port", "0")
    assert "--port" in error("--port", server.url.rpartition(":")[2])
    server.token_path.write_text("\n")
    assert str(server.token_path) in error("--port", "0")
