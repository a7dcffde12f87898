"""The sink protocol, and how a slow sink is kept from holding up the rest."""

from collections import deque
from threading import Event, Thread
from typing import Protocol

from liveau.live.message import LiveResult

# A hiccup of a few frames loses nothing. A reader that is further behind skips to the newest result.
_LONGEST_BACKLOG = 4
PATIENCE = 1.0  # seconds that a stalled reader may delay closing


class Sink(Protocol):
    """Somewhere for live results to go."""

    def write(self, result: LiveResult) -> None:
        """Called once per result, in order. Other sinks share the result, so it must not be changed."""

    def close(self) -> None:
        """Called once, after the last result."""


class Backlog(deque[LiveResult]):
    """Results that one reader has yet to take."""

    def add(self, result: LiveResult) -> None:
        if len(self) >= _LONGEST_BACKLOG:
            self.clear()
        self.append(result)

    def take(self) -> LiveResult | None:
        try:
            return self.popleft()
        except IndexError:
            return None


class Relay:
    """Runs a sink that may block on a thread of its own. What the sink raises is raised in the run loop."""

    def __init__(self, sink: Sink, patience: float = PATIENCE) -> None:
        self._sink, self._patience = sink, patience
        self._backlog, self._news = Backlog(), Event()
        self._closing = False
        self._errors: list[Exception] = []
        self._thread = Thread(target=self._run, name=f"liveau {type(sink).__name__}", daemon=True)
        self._thread.start()

    def write(self, result: LiveResult) -> None:
        self._raise_failure()
        self._backlog.add(result)
        self._news.set()

    def close(self) -> None:
        self._closing = True
        self._news.set()
        self._thread.join(self._patience)
        self._raise_failure()

    def _raise_failure(self) -> None:
        if self._errors:
            raise self._errors.pop()

    def _run(self) -> None:
        try:
            try:
                self._pass_on()
            finally:
                self._sink.close()
        except Exception as error:
            self._errors.append(error)

    def _pass_on(self) -> None:
        while self._backlog or not self._closing:
            self._news.wait()
            self._news.clear()
            while result := self._backlog.take():
                self._sink.write(result)
