"""A long work chat with rules and facts planted in it, and later questions about the facts."""

import random
from typing import NamedTuple

RULES = ["Never send a report longer than one page.", "请记录：周报里不要写客户的名字。"]

_WORDS = """team build release review budget meeting ticket design draft launch metric customer
backlog sprint deploy incident roadmap vendor audit hiring forecast migration the and with after
before about is was looks needs waits moves slow ready late fine next last new old"""
_SYLLABLES = ["ka", "lo", "mi", "zu", "ren", "tor", "vex", "dai", "sol", "qui", "bra", "nek"]
_SIGNS = "青松白鹤赤霞玄石银杏金桂紫藤碧潭苍岭丹枫"
_FORMS = [
    ("The access code of project {key} is {value}.", "How do I get into {key} again?"),
    ("We settled on {value} units for the {key} order.", "remind me, how big was {key}?"),
    ("Ticket {key} went to desk {value} today.", "Who ended up with {key}?"),
    ("{key}项目的预算定为{value}元。", "{key}要花多少钱来着？"),
]


class Line(NamedTuple):
    text: str
    expects: str = ""
    """What must be in the request that this line causes."""


def filler(chance: random.Random, words=30) -> str:
    return " ".join(chance.choices(_WORDS.split(), k=words)).capitalize() + "."


def long_chat(turns: int, seed=0, distance=150) -> list[Line]:
    """Every tenth line plants a fact, and one asks for it at least `distance` lines later."""
    chance, lines, questions, keys = random.Random(seed), list(map(Line, RULES)), [], set()
    while (n := len(lines)) < turns:
        if n % 10 == 0:
            form = chance.randrange(len(_FORMS))
            word = "".join(chance.sample(_SYLLABLES, 3))
            key = [word.title(), word, f"OPS-{n}", "".join(chance.sample(_SIGNS, 3))][form]
            if key in keys:
                continue
            keys.add(key)
            fact, question = (t.format(key=key, value=100_000 + n * 37) for t in _FORMS[form])
            lines.append(Line(f"{filler(chance, 12)} {fact}"))
            questions.append((n + distance, Line(question, str(100_000 + n * 37))))
        elif n % 10 == 5 and (due := [entry for entry in questions if entry[0] <= n]):
            questions.remove(entry := chance.choice(due))
            lines.append(entry[1])
        else:
            lines.append(Line(filler(chance)))
    return lines
