"""Made-up prose, code and tool output, with word frequencies like those of real text."""

import random
from functools import cache
from itertools import accumulate

LANGUAGES = ["en"] * 7 + ["de", "zh", "ja"]

_COMMON = {
    "en": "the to and a in it is that for not with test file this we should when error fix add"
    " please never always keep use run function config cache timeout migration retry parser",
    "de": "die der und nicht bitte für Datei Fehler ändern prüfen größer immer nie Test Lösung",
    "zh": "的 请 修改 问题 测试 文件 不要 配置 数据库 超时 函数 错误 已经 需要 检查 ，",
    "ja": "の を は 設定 テスト ファイル 修正 して ください エラー 確認 関数 変更 しない 、",
}
_CODE = [
    "def {0}_{1}({2}, {3}=None):",
    "    return {0}.{1}({2}) + {n}",
    '    if not {0}["{1}"]:',
    "        {0}_{1} = {2}({3}, limit={n})",
    "    # {0} {1} {2} {3}",
    "from {0}.{1} import {2}",
]
_LOG = [
    "tests/test_{0}.py::test_{1}_{2} PASSED",
    "src/{0}/{1}.py:{n}: warning: {2} shadows {3}",
    "{n} INFO {0}.{1} {2}={3} trace={hex}",
    "{hex} {0} {1} {2} {3}",
]
_POOL = 20_000


def sentences(rng: random.Random, language: str, count: int) -> str:
    return " ".join(rng.choices(_sentences(language), k=count))


def code(rng: random.Random, lines: int) -> str:
    return "\n".join(rng.choices(_lines(*_CODE), k=lines))


def log(rng: random.Random, lines: int) -> str:
    return "\n".join(rng.choices(_lines(*_LOG), k=lines))


def word(rng: random.Random) -> str:
    return rng.choice(_vocabulary("en"))


@cache
def _vocabulary(language: str) -> list[str]:
    rng = random.Random(language)
    if language in ("zh", "ja"):
        pieces, lengths = [chr(point) for point in range(0x4E00, 0x5A00)], (2, 2)
    else:
        pieces, lengths = [a + b for a in "bdfgklmnprstv" for b in "aeiou"], (2, 4)
    rare = ("".join(rng.choices(pieces, k=rng.randint(*lengths))) for _ in range(_POOL))
    return [*_COMMON[language].split(), *rare]


@cache
def _zipf(size: int) -> list[float]:
    return list(accumulate(1 / rank for rank in range(1, size + 1)))


def _words(rng: random.Random, language: str, count: int) -> list[str]:
    vocabulary = _vocabulary(language)
    return rng.choices(vocabulary, cum_weights=_zipf(len(vocabulary)), k=count)


@cache
def _sentences(language: str) -> list[str]:
    rng = random.Random(language)
    gap, stop = ("", "。") if language in ("zh", "ja") else (" ", ".")
    drawn = (_words(rng, language, rng.randint(4, 18)) for _ in range(_POOL))
    return [gap.join(words).capitalize() + stop for words in drawn]


@cache
def _lines(*shapes: str) -> list[str]:
    rng = random.Random(0)
    return [
        shape.format(*_words(rng, "en", 4), n=rng.randrange(999), hex=rng.randbytes(4).hex())
        for shape in rng.choices(shapes, k=3 * _POOL)
    ]
