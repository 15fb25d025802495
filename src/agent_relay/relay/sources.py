"""Which session the user means: the one they name, or the current one."""

import os

from agent_relay import clis, clock
from agent_relay.config import user_path
from agent_relay.errors import RelayError
from agent_relay.model.ids import is_uuid
from agent_relay.model.text import plural
from agent_relay.model.threads import Transcript
from agent_relay.relay import Relay, Remark
from agent_relay.relay.capture import catch_up
from agent_relay.relay.discovery import discover_project
from agent_relay.relay.importing import import_transcripts, transcripts_at
from agent_relay.relay.project_files import SESSION_FILE
from agent_relay.relay.workspace import Workspace, project_of
from agent_relay.store.sessions import Session, is_session_id

SESSION_VARIABLE = "AGENT_SESSION_ID"
SHORTEST_SURE_START = 4


class UnknownSessionError(RelayError):
    pass


def resolve(relay: Relay, source: str | None, workspace: Workspace, remark: Remark) -> Session:
    """The session of a SOURCE, with all that its threads hold by now."""
    if source is not None:
        session = find_session(relay, source, remark)
    elif current := (
        current_session(relay, workspace, remark) or newest_session(relay, workspace, remark)
    ):
        session = current
    else:
        raise UnknownSessionError(
            f"There is no conversation in {workspace.root} yet. Start one with `agent-run CLI`,"
            " or name one from `agent-relay sessions --all-projects`."
        )
    for captured in catch_up(relay, session.id):
        _report_skips(captured.problems, captured.skipped, remark)
    return relay.store.sessions.get(session.id) or session


def find_session(relay: Relay, source: str, remark: Remark, *, cautious: bool = False) -> Session:
    """By id, transcript file, native id or the start of an id, in that order.

    `cautious` takes no start that may fit by chance, as `job-1` fits `job-12`.
    """
    source = source if os.path.isfile(source) else source.strip()
    if not source:  # as from a shell variable that is not set; as a path it means this folder
        raise RelayError("The session's name is empty. `agent-relay sessions` lists their ids.")
    sessions = relay.store.sessions
    if session := sessions.get(source):
        return session
    if os.path.isfile(source) or not is_session_id(source):
        if os.path.isdir(source):
            raise RelayError(
                f"{source} is a folder. Name one transcript, or `agent-relay import` them all."
            )
        return _import(relay, transcripts_at(user_path(source)), remark)
    ids = [thread.session for thread in relay.store.threads.named(source)]
    starting = sessions.starting_with(source.lower())
    meant = [s for s in starting if not cautious or _surely_means(source.lower(), s.id)]
    matches = list(filter(None, map(sessions.get, ids))) or meant
    if len(matches) > 1:
        choices = ", ".join(session.id for session in matches)
        raise RelayError(f"{source!r} fits several sessions ({choices}). Give more of the id.")
    if matches:
        return matches[0]
    for name in clis.REGISTRY:
        if transcript := clis.transcripts(name).find(source):
            return _import(relay, [transcript], remark)
    if starting:
        raise UnknownSessionError(
            f"{source!r} is only the start of {starting[0].id}. Give all of it."
        )
    raise UnknownSessionError(
        f"There is no session, thread or file {source!r}."
        " `agent-relay sessions --all-projects` lists the sessions."
    )


def _surely_means(start: str, session_id: str) -> bool:
    return start == session_id or (is_uuid(session_id) and len(start) >= SHORTEST_SURE_START)


def current_session(relay: Relay, workspace: Workspace, remark: Remark) -> Session | None:
    """The one that the environment or the worktree names. An id that is new creates it."""
    named = os.environ.get(SESSION_VARIABLE, "").strip()
    session_id = named or workspace.saved_session_id()
    sessions = relay.store.sessions
    if not session_id or sessions.is_removed(session_id):
        return None
    session = (
        sessions.get(session_id)
        or sessions.get(session_id.lower())
        or sessions.ensure(session_id, workspace.project, str(workspace.workdir))
    )
    if named or sessions.is_in(session.id, workspace.project):
        return session
    remark(f"Ignoring {SESSION_FILE}: it names a session of another project. Use --session for it.")
    return None


def newest_session(relay: Relay, workspace: Workspace, remark: Remark) -> Session | None:
    """The newest conversation of this worktree, from any CLI."""
    _import_newest(relay, workspace, remark)
    return _newest_stored(relay, workspace)


def _import_newest(relay: Relay, workspace: Workspace, remark: Remark) -> None:
    """Only what may be newer than all else, so that a first run waits for no older transcript."""
    since = _active_here(_newest_stored(relay, workspace), workspace)
    found = discover_project(relay, workspace, here=True)
    unread = relay.store.threads.unread(t for t in found if t.modified_at >= since)
    for transcript in reversed(unread):
        if transcript.modified_at < since:
            return
        (result,) = import_transcripts(relay, [transcript])
        since = max(since, _active_here(relay.store.sessions.get(result.session_id), workspace))
        if transcript is unread[-1]:
            for text in filter(None, [*map(skip_notice, result.problems), result.error]):
                remark(text)


def _active_here(session: Session | None, workspace: Workspace) -> int:
    """When a conversation of this worktree was last active, unless that is in the future."""
    if not session or not session.messages or session.kind not in ("main", "fork"):
        return 0
    counts = session.last_active <= clock.now() and workspace.contains(session.workdir)
    return session.last_active if counts else 0


def _newest_stored(relay: Relay, workspace: Workspace) -> Session | None:
    recent = relay.store.sessions.newest_of_each_folder(workspace.project)
    ours = (s for s in recent if workspace.contains(s.workdir))
    # Sync brings sessions along from the repository's former path.
    brought = (s for s in recent if workspace.project not in (s.project, project_of(s.workdir)))
    return next(ours, None) or next(brought, None)


def skip_notice(problem: str) -> str:
    return f"Skipped {problem}. The other records are kept; `agent-relay doctor` counts such lines."


def _report_skips(problems: list[str], skipped: int, remark: Remark) -> None:
    unknown = [f"{plural(skipped, 'record')} of an unknown kind"] if skipped else []
    for problem in problems or unknown:
        remark(skip_notice(problem))


def _import(relay: Relay, transcripts: list[Transcript], remark: Remark) -> Session:
    *_, result = import_transcripts(relay, transcripts, revive=True)
    _report_skips(result.problems, result.skipped, remark)
    session = relay.store.sessions.get(result.session_id)
    if result.error or session is None:
        raise RelayError(
            result.error or f"{result.path} holds no conversation, or one that you had us forget."
        )
    return session
