"""`agent-relay handoff`."""

import shlex

import click
import msgspec

from agent_relay import clis, clock
from agent_relay.commands import common
from agent_relay.commands.common import plural
from agent_relay.relay import Relay
from agent_relay.relay.handoff import Handoff, hand_off
from agent_relay.relay.workspace import Workspace
from agent_relay.store.sessions import Session


@click.command("handoff")
@common.source_argument
@click.option("--to", "cli", type=common.CliName(), required=True, help="The CLI that goes on.")
@common.max_tokens_option
@common.mask_option
@common.json_option
def handoff_command(
    source: str | None, cli: str, max_tokens: int | None, no_mask: bool, as_json: bool
) -> None:
    """Write a conversation into a CLI's own history.

    The thread is for the current folder, and the command that resumes it is printed. If the CLI
    already has a thread of this session, only the turns that it lacks are added.
    """
    relay, workspace = common.open_relay(no_mask=no_mask), Workspace.at()
    session = common.session_of(relay, source)
    handoff = hand_off(relay, session, cli, workspace, max_tokens=max_tokens)
    workspace.save_session_id(session.id)
    command = shlex.join(clis.transcripts(cli).resume_command(handoff.native_id))
    common.remark(describe(relay, session, handoff))
    if as_json:
        common.say_json(msgspec.structs.asdict(handoff) | {"command": command})
    else:
        common.say(command)


def describe(relay: Relay, session: Session, handoff: Handoff) -> str:
    """One line: which conversation goes where, how old it is, and how much of it."""
    line = (
        f'"{relay.title(session)}" ({clock.ago(session.last_active)}) → {clis.title(handoff.cli)}'
    )
    if not handoff.tokens:
        return f"{line}: it has every turn, so 0 tokens are relayed."
    line += f": {plural(handoff.messages, 'message')}, about {plural(handoff.tokens, 'token')}"
    if not handoff.new_thread:
        line += ", added to its own thread"
    elif handoff.reason:
        line += f", in a new thread because the earlier one {handoff.reason}"
    if handoff.shortened:
        line += f"; {plural(handoff.shortened, 'tool output')} shortened"
    if handoff.omitted:
        line += f"; {plural(handoff.omitted, 'older message')} left in the archive"
    return f"{line}."
