"""Finding transcripts in the CLIs' folders: all, or one project's at a cost of its own size."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from agent_relay import clis
from agent_relay.clis.protocols.transcripts import Area
from agent_relay.errors import RelayError
from agent_relay.model.ids import digest
from agent_relay.model.threads import Transcript
from agent_relay.relay import Relay
from agent_relay.relay.workspace import Workspace, project_of

CACHE_FOLDER = "cache"


def discover(area: Area | None = None) -> list[Transcript]:
    """Every CLI's transcripts, or at least those that began in the area."""
    return oldest_first(t for name in clis.REGISTRY for t in clis.transcripts(name).discover(area))


def discover_project(relay: Relay, workspace: Workspace, *, here: bool = False) -> list[Transcript]:
    """Those that began in its worktrees, or only `here`, and those of sessions that it has."""
    roots = [str(workspace.root)] if here else _worktrees(workspace)
    name = workspace.project if len(roots) > 1 else f"{workspace.root}{os.sep}"
    cache = relay.home / CACHE_FOLDER / digest(os.fsencode(name))
    found = discover(Area(roots, workspace.git_dir is not None, cache))
    seen = {transcript.location for transcript in found}
    known = relay.store.threads.locations(workspace.project)
    others = (_located(cli, location) for cli, location in known if location not in seen)
    return oldest_first([*found, *filter(None, others)])


def folder_of(project: str) -> Path | None:
    """None where a project goes by its git directory, as a submodule does, or by a former path."""
    is_git_dir = os.path.exists(os.path.join(project, "HEAD"))
    is_here = os.path.isdir(project) and project_of(project) == project
    return Path(project) if is_here and not is_git_dir else None


def oldest_first(transcripts: Iterable[Transcript]) -> list[Transcript]:
    """So that a fork follows its parent."""
    return sorted(transcripts, key=lambda transcript: transcript.modified_at)


def _worktrees(workspace: Workspace) -> list[str]:
    roots = {str(workspace.root), workspace.project}
    for link in workspace.git_dir.glob("worktrees/*/gitdir") if workspace.git_dir else ():
        with suppress(OSError, ValueError):
            marker = link.parent / os.fsdecode(link.read_bytes()).strip()
            roots.add(os.path.realpath(marker.parent))
    return sorted(roots)


def _located(cli: str, location: str) -> Transcript | None:
    with suppress(OSError, RelayError):
        return clis.transcripts(cli).locate(location)
    return None
