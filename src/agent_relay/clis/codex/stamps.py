"""What we put into the lines that we write, and take out again when we read them."""

from msgspec import Struct

from agent_relay.model.messages import Job, ToolResult


class Stamp(Struct, gc=False, omit_defaults=True):
    """Marks a line as ours. Codex passes over it, so it never reaches a model."""

    echo_of: list[str]
    failed: bool = False
    exit_code: int | None = None
    job: Job | None = None


def exit_header(exit_code: int | None) -> str:
    """What tells a model that a relayed command failed."""
    return f"Exit code: {exit_code}\nOutput:\n" if exit_code else ""


def as_written(call_id: str, text: str, stamp: Stamp) -> ToolResult:
    """A result that we relayed."""
    output = text.removeprefix(exit_header(stamp.exit_code))
    return ToolResult(call_id, output, stamp.failed, stamp.exit_code, stamp.job)
