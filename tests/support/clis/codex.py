"""Codex."""

import json
import shlex

import tomlkit

from tests.support.clis.base import RealCli, by_age, first_record
from tests.support.models import Call, Responses

NO_DAEMON = ("-c", "features.daemon_auto_start=false")
_BUSY = "is disabled while a task is in progress"


class Codex(RealCli):
    name = "codex"
    api = Responses
    ready = "Ask Codex"
    full_window = 250_000
    code_mode = True

    def set_up(self):
        provider = {
            "name": "stand-in",
            "base_url": self.model.url,
            "wire_api": "responses",
            "request_max_retries": 1,
            "stream_max_retries": 0,
        }
        self.configure(
            model_provider="standin",
            model_providers={"standin": provider},
            approval_policy="never",
            sandbox_mode="danger-full-access",
            check_for_update_on_startup=False,
            tui={"show_tooltips": False, "animations": False},  # its tips are chosen at random
            mcp_optional_startup_grace_ms=60_000,  # or on a slow machine it starts without ours
            analytics={"enabled": False},
            features={"plugins": False, "apps": False},
            projects={str(self.box.project): {"trust_level": "trusted"}},
        )

    def configure(self, **keys):
        """Set top-level keys in the user's config.toml."""
        path = self.box.home / ".codex" / "config.toml"
        present = tomlkit.parse(path.read_text()).unwrap() if path.exists() else {}
        self.box.write(path, tomlkit.dumps(present | keys))

    def use_classic_tools(self):
        """Pick the model that calls tools directly, not from JavaScript."""
        self.configure(model="gpt-5.5")
        self.code_mode = False

    def purpose_of(self, request):
        if "CONTEXT CHECKPOINT COMPACTION" in request.latest:
            return "summary"
        return "side" if (request.body.get("text") or {}).get("format") else "turn"

    def headless(self, prompt, *args, resume=None):
        return ["exec", *args, *(self.resume_args(resume) if resume else []), prompt]

    def resume_args(self, native_id):
        return ["resume", native_id]

    def open(self, *args, relayed=False, **options):
        # The shared daemon would outlive the test. `agent-run` has to see to that itself.
        return super().open(*args, *([] if relayed else NO_DAEMON), relayed=relayed, **options)

    def command(self, screen, line, done):
        """Codex refuses it until the turn's last hook has ended, which no screen shows for sure."""
        shown = screen.screen
        while not done(shown):
            refusals = shown.count(_BUSY)
            screen.send(line)
            shown = screen.wait_until(lambda now, n=refusals: done(now) or now.count(_BUSY) > n)

    def transcripts(self):
        return by_age(self.box.home, ".codex/sessions/**/rollout-*.jsonl")

    def thread_ids(self):
        return [first_record(path)["payload"]["id"] for path in self.transcripts()]

    def shell(self, command):
        return self._call("exec_command", {"cmd": command})

    def slow_shell(self, command):
        """Codex goes on without a command after ten seconds, unless it is told to wait."""
        self.use_classic_tools()
        return self._call("exec_command", {"cmd": command, "yield_time_ms": 30_000})

    def read(self, path):
        return self.shell(f"cat {shlex.quote(str(path))}")

    def edit(self, path, old, new):
        return self._patch(f"Update File: {path}\n@@\n{_marked('-', old)}{_marked('+', new)}")

    def write(self, path, content):
        return self._patch(f"Add File: {path}\n{_marked('+', content)}")

    def mcp(self, server, tool, **arguments):
        return self._call(f"mcp__{server.replace('-', '_')}__{tool}", arguments)

    def _patch(self, change):
        return self._call("apply_patch", f"*** Begin Patch\n*** {change}*** End Patch")

    def _call(self, tool, arguments):
        if self.code_mode:
            return Call("exec", f"text(await tools.{tool}({json.dumps(arguments)}))")
        return Call(tool, arguments)


def _marked(sign, text):
    return "".join(f"{sign}{line}\n" for line in text.splitlines())
