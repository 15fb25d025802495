"""What to say to a thread's model at one event."""

from agent_relay import clis
from agent_relay.clis.protocols.hooks import HookEvent, HookReply
from agent_relay.memory import guard, recall, resume
from agent_relay.memory.brief.layout import Cap
from agent_relay.memory.ledger.fold import Ledger
from agent_relay.model.messages import ToolResult, is_tagged, tagged
from agent_relay.model.tokens import text_tokens
from agent_relay.relay import Relay
from agent_relay.relay.briefing import Briefing
from agent_relay.relay.hooks.window import Window, recent_messages
from agent_relay.relay.workspace import Workspace
from agent_relay.store.threads import Reading

_NOT_NOW = "Compaction waits for a natural breakpoint."


class Moment:
    """It lives for one transaction, so that hooks which run at once say nothing twice."""

    def __init__(self, relay: Relay, reading: Reading, briefing: Briefing, ledger: Ledger) -> None:
        self._store, self._config = relay.store, relay.config.context
        self._reading, self._thread = reading, reading.thread
        self._briefing, self._ledger = briefing, ledger
        self._window = Window.load(relay.store, reading)

    def answer(self, event: HookEvent) -> HookReply:
        reply = self._reply(event)
        if not event.call:  # a tool waits for its hook, so there it follows the answer
            self._refresh_status(event)
        self._window.save(self._store, self._reading)
        return reply

    def follow_up(self, event: HookEvent) -> None:
        if self._ledger.breakpoint != self._window.pause:
            self._refresh_status(event)
            self._window.save(self._store, self._reading)

    def _reply(self, event: HookEvent) -> HookReply:
        window = self._window
        if event.kind in ("prompt", "after_tool", "end"):
            window.last_call = event.call.id if event.call else ""
        match event.kind:
            case "before_tool":
                return HookReply(refusal=self._objection(event))
            case "prompt" | "after_tool":
                return HookReply(self._due_brief(event) or self._reminders(event))
            case "before_compaction":
                return self._before_compaction(event)
            case "after_compaction":
                if window.ending or not (window.brief_due or window.check_due):
                    # The transcript has yet to show it, or its window would just have begun.
                    window.begin(self._store.messages.newest_id(self._thread.session) + 1)
                window.brief_due = True
                return HookReply(self._due_brief(event))
            case "before_request":
                return HookReply(self._standing_brief())
            case _:
                return HookReply()

    def _objection(self, event: HookEvent) -> str:
        if not (event.call and self._config.undo_guard):
            return ""
        objection = guard.objection(self._ledger, event.call, self._view())
        return self._tell("refusal", objection, cause="undo")

    def _reminders(self, event: HookEvent) -> str:
        return "\n\n".join(filter(None, [self._resume_check(), self._recall(event)]))

    def _recall(self, event: HookEvent) -> str:
        if not self._config.recall or is_tagged(event.prompt):
            return ""
        if event.call:
            found = recall.on_tool(self._ledger, event.call, self._result(event), self._view())
        else:
            mentions = self._briefing.mentions
            found = recall.on_prompt(event.prompt, self._ledger, self._view(), mentions)
        return self._tell("recall", found, cause=event.kind)

    def _result(self, event: HookEvent) -> ToolResult | None:
        """Some CLIs tell their transcript, and not their hooks, that a command has failed."""
        result, ran = event.result, event.call and event.call.name == "run_command"
        if not (ran and result) or result.failed or result.exit_code is not None:
            return result
        stored = (m.result for m in recent_messages(self._store, self._reading) if m.result)
        return next((other for other in stored if other.text == result.text), result)

    def _resume_check(self) -> str:
        if not self._window.check_due or self._window.announced_start:
            return ""
        missed = resume.missed(self._ledger)
        self._window.check_due = missed is None
        return self._tell("recall", missed, cause="resume") if missed else ""

    def _before_compaction(self, event: HookEvent) -> HookReply:
        window, session = self._window, self._thread.session
        has_room = self._reading.progress.tokens in event.deferrable
        in_mid_work = window.last_call and not self._ledger.breakpoint
        if has_room and in_mid_work and not event.manual:
            window.deferred_at = self._store.messages.newest_id(session)
            return HookReply(refusal=tagged(_NOT_NOW))
        window.ending = True
        return HookReply(
            "" if self._config.strategy == "truncate" else resume.steering(self._ledger)
        )

    def _due_brief(self, event: HookEvent) -> str:
        """A later hook carries it, should the one after the compaction never have run."""
        return self._brief() if self._window.brief_due and not event.asks_for_brief else ""

    def _standing_brief(self) -> str:
        """One text for the whole window, so that the provider's prompt cache stays valid."""
        if not self._window.follows_compaction:
            return ""
        brief = None if self._window.brief_due else self._store.state.get(self._name("brief"), str)
        if brief is None:
            brief = self._brief()
            self._keep("brief", brief)
        return brief

    def _brief(self) -> str:
        cli = self._thread.cli
        brief = self._briefing.brief(Cap(bytes=clis.hooks(cli).context_bytes), resume_check=True)
        self._window.brief_due, self._window.check_due = False, bool(brief)
        self._log("brief", brief)
        return brief

    def _refresh_status(self, event: HookEvent) -> None:
        header, pause = self._reading.progress.header, self._ledger.breakpoint
        arrived = pause and pause != self._window.pause
        self._window.pause = pause
        if (arrived or event.kind in ("end", "after_compaction")) and not header.subagent_of:
            self._briefing.write_status(Workspace.at(header.workdir or event.workdir))

    def _keep(self, name: str, value: object) -> None:
        self._store.state.set(self._name(name), value, self._thread.session, derived=True)

    def _name(self, value: str) -> str:
        return f"{value}:{self._thread.cli}:{self._thread.native_id}"

    def _view(self) -> recall.View:
        return self._window.view(self._store, self._reading)

    def _tell(self, kind: str, news: recall.Recall, cause: str) -> str:
        self._window.told.update(news.facts)
        self._log(kind, news.text, cause=cause)
        return news.text

    def _log(self, kind: str, text: str, **detail: str) -> None:
        if text:
            cli, session = self._thread.cli, self._thread.session
            self._store.events.add(session, kind, cli=cli, tokens=text_tokens(text), **detail)
