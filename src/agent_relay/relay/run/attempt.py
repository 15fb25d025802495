"""One run of one CLI: relay, start, capture."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from msgspec import Struct

from agent_relay import clis, clock
from agent_relay.clis import versions
from agent_relay.clis.protocols.launcher import Additions, Invocation
from agent_relay.model.ids import random_uuid
from agent_relay.model.messages import Message, Text, is_tagged
from agent_relay.model.threads import UsageLimit
from agent_relay.relay.capture import capture, format_problem
from agent_relay.relay.handoff import describe, hand_off
from agent_relay.relay.run.choice import Seat
from agent_relay.relay.run.context import Run
from agent_relay.relay.run.limits import record_limit
from agent_relay.relay.run.paste import before_own_input, pasted_history
from agent_relay.relay.run.process import Child, find_program
from agent_relay.relay.run.watcher import Watcher
from agent_relay.relay.sources import skip_notice
from agent_relay.relay.wiring import wired
from agent_relay.relay.workspace import Workspace

TIMED_OUT = 124


class Outcome(Struct, frozen=True):
    exit_code: int
    """Negative for the signal that ended the CLI."""
    limit: UsageLimit | None = None
    interrupted: bool = False


class Terms(Struct, frozen=True, kw_only=True):
    """How a run is bounded."""

    stop_at_limit: bool = False
    deadline: int | None = None
    """Epoch milliseconds."""
    own_input: bool = True
    """Whether the CLI reads our standard input."""
    on_start: Callable[[int], None] | None = None
    """Is told the CLI's process id."""


def take_picked_thread(run: Run, seat: Seat, cli: str, invocation: Invocation) -> None:
    """The user's own `--resume` wins, and selects that thread's session."""
    transcript = clis.transcripts(cli).find(invocation.native_id) if invocation.native_id else None
    reading = capture(run.relay, transcript, revive=True).reading if transcript else None
    seat.take(reading.thread.session if reading else random_uuid())


def attempt(run: Run, seat: Seat, cli: str, invocation: Invocation, terms: Terms) -> Outcome:
    relay, launcher, program = run.relay, clis.launcher(cli), find_program(cli)
    invocation, native_id = _relay_history(run, seat, cli, invocation)
    reads = terms.own_input and invocation.needs_input and not os.isatty(0)
    piped = sys.stdin.buffer.read() if reads else None
    before = _tally(run, seat)
    with _hooks(run, cli, invocation) as additions:
        launch = launcher.launch(invocation, native_id, additions, piped)
        if launch.native_id:
            relay.store.threads.bind(cli, launch.native_id, seat.session.id)
        stdin = [launch.stdin or b""] if launch.stdin is not None or not terms.own_input else None
        started_at = clock.now()
        child = Child([program, *launch.arguments], launch.environment | seat.environment, stdin)
        watcher = Watcher(
            relay,
            seat,
            cli,
            lambda: launcher.threads(launch, child.pid, invocation.workdir, started_at),
            started_at=started_at,
            unclaimed=not (launch.native_id or invocation.native_id),
            on_limit=child.end if terms.stop_at_limit else lambda: None,
        )
        watcher.start()
        exit_code = _wait(child, terms)
    if failure := watcher.finish():
        run.console.remark(f"Capture is not complete ({failure}). The next command catches up.")
    elif (after := _tally(run, seat))[0] == before[0] and (
        problem := format_problem(cli, after[1] - before[1])
    ):
        run.console.remark(skip_notice(problem))
    seat.make_current()
    limit = watcher.limit or launcher.limit_at_exit(exit_code, started_at)
    if (limit and terms.stop_at_limit) and not invocation.headless:
        child.restore_terminal()
    if not failure and (limit or exit_code == 0):
        record_limit(relay.store, cli, limit)
    return Outcome(exit_code, limit, child.interrupted)


def attempt_unknown(run: Run, seat: Seat, argv: list[str]) -> Outcome:
    """A command that we have no adapter for: nothing is captured from it."""
    stdin = None
    if (session := seat.session).messages:
        history = pasted_history(
            run, session, os.path.basename(argv[0]), "we have no adapter for it"
        )
        if os.isatty(0):
            argv = [*argv, history]
        else:
            stdin = before_own_input(history)
    return Outcome(Child(argv, seat.environment, stdin).wait())


def _hooks(run: Run, cli: str, invocation: Invocation) -> AbstractContextManager[Additions]:
    if why := versions.unhookable(cli):
        run.console.remark(f"{clis.title(cli)} runs without the brief and recall: {why}.")
        return nullcontext(Additions())
    return wired(run.relay, cli, invocation)


def _tally(run: Run, seat: Seat) -> tuple[int, int]:
    """The session's messages, and the records in its threads that were not understood."""
    readings = run.relay.store.threads.readings(seat.session_id)
    return seat.session.messages, sum(reading.progress.skipped for reading in readings)


def _relay_history(
    run: Run, seat: Seat, cli: str, invocation: Invocation
) -> tuple[Invocation, str]:
    """What to run, and the thread that we must make it resume."""
    relay, session = run.relay, seat.session
    if not session.messages:
        if not invocation.picks_thread:
            run.console.remark(f"A new conversation → {clis.title(cli)}: 0 tokens to relay.")
        return invocation, ""
    if why := versions.unwritable(cli):
        return invocation if invocation.picks_thread else _pasting(
            run, seat, cli, invocation, why
        ), ""
    handoff = hand_off(
        relay,
        session,
        cli,
        Workspace.at(invocation.workdir),
        max_tokens=run.max_tokens,
        arguments=invocation.arguments,
        native_id=invocation.native_id,
    )
    run.console.remark(describe(relay, session, handoff))
    return invocation, "" if invocation.picks_thread else handoff.native_id


def _pasting(run: Run, seat: Seat, cli: str, invocation: Invocation, why: str) -> Invocation:
    launcher, prompt = clis.launcher(cli), invocation.prompt
    history = pasted_history(run, seat.session, clis.title(cli), why)
    if prompt in invocation.arguments:
        arguments = [f"{history}\n\n{a}" if a == prompt else a for a in invocation.arguments]
    else:
        request = f"{history}\n\n{prompt}".strip()
        arguments = launcher.with_request(
            request, invocation.arguments, headless=invocation.headless
        )
    if prompt and not is_tagged(prompt):
        # Capture will take the whole first message for ours, so the user's part is stored here.
        typed = Message(
            key=random_uuid(), role="user", origin="user", parts=[Text(prompt)], cli=cli
        )
        typed.created_at = clock.now()
        run.relay.store.messages.append(seat.session_id, [typed])
    return launcher.parse(arguments, invocation.workdir)


def _wait(child: Child, terms: Terms) -> int:
    if terms.on_start:
        terms.on_start(child.pid)
    if terms.deadline is None:
        return child.wait()
    timer = threading.Timer((terms.deadline - clock.now()) / clock.SECOND, child.end)
    timer.start()
    try:
        exit_code = child.wait()
    finally:
        timer.cancel()
    return TIMED_OUT if clock.now() >= terms.deadline else exit_code
