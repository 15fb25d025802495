import re

from benchmarks.synthetic.thread import Thread, diff_lines


class ClaudeThread(Thread):
    cli = "claude"
    _parent = None
    _reply_id = None

    @staticmethod
    def path_of(home, project, native_id, start):
        folder = re.sub(r"[^A-Za-z0-9]", "-", str(project))
        return home / ".claude" / "projects" / folder / f"{native_id}.jsonl"

    def prompt(self, words):
        self._user(words, origin={"kind": "human"})

    def think(self, words):
        signature = self.rng.randbytes(200).hex()
        self._assistant({"type": "thinking", "thinking": words, "signature": signature})

    def say(self, words):
        self._assistant({"type": "text", "text": words})

    def finish(self, words):
        self._assistant({"type": "text", "text": words}, stop_reason="end_turn")

    def run(self, command, output, exit_code):
        shown = {"stdout": output, "stderr": "", "interrupted": False}
        if exit_code:
            output = shown = f"Exit code {exit_code}\n{output}"
        self._call("Bash", {"command": command}, output, shown, failed=bool(exit_code))

    def read(self, file, content):
        path, lines = str(self.project / file), content.split("\n")
        numbered = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1))
        shown = {"type": "text", "file": {"filePath": path, "content": content}}
        self._call("Read", {"file_path": path}, numbered, shown)

    def edit(self, file, old, new):
        path = str(self.project / file)
        patch = [{"oldStart": 1, "newStart": 1, "lines": diff_lines(old, new)}]
        shown = {"filePath": path, "oldString": old, "newString": new, "structuredPatch": patch}
        arguments = {"file_path": path, "old_string": old, "new_string": new}
        self._call("Edit", arguments, f"Updated {path}.", shown)

    def compact(self, summary):
        self._link(
            "system",
            subtype="compact_boundary",
            parentUuid=None,
            logicalParentUuid=self._parent,
            compactMetadata={"trigger": "auto", "preTokens": self.tokens},
        )
        self._user(f"Summary:\n{summary}", isCompactSummary=True)

    def _call(self, name, arguments, output, shown, failed=False):
        call_id = f"toolu_{self.rng.randbytes(12).hex()}"
        call = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
        self._assistant(call, stop_reason="tool_use")
        result = {"type": "tool_result", "tool_use_id": call_id, "content": output}
        self._user([result | {"is_error": failed}], toolUseResult=shown)

    def _user(self, content, **fields):
        self._reply_id = None
        self._link("user", message={"role": "user", "content": content}, **fields)

    def _assistant(self, block, stop_reason=None):
        self._reply_id = self._reply_id or f"msg_{self.rng.randbytes(12).hex()}"
        message = {
            "id": self._reply_id,
            "type": "message",
            "role": "assistant",
            "model": "claude-opus-5-6",
            "content": [block],
            "stop_reason": stop_reason,
            "usage": {
                "input_tokens": 4,
                "cache_read_input_tokens": self.tokens,
                "output_tokens": 90,
            },
        }
        self._link("assistant", message=message)

    def _link(self, kind, **fields):
        parent, self._parent = self._parent, self.new_id()
        envelope = {
            "type": kind,
            "uuid": self._parent,
            "parentUuid": parent,
            "sessionId": self.native_id,
            "cwd": str(self.project),
            "isSidechain": False,
            "userType": "external",
            "entrypoint": "cli",
            "version": "2.1.358",
            "gitBranch": "main",
        }
        self.record(envelope | fields)
