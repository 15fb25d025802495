"""The drivers do in the real CLIs what the other end-to-end tests rely on."""

import pytest

pytestmark = pytest.mark.e2e


def test_scripted_calls_run_and_the_thread_resumes(each_cli, project):
    cli = each_cli
    cli.script(
        cli.write("sum.py", "total = 1\n"),
        cli.read("sum.py"),
        cli.edit("sum.py", "total = 1", "total = 2"),
        cli.shell("printf %sth 42"),
        "All done.",
    )

    assert "All done." in cli.run("Fix the total.").stdout
    assert (project / "sum.py").read_text() == "total = 2\n"
    assert "total = 1" in cli.model.last.results[1].text
    assert "42th" in cli.model.last.results[3].text

    [native_id] = cli.thread_ids()
    cli.force_compaction("The total was fixed.")
    cli.run("Go on.", resume=native_id)

    resumed = cli.model.wait_for("Go on.")
    assert any(text.strip() == "Fix the total." for text in resumed.texts("user"))
    assert len(resumed.calls) == 4
    assert "The total was fixed." in cli.model.last.text
    assert not cli.model.pending
    assert not cli.model.refusals


def test_the_interactive_screen_takes_a_prompt(each_cli):
    each_cli.script("Hello from the stand-in.")

    screen = each_cli.open()
    each_cli.say(screen, "Say hello.")

    screen.wait_for("Hello from the stand-in.")
    assert "Say hello." in each_cli.model.turns[0].latest


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])  # OpenCode waits for the reset
def test_a_usage_limit_ends_a_headless_run(real_cli, name):
    cli = real_cli(name)
    cli.hit_usage_limit()

    done = cli.run("Start.", check=False)

    assert done.returncode
    assert any(word in done.stdout + done.stderr for word in ("limit", "quota"))
    assert len(cli.model.turns) == 1


def test_two_homes_keep_their_threads_apart(real_cli, new_sandbox):
    here, there = real_cli("codex"), real_cli("codex", new_sandbox())
    there.use_classic_tools()
    there.script(there.write("new.txt", "hello\n"), there.read("new.txt"))

    there.run("Write it.")

    assert "hello" in there.model.last.results[1].text
    assert (there.box.project / "new.txt").exists()
    assert (len(here.thread_ids()), len(there.thread_ids())) == (0, 1)


def test_claude_compacts_in_its_first_turn_too(claude):
    claude.force_compaction("Nothing much happened.")

    claude.run("Start.")

    assert "Nothing much happened." in claude.model.last.text
