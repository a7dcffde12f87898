"""What cameras, streams and played files have in common."""

from collections.abc import Iterable, Iterator
from threading import Event
from time import perf_counter
from typing import NamedTuple, Protocol

from liveau.errors import InputError
from liveau.records import Image

# Seconds. Further from its schedule than this, playback starts a new one rather than racing or hanging.
_MOST_LATE, _MOST_EARLY = 0.5, 10.0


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
