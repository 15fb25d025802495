"""What a user asks of sync on this machine."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from agent_relay.errors import RelayError
from agent_relay.relay import Relay
from agent_relay.relay.importing import import_new
from agent_relay.relay.sync.channel import Channel
from agent_relay.relay.sync.exchange import Exchange, Tally
from agent_relay.relay.sync.settings import (
    KEY_VARIABLE,
    Enrolment,
    Settings,
    load_key,
    save_key,
    writer_name,
)
from agent_relay.relay.workspace import Workspace
from agent_relay.store.care import removal
from agent_relay.store.database import BUSY_SECONDS, exclusive_lock
from agent_relay.store.sync.key import Key
from agent_relay.store.sync.remote import Remote, address_of
from agent_relay.store.sync.shares import channels_holding, forgotten

_CLAIM = r"key-([0-9a-f]{24})\.age"
_GET_THE_KEY = (
    "Run `agent-relay sync key` on a machine that syncs there, and give what it prints to"
    f" `agent-relay sync key --set` or {KEY_VARIABLE} here."
)


class Report(Tally):
    remote: str = ""
    project: str = ""
    """The name that the current project has on every machine."""
    requests: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0


def sync(
    relay: Relay,
    workspace: Workspace | None,
    address: str | None = None,
    *,
    name: str | None = None,
    repair: bool = False,
) -> Report:
    """Enrol the workspace's project, and sync all that are enrolled. A run's sync has none."""
    with _alone(relay, BUSY_SECONDS if workspace else 1):
        settings = Settings.load(relay.home)
        remote = Remote(settings.remote if address is None else address_of(address))
        if not remote.address:
            raise RelayError("Name a folder or an S3 URL once: `agent-relay sync REMOTE`.")
        report = Report(remote=remote.address)
        if workspace:
            report.project = settings.enrol(workspace, name).name
        key = _open(relay, remote, report, may_start=repair or remote.address != settings.remote)
        settings.remote = remote.address
        if workspace:
            settings.save(relay.home)
        try:
            _exchange_all(relay, remote, key, settings.projects, report, repair=repair)
        finally:
            removal.scrub(relay.store)
    report.requests = remote.requests
    report.bytes_sent, report.bytes_received = remote.bytes_sent, remote.bytes_received
    return report


def leave(relay: Relay, workspace: Workspace) -> None:
    """Stop syncing a project. What has travelled stays, here and on the remote."""
    with _alone(relay):
        settings = Settings.load(relay.home)
        others = [e for e in settings.projects if e.project != workspace.project]
        if others == settings.projects:
            raise RelayError(f"{workspace.root} is not synced, so there is nothing to leave.")
        Settings(settings.remote, others).save(relay.home)


def own_key(relay: Relay) -> Key:
    """This machine's key, created if it has none."""
    with _alone(relay):
        if (key := load_key(relay.home)) is None:
            save_key(relay.home, key := Key.generate())
    return key


def _open(relay: Relay, remote: Remote, report: Report, *, may_start: bool) -> Key:
    """The key, once it is sure to be the remote's. The first machine's claims an empty one."""
    if may_start:
        remote.create()
    claims = {m[1] for n in remote.children() if (m := re.fullmatch(_CLAIM, n))}
    key = load_key(relay.home)
    if claims and key is None:
        raise RelayError(f"{remote.address} is encrypted, and there is no key here. {_GET_THE_KEY}")
    if claims and key and key.id not in claims:
        raise RelayError(f"This is the wrong key for {remote.address}. {_GET_THE_KEY}")
    if not claims and not may_start:
        raise remote.unreachable(
            "it no longer holds what was synced. Mount it, or have"
            " `agent-relay sync --repair` fill it again"
        )
    if key is None:
        save_key(relay.home, key := Key.generate())
        report.notices.append(
            "Created a key. `agent-relay sync key` prints it, for your other machines."
        )
    if not claims:
        remote.put(f"key-{key.id}.age", key.encrypt(b""))
    if len(claims) > 1:
        report.notices.append(
            f"Machines with another key write to {remote.address} too, and their sessions cannot"
            f" be read here. Once all have one key, delete each key-*.age but {key.id}'s."
        )
    return key


@contextmanager
def _alone(relay: Relay, patience: float = BUSY_SECONDS) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(exclusive_lock(relay.home / "sync.lock", patience))
        except sqlite3.OperationalError as error:
            raise RelayError("Another sync is under way here. Try again after it.") from error
        yield


def _exchange_all(
    relay: Relay, remote: Remote, key: Key, projects: list[Enrolment], tally: Tally, *, repair: bool
) -> None:
    for folder in {enrolment.folder for enrolment in projects}:
        import_new(relay, Path(folder))
    enrolled: dict[str, list[Enrolment]] = defaultdict(list)
    for enrolment in projects:
        enrolled[key.disguise("project", enrolment.name)].append(enrolment)
    writer = writer_name(relay.home)

    def exchange(name: str) -> None:
        channel = Channel(relay.store, remote, key, name, writer)
        if repair:
            channel.repair()
        Exchange(relay, channel, enrolled[name], tally).run()

    for name in list(enrolled):
        exchange(name)
    # A forgotten session may also lie in a channel that we have left, or have just been through.
    subjects = (key.disguise("session", session) for session in forgotten(relay.store))
    for name in channels_holding(relay.store, subjects):
        exchange(name)
