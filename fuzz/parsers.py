"""The shell, patch and JavaScript parsing, masking, and the Markdown export.

An input is a start, a middle and an end, parted by NUL. Some middles are also repeated many times,
which shows what takes more than linear time.

python -m fuzz.parsers NAME -max_total_time=60 [further libFuzzer options]
"""

import random
import sys
from time import process_time
from zlib import crc32

import atheris

with atheris.instrument_imports(include=["agent_relay"]):
    from tests.faults.parsers import PARSERS

LONG = 100_000
LONG_ONE_IN = 500
MAX_SECONDS = 3


def mutate(data, max_size, seed):
    chance = random.Random(seed)
    if chance.random() < 0.3:
        return atheris.Mutate(data, max_size)
    cut = chance.randint(0, len(data))
    return (data[:cut] + chance.choice(["\0", *WORDS.split("|")]).encode() + data[cut:])[:max_size]


def try_one(data):
    start, middle, end, *_ = (data.decode(errors="replace") + "\0\0").split("\0")
    PARSE(start + middle + end)
    if middle and crc32(data) % LONG_ONE_IN == 0:
        began = process_time()
        PARSE(start + middle * (LONG // len(middle)) + end)
        assert process_time() - began < MAX_SECONDS


if __name__ == "__main__":
    PARSE, WORDS = PARSERS[sys.argv.pop(1)]
    options = ["-max_len=120", "-timeout=60"]
    atheris.Setup([*sys.argv, *options], try_one, custom_mutator=mutate)
    atheris.Fuzz()
