"""What a live sink is and what it receives, and how a slow sink is kept from holding up the rest.

docs/messages.md is the reference for the message.
"""

import json
import math
from collections import deque
from dataclasses import dataclass, field
from functools import cache, cached_property
from threading import Event, Thread
from typing import Any, Protocol

from liveau.outputs.schema import decimals, number_columns, number_rows
from liveau.records import Image, Result

VERSION = 1  # rises when a field is removed or changes its meaning; new fields may come at any time
PATIENCE = 1.0  # seconds that a stalled reader may delay closing
FRESH = 1.5  # seconds for which the newest result still stands for the present
_FACE_START = 2  # a row begins with `frame` and `time`
# A hiccup of a few frames loses nothing. A reader that is further behind skips to the newest result.
_LONGEST_BACKLOG = 4


@dataclass
class LiveResult(Result):
    """A Result with its picture and its moment. `frame` counts the source's frames, so dropped ones leave a gap."""

    source: str  # the camera's name, the file's path, or the URL without its secrets
    units: tuple[str, ...] = field(repr=False)  # the model's
    image: Image = field(repr=False)  # the frame
    clock: float = field(repr=False)  # the moment of capture, as `time.perf_counter` counts
    captured: float  # the same moment in Unix time
    delay: float  # seconds from capture until this result was ready

    @cached_property
    def rows(self) -> list[list[float]]:
        """This frame's rows of the table, without `source`."""
        rows: list[list[float]] = number_rows([self], self.units).tolist()
        return rows

    @cached_property
    def message(self) -> dict[str, Any]:
        """What the publishers send."""
        columns = _face_columns(self.units)
        faces = [
            {
                name: kind(value) if math.isfinite(value) else None
                for (name, kind), value in zip(columns, row[_FACE_START:], strict=True)
            }
            for row in self.rows[: len(self.faces)]
        ]
        return {
            "version": VERSION,
            "source": self.source,
            "frame": self.frame,
            "time": self.rows[0][1],
            "captured": round(self.captured, 6),
            "delay": round(self.delay, 6),
            "size": [self.image.shape[1], self.image.shape[0]],
            "faces": faces,
        }

    @cached_property
    def json(self) -> str:
        """The message on one line, in ASCII."""
        return json.dumps(self.message, separators=(",", ":"))


@cache
def _face_columns(units: tuple[str, ...]) -> list[tuple[str, type[int] | type[float]]]:
    return [(name, float if decimals(name) else int) for name in number_columns(units)[_FACE_START:]]


class Sink(Protocol):
    """What receives live results: any object with these two methods."""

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
