"""What a live source is, and how it is read: on its own thread, keeping only the newest frame."""

import logging
from collections.abc import Iterable, Iterator
from threading import Condition, Event, Thread
from time import perf_counter
from typing import NamedTuple, Protocol

from liveau.errors import InputError
from liveau.records import Frame, Image

_log = logging.getLogger("liveau")

# Seconds. Further from its schedule than this, playback starts a new one rather than racing or hanging.
_MOST_LATE, _MOST_EARLY = 0.5, 10.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 4.0  # seconds between attempts to reconnect
_WAKE = 0.1  # on Windows, Ctrl-C cannot interrupt a wait
_LEAST_CONTRAST = 3.0  # of 255; a picture with a smaller standard deviation is one colour and noise


class Shot(NamedTuple):
    image: Image
    time: float  # seconds on the source's own clock
    clock: float  # the moment of capture, as `time.perf_counter` counts


class DroppedError(InputError):
    """The source went away, and may come back."""


class Source(Protocol):
    name: str  # safe to show
    can_wait: bool  # nothing is missed while nobody reads

    def shots(self, stop: Event) -> Iterator[Shot]:
        """One connection's pictures, as they happen. Ends when the source is over, or raises InputError."""


def paced(pictures: Iterable[tuple[Image, float]], stop: Event) -> Iterator[Shot]:
    """Each picture at the moment that its time names."""
    start = None
    for image, time in pictures:
        if start is not None:
            early = start + time - perf_counter()
            if not -_MOST_LATE < early < _MOST_EARLY:
                start = None
            elif stop.wait(early):
                return
        yield Shot(image, time, perf_counter())
        start = perf_counter() - time if start is None else start


class Feed:
    """A source's newest frame. Once it has given one, it is reconnected whenever it drops, and `trouble` says why."""

    def __init__(self, source: Source) -> None:
        self.name = source.name
        self.trouble: str | None = None
        self._source = source
        self._newest: tuple[Frame, float] | None = None
        self._count, self._origin = 0, 0.0
        self._over = False
        self._error: Exception | None = None
        self._changed, self._stop, self._wanted = Condition(), Event(), Event()
        self._thread = Thread(target=self._run, name="liveau source", daemon=True)
        self._thread.start()

    def wait(self, seconds: float) -> bool:
        """Whether a frame is there within this time. Raises what ended the source, after its last frame."""
        deadline = perf_counter() + seconds
        with self._changed:
            while not (self._newest or self._over or self._stop.is_set()) and (left := deadline - perf_counter()) > 0:
                self._changed.wait(min(left, _WAKE))
            if self._error and not self._newest:
                raise self._error
            return self._newest is not None

    def stays_blank(self, seconds: float) -> bool:
        """Whether the picture is of one colour for all of this time. Many webcams start with a few black frames."""
        deadline = perf_counter() + seconds
        with self._changed:
            while self._newest and self._newest[0].image[::8, ::8].std((0, 1)).max() < _LEAST_CONTRAST:
                if perf_counter() > deadline:
                    return True
                self._changed.wait(_WAKE)
        return False

    def frames(self, duration: float | None = None) -> Iterator[tuple[Frame, float]]:
        """Each newest frame, with the `perf_counter` of its capture. Frames that were passed over leave a gap."""
        limit, start = duration or float("inf"), perf_counter()
        while not self._stop.is_set():
            with self._changed:
                self.wait(_WAKE)
                taken, self._newest, over = self._newest, None, self._over
            if taken is None:
                if over or perf_counter() - start >= limit:
                    return
            elif taken[0].time >= limit:
                return
            else:
                yield taken
                self._wanted.set()

    def stop(self) -> None:
        """End `frames`. For any thread, and for a signal handler."""
        self._stop.set()
        self._wanted.set()

    def close(self, patience: float = 1.0) -> None:
        """Stop reading.

        A thread that is stuck in a driver is left behind. It lets go of the device when the driver returns.
        """
        self.stop()
        self._thread.join(patience)

    def _run(self) -> None:
        try:
            self._read_with_reconnection()
        except Exception as error:
            self._error = None if self._stop.is_set() else error
        with self._changed:
            self._over = True
            self._changed.notify_all()

    def _read_with_reconnection(self) -> None:
        pause = _FIRST_PAUSE
        while not self._stop.is_set():
            try:
                self._read()
                break
            except InputError as error:
                if self._stop.is_set() or not (self.trouble or (self._count and isinstance(error, DroppedError))):
                    raise
                if not self.trouble:
                    _log.warning("Lost the picture: %s. Reconnecting.", error)
                pause = min(2 * pause, _LONGEST_PAUSE) if self.trouble else _FIRST_PAUSE
                self.trouble = str(error)
            self._stop.wait(pause)

    def _read(self) -> None:
        for image, time, clock in self._source.shots(self._stop):
            if self.trouble:
                self.trouble = None
                _log.info("%s is back.", self.name)
            if not self._count:
                self._origin = time
            with self._changed:
                self._newest = Frame(image, self._count, time - self._origin), clock
                self._changed.notify_all()
            self._count += 1
            if self._source.can_wait:  # a file starts to play once its first frame has been used
                self._wanted.wait()
            if self._stop.is_set():
                return
