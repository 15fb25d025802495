"""What a shell command does to files, as far as its text tells."""

import posixpath
import re
from itertools import pairwise
from typing import Literal

from msgspec import Struct

from agent_relay.model.actions import action_of
from agent_relay.model.messages import ToolCall
from agent_relay.model.patches import Edit, parse_patch

# `shlex` takes twenty times as long, and a fold reads every command of a session.
_WORD = r"""(?:[^\s'"\\;&|<>()]+|(?<=\$)\([^()]*\)|'[^']*'|"(?:[^"\\]+|\\.)*+"|\\.)++"""
_TOKEN = rf"{_WORD}|[;&|\n()]+|[<>]+&?"
_HEREDOC = r"""<<-?[ \t]*+['"]?((?!\d)\w++)['"]?([^\n]*+)\n?(?s:(.*?))(?:^[ \t]*+\1\b|\Z)"""
_NOT_IN_PATHS = frozenset("*?{}$`'\"<>|=,;!#%^&\n\t")
_LONGEST = 100_000

_READERS = {"cat", "head", "tail", "nl", "less", "bat", "wc", "type", "get-content", "sed"}
_SEARCHERS = {"rg", "grep", "egrep", "ag", "awk", "jq", "select-string"}
_LISTERS = {"ls", "find", "fd", "tree", "pwd", "which", "stat", "get-childitem"}
_IDLE = {"cd", "echo", "printf", "export", "set", "source", "sleep", "true", "done", "fi", "for"}
_WRAPPERS = {"sudo", "time", "timeout", "env", "npx", "bunx", "do", "then", "command", "{"}
_TAKING_VALUES = {"-A", "-B", "-C", "-g", "-t", "-m", "--glob", "--type", "--include", "--jq"}
_CHECKS = {
    *("test", "tests", "pytest", "unittest", "jest", "vitest", "rspec", "phpunit", "tox", "nox"),
    *("nextest", "ctest", "bats", "pester", "lint", "ruff", "mypy", "pyright", "eslint", "clippy"),
    *("vet", "tsc", "typecheck", "check", "build", "compile", "make", "mvn", "gradle", "gradlew"),
}
_GIT_QUERIES = {"status", "diff", "log", "show", "blame", "grep", "ls-files", "rev-parse", "add"}
_NEVER_CHECKS = {"git", "gh", "mkdir", "cp", "mv", "touch", "chmod", "test", "curl", "open"}


class Effects(Struct):
    """What a call looks at, changes and runs."""

    reads: list[str] = []
    edits: list[Edit] = []
    restored: list[str] = []
    """Files that git puts back."""
    copies: list[tuple[str, str]] = []
    """Each file that it copies, and where to. The copy is also among the edits, with no lines."""
    stashes: list[Literal["push", "pop"]] = []
    """What it does with git's stash, in order. To apply one counts as `pop`."""
    named: list[str] = []
    """Other files among the arguments."""
    programs: list[list[str]] = []
    """The commands that do more than look at or edit files, as words."""
    check: list[str] = []
    """The last of them that tests, builds or lints."""
    command: str = ""
    is_filtered: bool = False
    """It ends in a search of its own output, whose exit code it takes."""

    @property
    def paths(self) -> list[str]:
        """The files that it reads or changes."""
        return [*self.reads, *(edit.path for edit in self.edits)]


def effects_of_call(call: ToolCall) -> Effects:
    action = action_of(call)
    if action.kind == "run":
        return effects_of(action.command, str(call.arguments.get("workdir") or ""))
    if action.kind == "edit":
        return Effects(edits=action.edits)
    return Effects(reads=[path for path in action.paths if action.kind == "read" or is_file(path)])


def shows_whole_file(call: ToolCall, effects: Effects) -> bool:
    if len(effects.reads) != 1:
        return False
    if call.name == "read_file":
        return not any(map(call.arguments.get, ("offset", "limit")))
    return effects.command.startswith("cat ") and len(effects.command.split()) == 2


def effects_of(command: str, workdir: str = "") -> Effects:
    effects = Effects(command=command)
    if "*** Begin Patch" in command and "apply_patch" in command:
        return Effects(edits=parse_patch(command))
    bodies, body = [], ""
    if "<<" in command:
        bodies = [found[3] for found in re.finditer(_HEREDOC, command[:_LONGEST], re.M)]
        command = re.sub(_HEREDOC, r"<<\1\2", command[:_LONGEST], flags=re.M)
    for words, piped, target, has_body in _commands(command[:_LONGEST]):
        first = words[0]
        body = bodies.pop(0) if has_body and bodies else body if piped else ""
        effects.is_filtered = piped and first in _SEARCHERS
        if first == "cd" and len(words) > 1:
            workdir = _joined(workdir, words[1])
        if first == "tee" and body:  # or else it only keeps a log
            target = words[-1]
        if target and first in ("cat", "tee", "echo", "printf") and is_file(target.lstrip(">")):
            text = body or " ".join(words[1:] if first in ("echo", "printf") else ())
            appends = target.startswith(">") or "-a" in words
            path = _joined(workdir, target.lstrip(">"))
            effects.edits.append(Edit("replace" if appends else "write", path, new=text))
        elif not piped:
            _add(effects, words, workdir)
    return effects


def _is_check(words: list[str]) -> bool:
    if words[0] in _NEVER_CHECKS or "--help" in words:
        return False
    operands = [word for word in words[1:4] if " " not in word and "/" not in word]
    lead = " ".join([words[0].rpartition("/")[2], *operands]).lower()
    return not _CHECKS.isdisjoint(re.findall(r"[^ :._-]+", lead))


def is_file(word: str) -> bool:
    _, dot, suffix = word.rpartition(".")
    is_named = (dot and suffix.isalnum() and suffix[0].isalpha()) or word.endswith("file")
    return bool(is_named) and word[0] != "-" and len(word) < 300 and _NOT_IN_PATHS.isdisjoint(word)


def _commands(command: str) -> list[tuple[list[str], bool, str, bool]]:
    """Each one's words, whether a pipe feeds it, where its output goes, whether a heredoc does."""
    found = []
    words: list[str] = []
    piped, target, has_body, operator = False, "", False, ""
    for token in [*re.findall(_TOKEN, command.replace("\\\n", " ")), ";"]:
        if token[0] in ";&|\n()":
            if words:
                found.append((words, piped, target, has_body))
            words, piped, target, has_body, operator = [], token == "|", "", False, ""
        elif token[0] in "<>":
            operator = words.pop() + token if words and words[-1] == "2" else token
            has_body = has_body or token == "<<"
        elif operator:
            target = operator[1:] + _unquoted(token) if operator in (">", ">>") else target
            operator = ""
        elif words or not (token in _WRAPPERS or "=" in token or token[0].isdigit()):
            words.append(_unquoted(token) if token[0] in "'\"" else token)
    return found


def _add(effects: Effects, words: list[str], workdir: str) -> None:
    program = words[0].rpartition("/")[2].lower()
    if program in _IDLE or program in _LISTERS or program.startswith("#"):
        return
    operands = [
        word for before, word in pairwise(words) if word[:1] != "-" and before not in _TAKING_VALUES
    ]
    scripted = program in _SEARCHERS or program in ("sed", "perl")
    files = [_joined(workdir, word) for word in operands[scripted:] if is_file(word)]
    if program in ("sed", "perl") and any(w.startswith(("-i", "-pi", "--in-place")) for w in words):
        swaps = [swap for word in operands for swap in _substitutions(word)] or [("", "")]
        paths = [path for path in files if not _substitutions(path)]
        effects.edits += [Edit("replace", path, *swap) for path in paths for swap in swaps]
    elif program in _READERS or program in _SEARCHERS:
        effects.reads += files
    elif program == "rm" or words[:2] == ["git", "rm"]:
        effects.edits += [Edit("delete", path) for path in files]
    elif (program == "mv" or words[:2] == ["git", "mv"]) and len(files) == 2:
        effects.edits.append(Edit("move", files[0], new=files[1]))
    elif program == "cp" and len(files) == 2:
        effects.copies.append((files[0], files[1]))
        effects.edits.append(Edit("write", files[1]))
    elif words[:2] == ["git", "stash"] and {"list", "show", "drop"}.isdisjoint(words):
        effects.stashes.append("push" if {"pop", "apply"}.isdisjoint(words) else "pop")
    elif words[:2] in (["git", "restore"], ["git", "checkout"]) and "--staged" not in words:
        effects.restored += files
    elif program == "git" and operands and operands[0] in _GIT_QUERIES:
        effects.named += filter(_is_plain, files)
    else:
        effects.programs.append(words)
        effects.check = words if _is_check(words) else effects.check
        effects.named += filter(_is_plain, files)


def _is_plain(path: str) -> bool:
    """Not a sentence, an address, a range of commits or a query such as `.body`."""
    name = path.rpartition("/")[2]
    return " " not in path and ":" not in path[2:] and ".." not in name and name[0] != "."


def _substitutions(script: str) -> list[tuple[str, str]]:
    found = re.findall(
        r"(?:^|[;\d/ ])s([/|#@,])((?:\\.|[^\\])*?)\1((?:\\.|[^\\])*?)\1", script[:500]
    )
    return [(_literal(old), _literal(new)) for _, old, new in found]


def _literal(pattern: str) -> str:
    return pattern.removeprefix("^").removesuffix("$").replace("\\", "")


def _unquoted(token: str) -> str:
    return token[1:-1] if token[0] in "'\"" and token[-1] == token[0] else token


def _joined(workdir: str, path: str) -> str:
    return path if path[1:2] == ":" or path[:1] == "~" else posixpath.join(workdir, path)
