import sqlite3
import stat
import sys

import pytest

from agent_relay.errors import RelayError
from agent_relay.store import Store, database
from tests.support.builders import assistant, stored, user

WRITER = """
import sys
from agent_relay.model.messages import Message, Text
from agent_relay.relay import Relay

with Relay.open() as relay:
    relay.store.sessions.ensure("shared", "/p", "/p")
    for n in range(100):
        text = f"{sys.argv[1]} {n}"
        message = Message(key=text, role="user", origin="user", parts=[Text(text)])
        relay.store.messages.append("shared", [message])
"""


def texts(relay, session="session"):
    return [message.text for message in relay.store.messages.history(session)]


def test_the_store_is_owner_only_and_in_wal_mode(relay):
    stored(relay, [user("Hello")])

    assert relay.store.db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    for path in (relay.home, *relay.home.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_many_processes_create_and_write_at_once_and_order_holds(sandbox, home):
    writers = [sandbox.spawn(sys.executable, "-c", WRITER, str(n)) for n in range(8)]

    assert [writer.wait() for writer in writers] == [0] * 8
    store = Store(home / ".agent-relay/sessions.db")
    written = [message.text.split() for message in store.messages.history("shared")]
    for writer in map(str, range(8)):
        assert [int(n) for name, n in written if name == writer] == list(range(100))
    assert store.sessions.get("shared").messages == 800


def test_a_known_key_adds_nothing_and_equal_words_are_two_messages(relay):
    first = user("continue")

    stored(relay, [first, first])
    session = stored(relay, [first, user("continue")])

    assert texts(relay) == ["continue", "continue"]
    assert session.messages == 2


def test_interleaved_turns_stay_whole_whatever_the_clocks_say(relay):
    stored(relay, [])
    append = relay.store.messages.append

    first = append("session", [user("A?", created_at=9)])
    second = append("session", [user("B?", created_at=1)])
    append("session", [assistant("B.", created_at=2)], second)
    append("session", [assistant("A.", created_at=3)], first)

    assert texts(relay) == ["A?", "A.", "B?", "B."]


def test_a_rewind_keeps_the_message_and_drops_derived_state(relay):
    regretted = user("Delete it all")
    stored(relay, [user("Hello"), regretted])
    relay.store.state.set("checkpoint", 1, "session", derived=True)

    relay.store.messages.set_live("session", [regretted.key], live=False)

    assert texts(relay) == ["Hello"]
    assert relay.store.messages.get(regretted.id) == ("session", regretted)
    assert relay.store.state.get("checkpoint", int) is None


@pytest.fixture
def migrations(tmp_path, monkeypatch):
    folder = tmp_path / "migrations"
    folder.mkdir()
    (folder / "001.sql").write_text("CREATE TABLE first (x);\n")
    monkeypatch.setattr(database, "MIGRATIONS", folder)
    database.connect(tmp_path / "db").close()
    return folder


def test_a_migration_that_fails_leaves_no_trace(migrations, tmp_path):
    (migrations / "002.sql").write_text("CREATE TABLE second (x);\nNONSENSE;\n")
    with pytest.raises(sqlite3.OperationalError):
        database.connect(tmp_path / "db")

    (migrations / "002.sql").write_text("CREATE TABLE second (x);\n")

    assert database.connect(tmp_path / "db").execute("SELECT * FROM second").fetchall() == []


def test_a_store_from_a_newer_release_is_refused(migrations, tmp_path):
    (migrations / "001.sql").unlink()

    with pytest.raises(RelayError, match="newer agent-relay"):
        database.connect(tmp_path / "db")
