"""Live results into the same table as batch mode writes. Unlike the other sinks, it drops nothing."""

from contextlib import ExitStack, suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Thread
from time import perf_counter

from liveau.errors import OutputError
from liveau.live.message import LiveResult
from liveau.outputs.table import open_table
from liveau.records import Result

_PERIOD = 0.25  # seconds between writes, and so about the most that a killed process loses


class Recorder:
    """Writes on its own thread, so that a slow disk costs no frames. A recording without a frame leaves no file."""

    def __init__(self, path: Path, units: tuple[str, ...]) -> None:
        self.path, self.began = path, perf_counter()
        self._open = ExitStack()
        self._table = self._open.enter_context(open_table(path, units))
        self._waiting: SimpleQueue[Result] = SimpleQueue()
        self._source: str | None = None
        self._errors: list[OutputError] = []
        self._closing = Event()
        self._thread = Thread(target=self._run, name="liveau recorder", daemon=True)
        self._thread.start()

    def write(self, result: LiveResult) -> None:
        self._raise_failure()
        self._source = result.source
        self._waiting.put(Result(result.frame, result.time, result.faces))  # without the picture

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._raise_failure()
        if self._source is None:
            with suppress(OSError):
                self.path.unlink()

    def _raise_failure(self) -> None:
        if self._errors:
            raise self._errors.pop()

    def _run(self) -> None:
        try:
            with self._open:
                last = False
                while not last:
                    last = self._closing.wait(_PERIOD)
                    results = [self._waiting.get() for _ in range(self._waiting.qsize())]
                    self._table.write(self._source or "", results)
        except OutputError as error:
            self._errors.append(error)
