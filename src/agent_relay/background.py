"""Using a second core. It pays only while one side waits for SQLite, Zstandard or the disk."""

from collections.abc import Callable
from threading import Thread
from typing import Generic, TypeVar

T = TypeVar("T")


class Background(Thread, Generic[T]):
    """A call that runs while its caller goes on. Importing `concurrent.futures` takes longer."""

    def __init__(self, work: Callable[[], T]) -> None:
        super().__init__()
        self._work = work
        self._error: Exception | None = None
        try:
            self.start()
        except RuntimeError:  # Python is exiting, or has no thread to spare
            self.run()

    def run(self) -> None:
        try:
            self._result = self._work()
        except Exception as error:
            self._error = error

    def wait(self) -> None:
        if self.is_alive():
            self.join()

    def result(self) -> T:
        self.wait()
        if self._error:
            raise self._error
        return self._result
