import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent_relay.shell.flow import FAILED, OK, RAN, Evidence, trace
from agent_relay.shell.syntax import parse

SHAPES = [
    *("{} && {}", "{} || {}", "{}; {}", "{}\n{}", "({}) && {}", "{{ {}; }} || {}"),
    *("{} 2>&1 | {}", "if {}; then {}; fi", "if {}; then :; else {}; fi", "! ({}); {}"),
    *("for n in 1; do {}; done; {}", "{} || exit 1; {}"),
]
LINES = st.recursive(
    st.sampled_from(["job @ 0", "job @ 1"]),
    lambda inner: st.builds(str.format, st.sampled_from(SHAPES), inner, inner),
    max_leaves=6,
)


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@settings(max_examples=150, deadline=None)
@given(st.sampled_from(["", "set -e; ", "set -o pipefail; ", "set -eo pipefail; "]), LINES)
def test_what_is_said_to_be_sure_is_what_bash_did(options, line):
    first, *rest = line.split("@")
    line = options + first + "".join(f"{n}{piece}" for n, piece in enumerate(rest))
    job = 'exec 3>&1; job() { echo "$1" >&3; return "$2"; }; '
    done = subprocess.run(["bash", "-c", job + line], capture_output=True, text=True, env={})
    script = parse(line)
    for step, state in zip(script.steps, trace(script, Evidence("", done.returncode)), strict=True):
        if step.program == "job" and state & RAN:
            assert step.words[1] in done.stdout.split()
            assert state & (OK if step.words[2] == "0" else FAILED)


@pytest.mark.parametrize(
    "line",
    ["(" * 3000 + "ls" + ")" * 3000, "ls; " * 30_000, ")" * 90_000, "a|" * 40_000, "a '" * 50_000],
)
def test_a_huge_command_is_one_that_we_cannot_follow(line):
    assert len(parse(line).steps) < 10
