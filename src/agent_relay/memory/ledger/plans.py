"""The plan that the user approved, and the agent's own list of steps."""

import re

from msgspec import Struct

from agent_relay.memory.ledger.words import Quote, Remark
from agent_relay.memory.wording import excerpt, whole_sentences
from agent_relay.model.actions import PlanStep
from agent_relay.model.messages import ToolCall
from agent_relay.model.patches import Edit

LONGEST_PLAN = 24_000
SHORTEST_PLAN = 80
MAX_STEPS = 60

_SENT_WITH_PLAN = r"(?i)(?:please )?implement (?:the following|this) plan:\s*"
_APPROVAL = (
    r"(?i)(?:^|[.,!;\n] *|\b(?:please|now|and|then|let.?s|ok|okay|yes) +)"
    r"(?:implement|execute|follow|carry out|(?:go ahead|proceed|go) with)"
    r" (?:the|that|this|your)(?: \w+)? plan\b(?![^.\n]*\?)"
    r"|(?:^|[，。！\s请請就])(?:按照?|执行|執行|实施|實作)(?:这个|這個|上面的|该|該)?(?:计划|計[畫劃]|方案)"
    r"(?![^。\n]*[？?吗嗎])"
    r"|(?:計画|プラン)(?:を実[装行]して|で進めて|通りに進めて)"
)
_PLAN_FILE = r"(?i)(?:^|[/\\_. -])plans?(?:[/\\_. -].*)?\.md$"


class Plans(Struct):
    approved: Quote | None = None
    """Its id is that of the message that holds it."""
    approved_at: int = 0
    draft: Quote | None = None
    """The latest plan that the agent has proposed or written down."""
    draft_path: str = ""
    steps: list[PlanStep] = []
    steps_at: int = 0

    def add_prompt(self, message_id: int, text: str, answer: Remark | None) -> str:
        """`answer` is what the prompt replies to. Returns the plan that it carries, if any."""
        if opening := re.match(_SENT_WITH_PLAN, text):
            plan = text[opening.end() :]
            if len(plan) >= SHORTEST_PLAN:
                self._approve(_plan(message_id, plan), message_id)
                return plan
        if asks_to_implement(text) and ".md" not in text:
            self._approve(self.draft or _plan_in(answer), message_id)
        return ""

    def add_reply(self, message_id: int, text: str) -> None:
        if plan := text.partition("<proposed_plan>")[2].partition("</proposed_plan>")[0]:
            self.draft, self.draft_path = _plan(message_id, plan), ""

    def add_edit(self, step: int, edit: Edit) -> None:
        if not (edit.path.endswith(".md") and re.search(_PLAN_FILE, edit.path)):
            return
        if edit.kind == "write" and edit.new:
            self.draft, self.draft_path = _plan(step, edit.new), edit.path
        elif self.draft and edit.path == self.draft_path:
            # A draft that lacks a revision is not the plan.
            is_known = edit.old and edit.old in self.draft.text
            revised = self.draft.text.replace(edit.old, edit.new, 1)
            self.draft = _plan(self.draft.id, revised) if is_known else None

    def add_approval(self, step: int, call: ToolCall) -> None:
        plan = call.arguments.get("plan")
        self._approve(_plan(step, plan) if plan and isinstance(plan, str) else self.draft, step)

    def add_document(self, message_id: int, text: str) -> None:
        """A plan that the agent was told to read and implement."""
        self._approve(_plan(message_id, text), message_id)

    def set_steps(self, step: int, steps: list[PlanStep]) -> bool:
        """Returns whether one is newly done."""
        done = {item.text for item in self.steps if item.status == "completed"}
        self.steps = [PlanStep(excerpt(item.text, 200), item.status) for item in steps[:MAX_STEPS]]
        self.steps_at = step
        return any(item.status == "completed" and item.text not in done for item in self.steps)

    def _approve(self, plan: Quote | None, message_id: int) -> None:
        """It replaces the earlier plan and its steps, even if we lack its text."""
        self.approved, self.approved_at, self.draft, self.steps = plan, message_id, None, []


def asks_to_implement(text: str) -> bool:
    return re.search(_APPROVAL, text[:400]) is not None


def _plan(message_id: int, text: str) -> Quote:
    return Quote(message_id, whole_sentences(text.strip(), LONGEST_PLAN))


def _plan_in(answer: Remark | None) -> Quote | None:
    """An answer that lists steps."""
    if answer and len(re.findall(r"(?m)^\W*(?:\d+[.):]|[-*]|Step \d\W) ", answer.text)) > 1:
        return Quote(answer.id, answer.text)
    return None
