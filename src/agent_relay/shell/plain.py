"""Command lines with no syntax but words, quotes and operators, which need no parser.

Most are of this kind, and splitting one costs a third of what reading its tree does.
"""

import re

_SPECIAL = re.compile(r"""[;&|<>()$`\\#\n{}!'"]""")
_QUOTED = re.compile(r"""(?<![^ ])(?:'([^']*+)'|"((?:[^"$`\\]|\\[^"$`\\\n])*+)")(?![^ ])""")
_OPERATOR = re.compile(r"( && | \|\|? |; |\n)")
_KEYWORDS = {"if", "for", "while", "until", "case", "select", "function", "coproc", "[["}


def plain_words(text: str) -> list[str]:
    """Those of a simple command, or none if it takes a parser to find them."""
    if not _SPECIAL.search(text):
        return text.split()
    pieces = _QUOTED.split(text)
    if len(pieces) == 1 or _SPECIAL.search("".join(pieces[::3])):
        return []
    words = pieces[0].split()
    for at in range(1, len(pieces), 3):
        words += [pieces[at] or pieces[at + 1] or "", *pieces[at + 2].split()]
    return words


def plain_statements(source: str) -> list[list[tuple[str, list[str]]]]:
    """Each statement's commands, with the operator before each. None if any is not plain."""
    if words := plain_words(source.removesuffix(" 2>&1")):
        return [[("", words)]]
    statements: list[list[tuple[str, list[str]]]] = []
    # A cut inside quotes leaves the piece before it with an open quote, which is not plain.
    pieces = ["", *_OPERATOR.split(source.strip())]
    for operator, text in zip(pieces[::2], pieces[1::2], strict=True):
        words = plain_words(text.removesuffix(" 2>&1"))
        if not words or words[0] in _KEYWORDS:
            return []
        if operator[:1] == " ":
            statements[-1].append((operator.strip(), words))
        else:
            statements.append([("", words)])
    return statements
