import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent_relay.memory.ledger.shell import effects_of
from agent_relay.model.patches import Edit


@pytest.mark.parametrize(
    ("command", "reads"),
    [
        ("cat a.py b.py", ["a.py", "b.py"]),
        ("sed -n '1,80p' src/a.py", ["src/a.py"]),
        ("nl -ba src/a.py | sed -n 5,9p", ["src/a.py"]),
        ("cd web && head -n 5 'my file.ts' 2>/dev/null", ["web/my file.ts"]),
        ("rg -n 'self.size' -g '*.py' lib/说明.md", ["lib/说明.md"]),
        ("cat Makefile; ls docs/a.md", ["Makefile"]),
        ("cat $FILE.txt *.md", []),
        ("cat $(go env GOROOT)/src/io_test.go a.go", ["a.go"]),
    ],
)
def test_reads(command, reads):
    effects = effects_of(command)
    assert (effects.reads, effects.edits, effects.programs) == (reads, [], [])


@pytest.mark.parametrize(
    ("command", "edit"),
    [
        ("sed -i 's/a = 1/a = 2/' c.py", Edit("replace", "c.py", "a = 1", "a = 2")),
        ("sed -i '' -e 's|x\\.y|z|g' c.py", Edit("replace", "c.py", "x.y", "z")),
        ("cat > c.py <<'END'\nrm b.py\nEND", Edit("write", "c.py", new="rm b.py\n")),
        ("cat <<END | tee c.py\nx = 1\nEND", Edit("write", "c.py", new="x = 1\n")),
        ("echo 'x = 1' >> c.py", Edit("replace", "c.py", new="x = 1")),
        ("rm -f c.py", Edit("delete", "c.py")),
        ("git mv c.py d.py", Edit("move", "c.py", new="d.py")),
    ],
)
def test_edits(command, edit):
    assert effects_of(command).edits == [edit]


WORDS = ["cat", "sed", "-i", "cd", "git", "mv", "tee", "a.py", "''", *"'\"\\|;<>&()\n2 /"]


@given(st.lists(st.sampled_from([*WORDS, "<<E\n", "\nE\n", "s/a/b/"])), st.sampled_from(["", " "]))
def test_any_command_gives_files_with_names(words, gap):
    effects = effects_of(gap.join(words))
    assert all([*effects.reads, *effects.named, *(edit.path for edit in effects.edits)])
