"""The API's content blocks as parts, with all that can be read in those that are not plain text."""

from collections.abc import Iterator

from agent_relay.clis.claude.records import Block, Source
from agent_relay.model.messages import Image, Part, Text

_READABLE = ("title", "url", "text", "stdout", "stderr", "error_code", "content", "source")


def part_of(block: Block) -> Part:
    if block.type == "text":
        return Text(block.text)
    source = block.source
    if block.type == "image" and isinstance(source, Source) and source.data:
        return Image(source.media_type, source.data)
    text = "\n".join([f"[{block.type}]", *_texts(block)])
    return Text(block.tool_name or text, quoted=True)


def server_output(block: Block) -> str:
    """That of a tool which the provider ran: a search, a fetch, an advisor."""
    return "\n".join(_texts(block.content))


def server_failed(block: Block) -> bool:
    return bool(block.is_error) or (
        isinstance(block.content, dict) and "error_code" in block.content
    )


def _texts(value: object) -> Iterator[str]:
    match value:
        case str() if value:
            yield value
        case list():
            for item in value:
                yield from _texts(item)
        case Source(media_type="text/plain", data=text) | {"type": "text", "data": str(text)}:
            yield text
        case dict():
            yield from _texts([value.get(name) for name in _READABLE])
        case Block():
            yield from _texts([getattr(value, name, None) for name in _READABLE])
