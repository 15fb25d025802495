"""Claude Code."""

import time

from tests.support.clis.base import RealCli, by_age
from tests.support.models import Anthropic, Call
from tests.support.waiting import wait_until

FIRST_WRITE_SECONDS = 1


class Claude(RealCli):
    name = "claude"
    api = Anthropic
    ready = "❯"
    full_window = 380_000

    def set_up(self):
        self.model.latency = self._await_first_write
        self.box.env.update(
            ANTHROPIC_BASE_URL=self.model.url,
            # A plan's token: with an API key there are no usage limits to meet.
            CLAUDE_CODE_OAUTH_TOKEN="stand-in",
            CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
            CLAUDE_CODE_MAX_RETRIES="1",
            CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION="false",  # Enter would submit one
            DISABLE_AUTOUPDATER="1",
        )
        if self.is_before("2.1.358"):  # their default model has a smaller window
            self.box.env["ANTHROPIC_MODEL"] = "claude-sonnet-5[1m]"
        trusted = {str(self.box.project): {"hasTrustDialogAccepted": True}}
        no_dialogs = {"hasCompletedOnboarding": True, "hasSeenAutoDefaultNudge": True}
        self.write_json(".claude.json", no_dialogs | {"projects": trusted})
        permissions = {"defaultMode": "acceptEdits", "allow": ["Bash"]}
        still = {"spinnerTipsEnabled": False, "prefersReducedMotion": True}  # tips come at random
        self.write_json(".claude/settings.json", {"permissions": permissions} | still)

    def _await_first_write(self, request):
        """A new transcript is empty for a tenth of a second, in which no real model answers."""
        if request.purpose == "turn" and not request.texts("assistant") and not request.calls:
            end = time.monotonic() + FIRST_WRITE_SECONDS  # a run may keep no transcript here
            wait_until(lambda: self._has_a_message(request) or time.monotonic() > end)

    def _has_a_message(self, request):
        own = (path for path in self.transcripts() if path.stem in str(request.body["metadata"]))
        return any(b'"parentUuid"' in path.read_bytes() for path in own)

    def purpose_of(self, request):
        if "a <summary> block" in request.latest:
            return "summary"
        return "turn" if request.tools else "side"

    def force_compaction(self, summary="Work is under way."):
        # Unless the window is set, Claude Code may raise it instead of compacting.
        self.box.env.setdefault("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "400000")
        if not self.model.turns and not self.model.pending:
            self.script(self.shell("echo starting"))  # it keeps the last step and needs another
        super().force_compaction(summary)

    def headless(self, prompt, *args, resume=None):
        return ["-p", prompt, *(self.resume_args(resume) if resume else []), *args]

    def resume_args(self, native_id):
        return ["--resume", native_id]

    def transcripts(self):
        return by_age(self.box.home, ".claude/projects/*/*.jsonl")

    def thread_ids(self):
        return [path.stem for path in self.transcripts()]

    def shell(self, command):
        return Call("Bash", {"command": command})

    def read(self, path):
        return Call("Read", {"file_path": self.absolute(path)})

    def edit(self, path, old, new):
        return Call(
            "Edit", {"file_path": self.absolute(path), "old_string": old, "new_string": new}
        )

    def write(self, path, content):
        return Call("Write", {"file_path": self.absolute(path), "content": content})

    def mcp(self, server, tool, **arguments):
        return Call(f"mcp__{server}__{tool}", arguments)
