"""Segments and their names, as docs/sync.md specifies them."""

import os
import re
from typing import NamedTuple, Self

import msgspec
import zstandard
from msgspec import Struct

from agent_relay.model.messages import Message
from agent_relay.store.sync.key import Key

FORMAT = b"agent-relay segment 1"
VOID = "void"
"""The subject of an object that only keeps the number of a removed segment taken."""

_NAME = re.compile(r"([0-9a-f]{24})/([0-9a-f]{16})/([0-9]{10})-(\w+)-([0-9a-f]{8})\.age")


class UnreadableError(Exception):
    advice: str


class DamagedSegmentError(UnreadableError):
    advice = (
        "half copied or damaged. If it stays so, run `agent-relay sync --repair` on your other"
        " machines"
    )


class NewerSegmentError(UnreadableError):
    advice = "written by a newer agent-relay. Upgrade, and sync again"


class Name(NamedTuple):
    channel: str
    writer: str
    number: int
    subject: str
    """Stands for the one session that the segment is about, so that `forget` can find it."""
    nonce: str

    @classmethod
    def new(cls, channel: str, writer: str, number: int, subject: str) -> Self:
        return cls(channel, writer, number, subject, os.urandom(4).hex())

    @classmethod
    def parse(cls, path: str) -> Self | None:
        """None for a conflict copy, a transfer under way or any other file."""
        match = _NAME.fullmatch(path)
        return cls(match[1], match[2], int(match[3]), match[4], match[5]) if match else None

    def voided(self) -> Self:
        return self._replace(subject=VOID, nonce="0" * 8)

    @property
    def stem(self) -> str:
        """Sorts just before every name with this number."""
        return f"{self.channel}/{self.writer}/{self.number:010d}"

    @property
    def path(self) -> str:
        return f"{self.stem}-{self.subject}-{self.nonce}.age"


class Entry(Struct, array_like=True):
    key: str
    position: str
    rewinds: int
    message: Message
    reader: int = 0
    """The version of the reader that made the message. Of two readings the higher wins."""


Facts = dict[str, tuple[int, str]]
"""A session's title and the like, each with a version. The greater pair wins."""


class Segment(Struct, omit_defaults=True):
    session: str
    forgotten: bool = False
    workdir: str = ""
    commit: str = ""
    facts: Facts = {}
    entries: list[Entry] = []
    origin: str = ""
    """Of the sender's repository, if that is on a server."""


def seal(segment: Segment, key: Key) -> bytes:
    return key.encrypt(FORMAT + b"\n" + zstandard.compress(msgspec.json.encode(segment), 1))


def unseal(data: bytes, key: Key) -> bytes:
    """A segment's JSON. Decoding it holds the interpreter's lock, so that is a step of its own."""
    if (plain := key.decrypt(data)) is None:
        raise DamagedSegmentError
    heading, _, compressed = plain.partition(b"\n")
    if heading != FORMAT:
        raise NewerSegmentError
    try:
        return zstandard.decompress(compressed)
    except zstandard.ZstdError as error:
        raise DamagedSegmentError from error


def decode(text: bytes) -> Segment:
    try:
        return msgspec.json.decode(text, type=Segment)
    except msgspec.ValidationError as error:  # such as a kind of part that we do not know
        raise NewerSegmentError from error
    except msgspec.DecodeError as error:
        raise DamagedSegmentError from error
