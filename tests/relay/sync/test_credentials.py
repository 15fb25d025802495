"""Which server an S3 remote asks, and in whose name."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from agent_relay.errors import RelayError
from agent_relay.store.sync.remote import Remote
from tests.support.machines import s3_variables


class Refusing(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.signature = self.headers["Authorization"]
        self.send_error(403)


@pytest.fixture
def s3(sandbox, home, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("AWS_METADATA_ENDPOINT", server.url)
        monkeypatch.setenv("AWS_PROFILE", "work")
        sandbox.write(
            home / ".aws" / "config",
            f"[profile work]\nregion = eu-north-1\nendpoint_url = {server.url}\n",
        )
        sandbox.write(
            home / ".aws" / "credentials",
            "\ufeff[work]\r\naws_access_key_id = filed\r\naws_secret_access_key = 100%\r\n",
        )
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def signature(s3, address="s3://relay"):
    with pytest.raises(RelayError, match="403"):
        Remote(address, retries=0).children()
    return s3.signature


def test_a_profile_gives_the_keys_the_region_and_the_server(s3):
    assert "Credential=filed/" in signature(s3)
    assert "/eu-north-1/" in s3.signature


def test_variables_come_before_the_profile_and_the_address_before_both(s3, sandbox, monkeypatch):
    dead = sandbox.env["HTTP_PROXY"]
    for name, value in s3_variables(dead).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", s3.url)
    assert "Credential=dummy/" in signature(s3)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", dead)
    assert "Credential=dummy/" in signature(s3, f"{s3.url}/relay")


def test_a_damaged_file_is_named_and_not_quoted(s3, home):
    (home / ".aws" / "credentials").write_text("aws_secret_access_key = hidden\n")
    with pytest.raises(RelayError, match="credentials is not an INI file") as refusal:
        Remote(f"{s3.url}/relay").children()
    assert "hidden" not in str(refusal.value)
