import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_relay.config import ContextConfig
from agent_relay.memory import recall
from agent_relay.memory.outline import parts_on
from agent_relay.relay.hooks.rehearsal import Rehearsal
from tests.support.builders import compaction, edit, read, tool, user
from tests.support.ledgers import ALL_GONE, NONE_GONE, call_of, ledger_of, numbered

PLAN = """# Invoices in shop/tax.py

Totals are rounded too early, in `shop/tax.py` and in every place that has copied its sums.

## Work

### Rounding
**File**: `shop/tax.py`
- Round half to even, and only once, after the lines of an invoice have been summed.
  - Refunds keep their sign.

```python
# shop/cart.py calls this
def rounded(cents): ...
```
**File**: `shop/cart.py`
- Hand over whole cents, and let no float reach the sum, whatever the currency of the shop is.

### Pages, in `web/index.ts`
Show the rounded total under the last line of each invoice, and the exact one in a tooltip.

## Left for later
1. Split `shop/legacy-tax.py`, which nobody has dared to open since the shop first went live.
2. Translate the pages.

| `shop/notes.py` | is named only in a table, which sums up what the plan has said at length |
"""
APPROVAL = f"Implement the following plan:\n{PLAN}"


def on(name):
    return list(parts_on(PLAN, lambda line: name in line))


def test_a_label_brings_its_headings_and_all_up_to_the_next_label():
    (part,) = on("shop/tax.py")
    assert part.startswith("## Work\n### Rounding\n**File**: `shop/tax.py`\n- Round half")
    assert part.endswith("def rounded(cents): ...\n```")


def test_an_item_comes_under_the_heading_that_puts_it_off():
    (part,) = on("legacy-tax.py")
    assert part.startswith("## Left for later\n1. Split")
    assert "Translate" not in part


def test_code_and_tables_open_no_part():
    assert len(on("cart.py")) == 1
    assert not on("notes.py")


@given(st.lists(st.sampled_from(PLAN.splitlines())))
def test_a_part_is_whole_lines_of_the_plan_in_their_order(lines):
    for part in parts_on("\n".join(lines), lambda line: ".py" in line):
        rest = iter(lines)
        assert all(line in rest for line in part.splitlines())


def recalled(path, *later, view=ALL_GONE):
    ledger = ledger_of(user(APPROVAL), *later)
    return recall.on_tool(ledger, call_of(read(f"/project/{path}")), None, view)


def test_reaching_a_file_recalls_its_part_of_the_plan_once():
    found = recalled("shop/tax.py")

    assert "Refunds keep their sign." in found.text
    assert "whole cents" not in found.text
    assert "legacy" not in found.text
    assert not recalled("shop/tax.py", view=recall.View(ALL_GONE.left, set(found.facts))).text


@pytest.mark.parametrize(
    "view",
    [
        NONE_GONE,
        recall.View(ALL_GONE.left, briefed=lambda: PLAN.replace("**", "")),
        recall.View(ALL_GONE.left, kept=lambda message_id: True),
    ],
)
def test_a_plan_that_the_agent_has_is_not_recalled(view):
    assert not recalled("shop/tax.py", view=view).text


@pytest.mark.parametrize(
    "later", [[user("Forget that, and speed up the search page.")], edit("shop/tax.py", "a", "b")]
)
def test_a_part_that_is_given_up_or_begun_is_not_recalled(later):
    assert not recalled("shop/tax.py", *later).text


def test_a_namesake_gets_no_part_of_another_file():
    assert recalled("web/index.ts").text
    assert not recalled("api/index.ts").text


def test_a_bare_name_counts_only_if_no_other_file_has_it():
    plan = user(APPROVAL.replace("web/index.ts", "index.ts"))
    call = call_of(read("/project/web/index.ts"))

    assert recall.on_tool(ledger_of(plan), call, None, ALL_GONE).text
    assert not recall.on_tool(ledger_of(plan, *read("api/index.ts")), call, None, ALL_GONE).text


@pytest.mark.parametrize(
    ("approved_in", "goes_on_in", "is_sent", "is_recalled"),
    [
        ("claude", "claude", True, False),
        ("claude", "claude", False, False),
        ("codex", "codex", True, False),
        ("codex", "claude", True, True),
        ("claude", "gemini", False, True),
    ],
)
def test_a_plan_is_recalled_unless_the_cli_carries_it(
    approved_in, goes_on_in, is_sent, is_recalled
):
    proposal = [user("Plan the rounding."), *tool("propose_plan", {"plan": PLAN})]
    approval = [user(APPROVAL)] if is_sent else proposal
    later = [compaction(), *read("shop/tax.py")]
    for message in approval:
        message.cli = approved_in
    for message in later:
        message.cli = goes_on_in

    class Unbriefed(Rehearsal):
        def last_brief(self):
            return ""

    said = Unbriefed(numbered([*approval, *later]), [], ContextConfig(), str)
    assert any(told.event == "recall" for told in said) == is_recalled
