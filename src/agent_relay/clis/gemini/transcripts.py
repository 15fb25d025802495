"""Finding, reading and writing Gemini CLI's chats."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from agent_relay.clis.gemini import folders
from agent_relay.clis.jsonl import file_transcript
from agent_relay.model.threads import Transcript

CLI = "gemini"
HEADER_BYTES = 4096


class GeminiTranscripts:
    def discover(self, workdir: Path | None = None) -> Iterable[Transcript]:
        for folder in folders.project_folders(workdir) if workdir else folders.all_projects():
            yield from _present([*folders.chats_in(folder), *folders.chats_in(folder, "*/*")])

    def find(self, native_id: str) -> Transcript | None:
        if not re.fullmatch(r"[\w-]+", native_id):
            return None
        for projects in (lambda: folders.project_folders(Path.cwd()), folders.all_projects):
            named = (
                p for f in projects() for p in folders.chats_in(f, f"session-*{native_id[:8]}")
            )
            if found := list(_present(path for path in named if native_id_of(path) == native_id)):
                return max(found, key=lambda transcript: transcript.modified_at)
        return None

    def locate(self, location: str) -> Transcript | None:
        return file_transcript(CLI, location)

    def recognise(self, path: Path, head: bytes) -> list[Transcript]:
        return list(_present([path])) if _session_id(head[:HEADER_BYTES]) else []


def native_id_of(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return _session_id(file.read(HEADER_BYTES))
    return ""


def _session_id(head: bytes) -> str:
    found = re.search(rb'(?<!\\)"sessionId"\s*:\s*"([\w-]+)"', head)
    return found[1].decode() if found and re.search(rb'(?<!\\)"projectHash"\s*:', head) else ""


def _present(paths: Iterable[Path]) -> Iterator[Transcript]:
    return filter(None, (file_transcript(CLI, path) for path in paths))


TRANSCRIPTS = GeminiTranscripts()
