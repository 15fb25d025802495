import json

from benchmarks.synthetic.thread import Thread, diff_lines


class CodexThread(Thread):
    cli = "codex"
    _ordinal = 0
    _turn_id = ""

    @staticmethod
    def path_of(home, project, native_id, start):
        return (
            home / f".codex/sessions/{start:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{native_id}.jsonl"
        )

    def prompt(self, words):
        if not self._ordinal:
            self._start()
        self._turn_id = self.new_id()
        self._event("task_started")
        self._item(**_message("user", words))
        self._show("UserMessage", self.new_id(), content=[{"type": "text", "text": words}])

    def think(self, words):
        summary = [{"type": "summary_text", "text": words}]
        self._item(
            type="reasoning", summary=summary, encrypted_content=self.rng.randbytes(500).hex()
        )

    def say(self, words):
        self._show("AgentMessage", self.new_id(), content=[{"type": "Text", "text": words}])
        self._item(**_message("assistant", words))

    def finish(self, words):
        self.say(words)
        self._count_tokens()
        self._event("task_complete", last_agent_message=words)

    def run(self, command, output, exit_code):
        call_id = self._call(
            "function_call", "exec_command", arguments=json.dumps({"cmd": command})
        )
        self._show(
            "CommandExecution",
            call_id,
            command=["/bin/bash", "-lc", command],
            cwd=self.project.as_uri(),
            parsed_cmd=[{"type": "unknown", "cmd": command}],
            source="unified_exec_startup",
            status="failed" if exit_code else "completed",
            aggregated_output=output,
            exit_code=exit_code,
        )
        output = f"Wall time: 0.1 seconds\nProcess exited with code {exit_code}\nOutput:\n{output}"
        self._item(type="function_call_output", call_id=call_id, output=output)
        self._count_tokens()

    def read(self, file, content):
        self.run(f"cat {file}", content, 0)

    def edit(self, file, old, new):
        diff = "\n".join(diff_lines(old, new))
        patch = f"*** Begin Patch\n*** Update File: {file}\n@@\n{diff}\n*** End Patch\n"
        call_id = self._call("custom_tool_call", "apply_patch", input=patch)
        change = {"type": "update", "unified_diff": f"@@ -1 +1 @@\n{diff}\n", "move_path": None}
        changes = {str(self.project / file): change}
        self._show("FileChange", call_id, changes=changes, status="completed")
        output = f"Exit code: 0\nWall time: 0 seconds\nOutput:\nUpdated {file}\n"
        self._item(type="custom_tool_call_output", call_id=call_id, output=output)
        self._count_tokens()

    def compact(self, summary):
        self._line("compacted", message=summary, replacement_history=[_message("user", summary)])

    def _start(self):
        self._line(
            "session_meta",
            id=self.native_id,
            session_id=self.native_id,
            timestamp=self.clock.isoformat(),
            cwd=str(self.project),
            originator="codex-tui",
            cli_version="0.177.4",
            source="cli",
            model_provider="standin",
            history_mode="paginated",
        )

    def _call(self, kind, name, **fields):
        call_id = f"call_{self.rng.randbytes(12).hex()}"
        self._item(type=kind, name=name, call_id=call_id, **fields)
        return call_id

    def _count_tokens(self):
        usage = {"input_tokens": self.tokens, "output_tokens": 90, "total_tokens": self.tokens + 90}
        usage |= {"cached_input_tokens": 0, "reasoning_output_tokens": 0}
        info = {"total_token_usage": usage, "last_token_usage": usage}
        self._line("event_msg", type="token_count", info=info | {"model_context_window": 258_400})

    def _show(self, kind, item_id, **fields):
        item = {"type": kind, "id": item_id, **fields}
        self._event("item_completed", thread_id=self.native_id, item=item)

    def _event(self, kind, **fields):
        self._line("event_msg", type=kind, turn_id=self._turn_id, **fields)

    def _item(self, **item):
        self._line("response_item", **item)

    def _line(self, kind, **payload):
        self.record({"ordinal": self._ordinal, "type": kind, "payload": payload})
        self._ordinal += 1


def _message(role, words):
    part = {"type": "input_text" if role == "user" else "output_text", "text": words}
    return {"type": "message", "role": role, "content": [part]}
