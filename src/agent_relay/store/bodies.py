"""A message as it is stored: its JSON, which ends with the version of the reader that made it."""

import msgspec

from agent_relay.model.messages import Message

_STAMP = b',"reader":'
_decoder = msgspec.json.Decoder(Message)


def encode_message(message: Message, reader: int = 0) -> bytes:
    body = msgspec.json.encode(msgspec.structs.replace(message, id=0, echo_of=None))
    return b"%b%b%d}" % (body[:-1], _STAMP, reader) if reader else body


def decode_message(message_id: int, body: bytes) -> Message:
    message = _decoder.decode(body)
    message.id = message_id
    return message


def reader_of(body: bytes) -> int:
    """0 if no reader made it, or one from before they had versions."""
    _, stamp, version = body[-24:-1].rpartition(_STAMP)
    return int(version) if stamp and version.isdigit() else 0


def says(body: bytes, message: Message) -> bool:
    """Whether it is that message, whichever reader made it."""
    return body == encode_message(message, reader_of(body))


def kind_of(message: Message) -> str:
    if message.spoken:
        return "typed" if message.typed else "spoken"
    return "compaction" if message.compaction else "unspoken"
