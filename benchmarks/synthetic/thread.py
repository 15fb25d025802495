"""The course of a made-up conversation. A subclass records it in one CLI's format."""

import random
import uuid
from abc import ABC, abstractmethod
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from benchmarks.synthetic import text

EMPTY_WINDOW = 12_000
FULL_WINDOW = 160_000


class Thread(ABC):
    """A transcript that only grows. The same seed and start give the same bytes."""

    cli: str

    def __init__(
        self, home: Path, project: Path, seed: int | str = 0, start: datetime | None = None
    ):
        self.rng = random.Random(f"{self.cli}/{seed}")
        self.project = project
        self.clock = start or datetime.now(UTC) - timedelta(hours=1)
        self.native_id = self.new_id()
        self.path = self.path_of(home, project, self.native_id, self.clock)
        self.tokens = EMPTY_WINDOW
        self.size = 0
        self._language = self.rng.choice(text.LANGUAGES)
        self._files = [f"src/{text.word(self.rng)}/{text.word(self.rng)}.py" for _ in range(30)]
        self._unwritten = []
        self.path.parent.mkdir(parents=True, exist_ok=True)

    def grow_to(self, size: int) -> "Thread":
        while self.size < size:
            # Most turns are short, a few run long, and none goes far past the size.
            steps = self.rng.choice([0, 1, 2, 3, 5, 8, 13, 40])
            self.add_turn(steps=min(steps, (size - self.size) // 6000))
        return self

    def add_turn(self, prompt: str = "", reply: str = "", steps: int = 3) -> "Thread":
        self.prompt(prompt or self._prose(self.rng.choice([1, 1, 2, 3, 12])))
        for _ in range(steps):
            if self.tokens > FULL_WINDOW:
                self.compact(self._prose(60))
                self.tokens = EMPTY_WINDOW
            self._step()
        self.finish(reply or self._prose(self.rng.randint(1, 12)))
        with self.path.open("ab") as file:
            file.writelines(self._unwritten)
        self._unwritten.clear()
        return self

    def record(self, value: dict):
        self.clock += timedelta(milliseconds=self.rng.randint(1, 9))
        stamp = self.clock.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        line = msgspec.json.encode({"timestamp": stamp, **value}) + b"\n"
        self._unwritten.append(line)
        self.size += len(line)
        self.tokens += len(line) // 10  # the rest is envelope, and copies for the screen

    def new_id(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def _step(self):
        rng = self.rng
        if rng.random() < 0.3:
            self.think(self._prose(rng.randint(1, 6)))
        if rng.random() < 0.4:
            self.say(self._prose(rng.randint(1, 2)))
        file, lines = rng.choice(self._files), min(int(rng.lognormvariate(3, 1.3)) + 1, 2000)
        match rng.choice(["read", "read", "run", "run", "run", "edit", "edit", "fail"]):
            case "read":
                self.read(file, text.code(rng, lines * 2))
            case "edit":
                self.edit(
                    file, text.code(rng, rng.randint(1, 9)), text.code(rng, rng.randint(1, 20))
                )
            case "run":
                program = rng.choice(["pytest -q", "git log --oneline", "ruff check", "rg -n TODO"])
                self.run(f"{program} {file}", text.log(rng, lines), 0)
            case "fail":
                error = f"AssertionError: {text.word(rng)} != {text.word(rng)}"
                self.run(f"pytest {file}", f"{text.log(rng, lines)}\n{error}", 1)

    def _prose(self, sentences: int) -> str:
        return text.sentences(self.rng, self._language, sentences)

    @staticmethod
    @abstractmethod
    def path_of(home: Path, project: Path, native_id: str, start: datetime) -> Path: ...

    @abstractmethod
    def prompt(self, words: str): ...

    @abstractmethod
    def think(self, words: str): ...

    @abstractmethod
    def say(self, words: str): ...

    @abstractmethod
    def finish(self, words: str): ...

    @abstractmethod
    def run(self, command: str, output: str, exit_code: int): ...

    @abstractmethod
    def read(self, file: str, content: str): ...

    @abstractmethod
    def edit(self, file: str, old: str, new: str): ...

    @abstractmethod
    def compact(self, summary: str): ...


def diff_lines(old: str, new: str) -> list[str]:
    return [*(f"-{line}" for line in old.split("\n")), *(f"+{line}" for line in new.split("\n"))]
