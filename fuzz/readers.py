"""Damaged transcripts of one CLI, through import, export, brief, search and handoff.

python -m fuzz.readers CLI -max_total_time=60 [further libFuzzer options]
"""

import json
import os
import random
import sys
import tempfile
from contextlib import chdir, suppress
from importlib import import_module
from pathlib import Path

import atheris
import msgspec

with atheris.instrument_imports(include=["agent_relay"]):
    from agent_relay import clis
    from agent_relay.clis.common.jsonl import file_transcript
    from agent_relay.clis.tools import ToolNames
    from agent_relay.errors import RelayError
    from agent_relay.model.threads import Batch

    CLI = sys.argv.pop(1)
    import_module(f"agent_relay.clis.{CLI}.reader")

from agent_relay.relay import Relay
from tests.clis.opencode.samples import sql
from tests.faults.damage import damage, import_and_use
from tests.faults.samples import RECORDS, encoded

TOOLS = ToolNames(CLI)
USED_SHARE = 0.01
"""Reading takes a hundredth of the time that using the result does."""


def mutate(data, max_size, seed):
    chance = random.Random(seed)
    try:
        records = [json.loads(line) for line in data.splitlines()]
    except ValueError:
        records = []
    records = records or json.loads(json.dumps(RECORDS[CLI]()))
    for _ in range(chance.randint(1, 8)):
        damage(records, chance)
    data = encoded(records)[:max_size]
    return atheris.Mutate(data, max_size) if chance.random() < 0.1 else data


def try_one(data):
    with tempfile.TemporaryDirectory() as home, chdir(home):
        os.environ["HOME"] = home
        path, chance = Path(home, "transcript.jsonl"), random.Random(data)
        path.write_bytes(data)
        with suppress(RelayError):
            for batch in clis.transcripts(CLI).read(file_transcript(CLI, path), b"", TOOLS):
                msgspec.json.decode(msgspec.json.encode(batch), type=Batch)  # checks its types
        if chance.random() < USED_SHARE:
            sql("SELECT 1")  # makes a database for OpenCode
            with Relay.open() as relay:
                import_and_use(relay, path, [chance.choice([*clis.REGISTRY])])


if __name__ == "__main__":
    os.environ.clear()  # so that no variable leads to a real home
    atheris.Setup([*sys.argv, "-max_len=100000", "-timeout=20"], try_one, custom_mutator=mutate)
    atheris.Fuzz()
