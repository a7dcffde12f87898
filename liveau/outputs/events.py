"""AU events and blinks, found in a table's rows as they stream past."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liveau.outputs.schema import FRAME, TIME, Columns, by_face, seen_intensities, values_of
from liveau.records import Floats

BLINK, EYES_CLOSED = "blink", "AU43"
ACTIVE = 1.0  # an event must reach level A,
_EDGE = 0.5  # and lasts while it is nearer to A than to rest
_SHORTEST = 0.09  # seconds: three frames at 30 a second
_SHUT, _LONGEST_BLINK = 2.0, 0.5  # FACS calls a longer closure AU43

_NUMBERS = {"face": 0, "onset": 6, "apex": 6, "offset": 6, "duration": 6, "peak": 3, "level": 0}
_NUMBERS |= {"first_frame": 0, "last_frame": 0, "whole": 0}


@dataclass(slots=True)
class Event:
    """`offset` is when its last frame ends. It is `whole` if the unit was seen at rest just before and just after."""

    name: str
    face: int
    onset: float
    first_frame: int
    whole: bool
    apex: float = 0.0
    offset: float = 0.0
    peak: float = 0.0
    level: int = 1
    last_frame: int = 0

    @property
    def duration(self) -> float:
        return self.offset - self.onset


def event_names(units: tuple[str, ...]) -> tuple[str, ...]:
    return (*units, BLINK) if EYES_CLOSED in units else units


def event_columns(texts: tuple[str, ...]) -> Columns:
    return Columns((*texts, "event"), _NUMBERS)


def event_rows(events: Sequence[Event]) -> Floats:
    return np.array([[getattr(event, name) for name in _NUMBERS] for event in events], float).reshape(-1, len(_NUMBERS))


class EventFinder:
    """A value that was not seen ends an event, as does a frame without that face."""

    def __init__(self, units: tuple[str, ...]) -> None:
        self._units, self._names = units, event_names(units)
        self._sources = [units.index(EYES_CLOSED if name == BLINK else name) for name in self._names]
        self._edges = np.array([_SHUT if name == BLINK else _EDGE for name in self._names])
        self._last: dict[int, tuple[float, Floats]] = {}  # per face: its latest frame, and its signals there
        self._open: dict[tuple[int, int], Event] = {}
        self._events: list[Event] = []

    def add(self, rows: Floats, durations: Floats) -> None:
        all_signals = seen_intensities(rows, self._units)[:, self._sources]
        levels = values_of(rows, self._units)[:, 1]
        for face, own in by_face(rows):
            last_frame, last_signals = self._last.get(face, (-np.inf, np.full(len(self._names), np.nan)))
            # Row 0 is the face's previous row, and a row of NaN stands for each gap.
            gaps = np.flatnonzero(np.diff(rows[own, FRAME], prepend=last_frame) != 1)
            signals = np.vstack([last_signals, np.insert(all_signals[own], gaps, np.nan, 0)])
            places = np.r_[0, np.insert(own, gaps, 0)]
            self._last[face] = rows[own[-1], FRAME], signals[-1].copy()
            changes = np.diff(self._edges[:, None] <= signals.T, prepend=False, append=False)
            for (channel, start), (_, stop) in np.argwhere(changes).reshape(-1, 2, 2).tolist():
                signal, run = signals[:, channel], places[max(start, 1) : stop]
                if start:
                    onset, frame, rested = rows[run[0], TIME], int(rows[run[0], FRAME]), signal[start - 1] >= 0
                    self._open[face, channel] = Event(self._names[channel], face, onset, frame, bool(rested))
                event = self._open[face, channel]
                if len(run):
                    course = all_signals[run, channel]
                    if course.max() > event.peak:
                        event.peak, event.apex = course.max(), rows[run[course.argmax()], TIME]
                    event.level = max(event.level, int(levels[run, self._sources[channel]].max()))
                    event.offset, event.last_frame = rows[run[-1], TIME] + durations[run[-1]], int(rows[run[-1], FRAME])
                if stop < len(signals):
                    self._close(self._open.pop((face, channel)), seen_ending=bool(signal[stop] >= 0))

    def finish(self) -> list[Event]:
        while self._open:
            self._close(self._open.popitem()[1], seen_ending=False)
        return sorted(self._events, key=lambda event: (event.first_frame, event.face, event.name))

    def _close(self, event: Event, *, seen_ending: bool) -> None:
        event.whole &= seen_ending
        duration = round(event.duration, 3)
        if event.name == BLINK:
            counts = event.whole and 0 < duration <= _LONGEST_BLINK
        else:
            counts = event.peak >= ACTIVE and duration > (_LONGEST_BLINK if event.name == EYES_CLOSED else _SHORTEST)
        if counts:
            self._events.append(event)
