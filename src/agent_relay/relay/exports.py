"""Exporting a session, and reading a JSON export back in."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from agent_relay.clis.common.jsonl import read_whole
from agent_relay.errors import RelayError
from agent_relay.export.records import MessageRecord, from_record
from agent_relay.model.ids import derived_uuid, digest
from agent_relay.model.messages import Message
from agent_relay.relay import Relay
from agent_relay.relay.importing import EXPORT, transcripts_in
from agent_relay.relay.projects.recognition import recognise
from agent_relay.relay.workspace import Workspace
from agent_relay.store.sessions import Session

Format = Literal["markdown", "json", "html"]

SUFFIXES: dict[Format, str] = {"markdown": ".md", "json": ".json", "html": ".html"}

_KEY = "export:"
_SQLITE = b"SQLite format 3\0"
_WRITERS = {"markdown": "markdown", "json": "records", "html": "html"}
_Export = Annotated[list[MessageRecord], msgspec.Meta(min_length=1)]


def conversation(relay: Relay, session: str) -> Iterator[Message]:
    """The live history, masked, without what a CLI or we injected.

    It is read at once: a query that stayed open, as behind a pager, would hold up `forget`.
    """
    return map(relay.mask_message, [m for m in relay.store.messages.history(session) if m.spoken])


def export(relay: Relay, session: Session, form: Format) -> str:
    if form not in get_args(Format):
        raise RelayError(f"The format is one of {', '.join(get_args(Format))}, not {form!r}.")
    # A writer's libraries load only for its own format.
    write = getattr(import_module(f"agent_relay.export.{_WRITERS[form]}"), f"to_{form}")
    return str(write(relay.title(session), conversation(relay, session.id)))


def save_export(relay: Relay, path: Path, content: bytes) -> None:
    """It replaces a file, but none that may be the only copy of a conversation."""
    if path.is_file() and (kind := _irreplaceable(relay, path.resolve())):
        raise RelayError(f"{path} is {kind}, which the export would destroy. Name another file.")
    path.write_bytes(content)


def _irreplaceable(relay: Relay, path: Path) -> str:
    # First, since closing a file of the store would drop SQLite's locks.
    if path.is_relative_to(relay.home.resolve()) and path.suffix not in (".md", ".html"):
        return "a file in our home"
    with path.open("rb") as file:
        if file.read(len(_SQLITE)) == _SQLITE:
            return "a database"
    return "a transcript" if any(t.cli != EXPORT for t in transcripts_in(path)) else ""


def import_export(relay: Relay, path: Path) -> tuple[str, int]:
    """Returns the session, and how many messages are new."""
    records, store = _records(path), relay.store
    # The store that made the export has its messages already, under the same ids.
    sessions = {_session_with(relay, record) for record in records}
    if len(sessions) == 1 and (session := sessions.pop()):
        return session, 0
    messages = [from_record(record, _key(number, record)) for number, record in enumerate(records)]
    session, workspace = _session_for(relay, [m.key for m in messages]), Workspace.at()
    project = recognise(relay, workspace)
    with store.durably():
        before = store.sessions.ensure(session, project, str(workspace.workdir)).messages
        for record, message in zip(records, messages, strict=True):
            store.messages.suggest_next_id(record.id)  # so that exporting again gives equal JSON
            store.messages.append(session, [message])
        return session, store.messages.count(session) - before


def _records(path: Path) -> list[MessageRecord]:
    data = read_whole(path, "Import the original transcript, or use `sync`.")
    try:
        return list(msgspec.json.decode(data.decode("utf-8-sig"), type=_Export))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RelayError(f"{path} is not a JSON export: {error}. Export it again.") from error


def _session_with(relay: Relay, record: MessageRecord) -> str:
    session, message = relay.store.messages.get(record.id) or ("", None)
    same = message and (message.role, message.created_at) == (record.role, record.created_at)
    return session if same else ""


def _session_for(relay: Relay, keys: list[str]) -> str:
    """A later export goes on in the session of an earlier one, but a fork gets its own."""
    session = derived_uuid(keys[0])
    while True:
        held = (m.key for m in relay.store.messages.history(session) if m.key.startswith(_KEY))
        pairs = zip(keys, held, strict=False)
        if (first_apart := next((key for key, other in pairs if key != other), None)) is None:
            return session
        session = derived_uuid(session + first_apart)


def _key(number: int, record: MessageRecord) -> str:
    """Of what was said alone, so that a better judgement of an outcome makes no new message."""
    said = replace(record, id=0, outcome=UNSET, exit_code=UNSET, job=UNSET)
    return f"{_KEY}{number}:{digest(msgspec.json.encode(said))}"
