"""Gemini CLI locks nothing and holds no file open, so its processes are all there is to go by."""

import os
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path

import psutil

from agent_relay import clock
from agent_relay.clis.gemini.folders import project_folder
from agent_relay.model.threads import Transcript

_PROGRAMS = ("gemini", "gemini.js")
_UUID_LENGTH = 36


def may_have_open(native_id: str, transcript: Transcript) -> bool:
    """Whether one names the thread, or names none and was in its project when it last changed."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            arguments = _gemini_arguments(process.cmdline())
            if arguments is None:
                continue
            if any(argument.endswith(native_id) for argument in arguments):
                return True
            if (
                not any(map(_is_uuid, arguments))
                and (process.create_time() - 1) * clock.SECOND <= transcript.modified_at
                and project_folder(Path(process.cwd())) in Path(transcript.location).parents
            ):
                return True
    return False


def _gemini_arguments(command: list[str]) -> list[str] | None:
    if command and os.path.basename(command[0]).startswith("node"):
        command = list(dropwhile(lambda word: word.startswith("-"), command[1:]))
    return command[1:] if command and os.path.basename(command[0]) in _PROGRAMS else None


def _is_uuid(argument: str) -> bool:
    return len(argument) == _UUID_LENGTH and argument.count("-") == 4
