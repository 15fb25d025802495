"""Drivers for the real CLIs, each wired to a stand-in model in a sandbox."""

from tests.support.clis.base import RealCli
from tests.support.clis.claude import Claude
from tests.support.clis.codex import Codex
from tests.support.clis.gemini import GeminiCli
from tests.support.clis.opencode import OpenCode

DRIVERS: dict[str, type[RealCli]] = {cli.name: cli for cli in (Claude, Codex, GeminiCli, OpenCode)}
