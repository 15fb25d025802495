"""Reports, which every CLI files as text under the user's name."""

from collections.abc import Iterable

from msgspec.structs import replace

from agent_relay.model.messages import Message, Origin, ToolResult

Report = tuple[Origin, ToolResult]


def as_reports(message: Message, reports: Iterable[Report]) -> list[Message]:
    """The reports in place of the message that held them, if any. The first takes its key."""
    return [
        replace(
            message,
            key=f"{message.key}:report{number}" if number else message.key,
            role="tool",
            origin=origin,
            parts=[result],
        )
        for number, (origin, result) in enumerate(reports)
    ] or [message]
