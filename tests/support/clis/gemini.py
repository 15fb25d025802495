"""Gemini CLI."""

from tests.support.clis.base import RealCli, by_age, first_record
from tests.support.models import Call, Gemini, Reply

_ALLOW_TOOLS = """[[rule]]
toolName = ["run_shell_command", "replace", "write_file"]
decision = "allow"
allowRedirection = true
priority = 100
"""


class GeminiCli(RealCli):
    name = "gemini"
    api = Gemini
    ready = "Type your message"
    full_window = 600_000

    def set_up(self):
        self.box.env.update(
            GOOGLE_GEMINI_BASE_URL=self.model.url,
            GEMINI_API_KEY="stand-in",
            GEMINI_CLI_TRUST_WORKSPACE="true",
            GEMINI_CLI_NO_RELAUNCH="true",
        )
        settings = {
            "model": {"name": "gemini-3.1-pro-preview"},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        }
        self.write_json(".gemini/settings.json", settings)
        self.box.write(self.box.home / ".gemini/policies/tests.toml", _ALLOW_TOOLS)

    def purpose_of(self, request):
        if "stream" in request.path:
            return "turn"
        return "summary" if "<state_snapshot>" in request.latest else "side"

    def force_compaction(self, summary="Work is under way."):
        """Gemini CLI asks twice. It needs an earlier turn, since it cuts at a user's message."""
        snapshot = Reply(f"<state_snapshot>{summary}</state_snapshot>", purpose="summary")
        filling = Reply(calls=[self.shell("echo filling")], input_tokens=self.full_window)
        self.script(filling, snapshot, snapshot)

    def headless(self, prompt, *args, resume=None):
        return ["-p", prompt, *(self.resume_args(resume) if resume else []), *args]

    def resume_args(self, native_id):
        return ["--resume", native_id]

    def transcripts(self):
        return by_age(self.box.home, ".gemini/tmp/*/chats/session-*.jsonl")

    def thread_ids(self):
        return [first_record(path)["sessionId"] for path in self.transcripts()]

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def read(self, path):
        return Call("read_file", {"file_path": self.absolute(path)})

    def edit(self, path, old, new):
        change = {"old_string": old, "new_string": new, "instruction": "Change it."}
        return Call("replace", {"file_path": self.absolute(path), **change})

    def write(self, path, content):
        return Call("write_file", {"file_path": self.absolute(path), "content": content})

    def mcp(self, server, tool, **arguments):
        return Call(f"mcp_{server}_{tool}", arguments)
