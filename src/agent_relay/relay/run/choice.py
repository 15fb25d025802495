"""Which session a run works on, chosen so as not to surprise."""

import os
from contextlib import ExitStack
from typing import Self

from agent_relay import clis, clock
from agent_relay.model.ids import random_uuid
from agent_relay.relay.capture import capture, catch_up
from agent_relay.relay.project_files import SESSION_FILE
from agent_relay.relay.run.context import RUN_VARIABLE, Run
from agent_relay.relay.sources import (
    SESSION_VARIABLE,
    UnknownSessionError,
    current_session,
    find_session,
    newest_session,
    skip_notice,
)
from agent_relay.relay.workspace import Workspace
from agent_relay.store.sessions import Session

IDLE_LIMIT = 12 * clock.HOUR


class Seat(ExitStack):
    """A run's hold on its session. It shows other runs that the session is live."""

    def __init__(self, run: Run, workspace: Workspace) -> None:
        super().__init__()
        self.session_id = ""
        self._run, self._workspace = run, workspace
        self._sessions = run.relay.store.sessions
        named = os.environ.get(SESSION_VARIABLE, "").strip()
        self._nested = bool(named) and named == os.environ.get(RUN_VARIABLE)
        self._from_environment = bool(named) and not self._nested
        self.is_named = bool(run.session) or self._from_environment

    @property
    def session(self) -> Session:
        workspace = self._workspace
        return self._sessions.ensure(self.session_id, workspace.project, str(workspace.workdir))

    @property
    def environment(self) -> dict[str, str]:
        return {SESSION_VARIABLE: self.session_id, RUN_VARIABLE: self.session_id}

    def choose(self) -> Self:
        run = self._run
        if run.session:
            self.take(self._named(run.session))
        elif run.new or self._nested:
            self.take(random_uuid())
        elif self._from_environment:
            current = current_session(run.relay, self._workspace, run.console.remark)
            self.take(current.id if current else random_uuid())
        elif not self.take(self._unsurprising()):
            run.console.remark("Another run has the current session, so this one starts a new one.")
            self.take(random_uuid())
        return self

    def choose_by_thread(self, cli: str, native_id: str) -> None:
        """The user's own `--resume` wins, and selects that thread's session."""
        run = self._run
        if run.session or run.new:
            run.console.remark(f"{clis.title(cli)}'s own arguments choose the conversation here.")
        transcript = clis.transcripts(cli).find(native_id) if native_id else None
        if transcript and (reading := capture(run.relay, transcript, revive=True).reading):
            self.take(reading.thread.session)
        else:  # not current yet: the id may be wrong, or the picker cancelled
            self.follow(random_uuid())

    def take(self, session_id: str) -> bool:
        """Move to a session and catch up with it. False if another run has it too."""
        alone = self.follow(session_id)
        for captured in catch_up(self._run.relay, self.session.id):
            for problem in captured.problems:
                self._run.console.remark(skip_notice(problem))
        self.make_current()
        return alone

    def follow(self, session_id: str) -> bool:
        self.close()
        self.session_id = session_id
        return self._run.hold(session_id, self)

    def make_current(self) -> None:
        if not self._nested and not self._from_environment:
            self._workspace.save_session_id(self.session_id)

    def _named(self, source: str) -> str:
        try:
            return find_session(self._run.relay, source, self._run.console.remark, cautious=True).id
        except UnknownSessionError:
            self._run.console.remark(f"There is no session {source!r} yet, so this run starts it.")
            return source.strip()

    def _unsurprising(self) -> str:
        relay, console = self._run.relay, self._run.console
        marker = self._workspace.root / SESSION_FILE
        chosen_at = marker.stat().st_mtime * clock.SECOND if marker.exists() else 0
        newest = newest_session(relay, self._workspace, console.remark)
        session = current_session(relay, self._workspace, console.remark) or newest
        if session is None:
            return random_uuid()
        is_newer = newest and newest.last_active > max(session.last_active, chosen_at)
        if newest and is_newer and (not session.messages or self._prefers(newest, session)):
            return newest.id
        if session.messages and clock.now() - session.last_active > IDLE_LIMIT:
            question = f"Continue {self._describe(session)}? No starts a new conversation."
            if console.confirm(question, default=True) is False:
                return random_uuid()
        return session.id

    def _prefers(self, newer: Session, current: Session) -> bool:
        news = f"There is a newer conversation here: {self._describe(newer)}."
        question = f"{news}\nContinue that one instead of {self._describe(current)}?"
        answer = self._run.console.confirm(question, default=True)
        if answer is None:
            self._run.console.remark(f"{news} `--session {newer.id}` continues it.")
        return bool(answer)

    def _describe(self, session: Session) -> str:
        where = ", ".join([*map(clis.title, session.clis), clock.ago(session.last_active)])
        return f'"{self._run.relay.title(session)}" ({where})'
