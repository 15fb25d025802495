"""Claude Code's native history: one file of JSON lines for each thread."""

import re
from collections.abc import Iterator
from pathlib import Path

from agent_relay.clis.claude.paths import is_uuid, project_folder, projects_home
from agent_relay.clis.jsonl import file_transcript
from agent_relay.model.threads import Transcript


class ClaudeTranscripts:
    def discover(self, workdir: Path | None = None) -> Iterator[Transcript]:
        folders = [project_folder(workdir)] if workdir else projects_home().glob("*")
        return filter(None, (self.locate(str(p)) for f in folders for p in f.glob("*.jsonl")))

    def find(self, native_id: str) -> Transcript | None:
        paths = projects_home().glob(f"*/{native_id}.jsonl") if is_uuid(native_id) else ()
        return next(filter(None, map(self.locate, map(str, paths))), None)

    def locate(self, location: str) -> Transcript | None:
        return file_transcript("claude", location)

    def recognise(self, path: Path, head: bytes) -> list[Transcript]:
        found = re.search(rb'"parentUuid" ?:', head) and self.locate(str(path))
        return [found] if found else []


TRANSCRIPTS = ClaudeTranscripts()
