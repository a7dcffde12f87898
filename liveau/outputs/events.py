"""Events: stretches in which an Action Unit is active, blinks and winks.

`EventFinder` reads a table's rows as they stream past. `Eyes` finds blinks and winks for it, or for one live face.
"""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liveau.outputs.schema import FRAME, TIME, Columns, by_face, seen_intensities, values_of
from liveau.records import Floats
from liveau.units import EYES_CLOSED, LEVEL_COUNT, SEEN_THRESHOLD, SIDES, Unit

BLINK = "blink"
WINKS = tuple(f"wink_{side}" for side in SIDES)
EYE_EVENTS = BLINK, *WINKS
_EACH_EYE_CLOSED = tuple(f"{EYES_CLOSED}_{side}" for side in SIDES)

ACTIVE = 1.0  # an event must reach level A,
_EDGE = 0.5  # and lasts while it is nearer to A than to rest
_SHORTEST = 0.09  # seconds: three frames at 30 a second

# A lid closes if, within _CLOSING_TIME, it covers this share of its way to shut, and at least this much AU43.
_SHUT, _CLOSING_TIME, _CLOSING_SHARE, _LEAST_CLOSING = LEVEL_COUNT - 1.0, 0.17, 0.35, 1.2
_SUDDEN_SHARE = 0.6  # of all its closing in the last half second must fall within that time
_OPENING_SHARE = 0.4  # of the way back, which ends the closure
_LONGEST_BLINK = 0.5  # seconds; FACS calls a longer closure AU43
_SHORTEST_WINK, _LONGEST_WINK = 0.1, 2.0
_WINK_LEAD = 1.5  # a winking eye leads the other by this much AU43, and by half of its own movement
_LONGEST_STEP = 0.3  # seconds between frames, beyond which the lids' course is unknown

_NUMBERS = {"face": 0, "onset": 6, "apex": 6, "offset": 6, "duration": 6, "peak": 3, "level": 0}
_NUMBERS |= {"first_frame": 0, "last_frame": 0, "whole": 0}


@dataclass(slots=True)
class Event:
    """A stretch in which a unit is active, or a blink or wink.

    `offset` is when its last frame ends. It is `whole` if the unit was seen at rest just before and just after.
    """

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
    """The events that a model can give. The sides of a unit have none of their own."""
    places = _eye_places(units)
    eyes = EYE_EVENTS if len(set(places)) == 2 else (BLINK,) if places else ()
    return (*(unit for unit in units if not Unit.parse(unit).side), *eyes)


def event_columns(texts: tuple[str, ...]) -> Columns:
    return Columns((*texts, "event"), _NUMBERS)


def event_rows(events: Sequence[Event]) -> Floats:
    return np.array([[getattr(event, name) for name in _NUMBERS] for event in events], float).reshape(-1, len(_NUMBERS))


def seen_lids(rows: Floats, units: tuple[str, ...]) -> Floats:
    """(N, 2): AU43 of the left and the right eye, NaN where unseen. Without sides, both are AU43 itself."""
    places = _eye_places(units)
    return seen_intensities(rows, units)[:, places] if places else np.full((len(rows), 2), np.nan)


def _eye_places(units: tuple[str, ...]) -> list[int]:
    names = _EACH_EYE_CLOSED if set(_EACH_EYE_CLOSED) <= set(units) else (EYES_CLOSED, EYES_CLOSED)
    return [units.index(name) for name in names if name in units]


@dataclass(slots=True)
class _Closure:
    """One lid, from its quick closing until it opens again."""

    event: Event
    start: float  # AU43 before it closed
    movement: float = 0.0  # summed over the frames: how far it is from `start`,
    lead: float = 0.0  # and how much more shut than the other eye
    frames: int = 0
    follows_a_wink: bool = False  # it only narrowed while the other eye closed

    @property
    def is_one_sided(self) -> bool:
        return self.lead >= max(_WINK_LEAD * self.frames, self.movement / 2)


class Eyes:
    """Finds one face's blinks and winks, frame by frame.

    Each lid is followed from wherever it was, so half-shut eyes can blink, and lids that sink slowly or stay down do
    not. A closure is a wink if the other eye is seen to stay more open, and otherwise a blink.
    """

    def __init__(self, units: tuple[str, ...], face: int = 0) -> None:
        self._places, self._face = _eye_places(units), face
        self._recent: list[deque[tuple[float, float]]] = [deque(), deque()]  # per eye, times and AU43
        self._closures: list[_Closure | None] = [None, None]
        self._time, self._frame, self._blink_end = -math.inf, -1, -math.inf

    def update(self, values: Floats, time: float) -> str | None:
        """What the eyes do in this frame: "blink", "wink_left", "wink_right" or None. `values` are a Face's.

        A wink lasts as long as the eye stays shut. A blink lasts while the eyes are shut, for half a second at most.
        """
        lids = [values[0, at] if values[3, at] >= SEEN_THRESHOLD else math.nan for at in self._places]
        self.step(lids or [math.nan, math.nan], time, self._frame + 1)
        closing = [(eye, c) for eye, c in enumerate(self._closures) if c and not c.follows_a_wink]
        if any(not closure.is_one_sided for _, closure in closing):
            return BLINK
        return next((WINKS[eye] for eye, closure in closing if closure.event.duration >= _SHORTEST), None)

    def step(self, lids: Sequence[float], time: float, frame: int) -> list[Event]:
        """Take AU43 of the left and the right eye, NaN if unseen. Returns the events that ended before this frame."""
        followed = frame == self._frame + 1 and 0 <= time - self._time <= _LONGEST_STEP
        self._time, self._frame = time, frame
        ended = []
        for eye, lid in enumerate(lids):
            if not followed or math.isnan(lid):
                self._forget(eye)
            if not math.isnan(lid) and (closure := self._follow(eye, lid)):
                ended.append(self._judge(eye, closure))
        for eye, closure in enumerate(self._closures):
            if closure:
                self._extend(closure, lids[eye], lids[1 - eye], self._closures[1 - eye])
                if closure.event.duration >= _LONGEST_BLINK and not closure.is_one_sided:
                    self._forget(eye)  # the lid rests lower now, and can blink from there
        return [event for event in ended if event]

    def _forget(self, eye: int) -> None:
        self._closures[eye] = None
        self._recent[eye].clear()

    def _follow(self, eye: int, lid: float) -> _Closure | None:
        """Begin or end this lid's closure. Returns the one that ended."""
        recent, closure, time = self._recent[eye], self._closures[eye], self._time
        if closure:
            closure.event.offset = time
            if closure.event.peak - lid < _OPENING_SHARE * (closure.event.peak - closure.start):
                return None
            self._forget(eye)
        elif recent:
            while len(recent) > 1 and time - recent[0][0] > _LONGEST_BLINK:
                recent.popleft()
            start = self._start_of_closing(recent, lid)
            if start is not None:
                self._closures[eye] = _Closure(Event(BLINK, self._face, time, self._frame, True, offset=time), start)
        recent.append((time, lid))
        return closure

    def _start_of_closing(self, recent: deque[tuple[float, float]], lid: float) -> float | None:
        """Where the lid was, if it has just closed quickly rather than gone on sinking."""
        widest = min([earlier for _, earlier in recent])
        if lid - widest < _LEAST_CLOSING:
            return None
        start = min([earlier for time, earlier in recent if self._time - time <= _CLOSING_TIME] or [recent[-1][1]])
        needed = max(_LEAST_CLOSING, _CLOSING_SHARE * (_SHUT - start), _SUDDEN_SHARE * (lid - widest))
        return start if lid - start >= needed else None

    def _extend(self, closure: _Closure, lid: float, other: float, others_closure: _Closure | None) -> None:
        event = closure.event
        event.last_frame = self._frame
        if lid > event.peak:
            event.peak, event.apex, event.level = lid, self._time, max(round(lid), 1)
        closure.frames += 1
        closure.movement += lid - closure.start
        closure.lead += 0.0 if math.isnan(other) else lid - other
        if others_closure and others_closure.is_one_sided:
            closure.follows_a_wink = -closure.lead >= _WINK_LEAD * closure.frames

    def _judge(self, eye: int, closure: _Closure) -> Event | None:
        event, duration = closure.event, round(closure.event.duration, 3)
        if closure.is_one_sided:
            event.name = WINKS[eye]
            return event if _SHORTEST_WINK <= duration <= _LONGEST_WINK else None
        if closure.follows_a_wink or not 0 < duration <= _LONGEST_BLINK or event.onset < self._blink_end:
            return None  # in the last case the other eye has reported this blink
        self._blink_end = event.offset
        return event


class EventFinder:
    """Finds every face's events. A value that was not seen ends an event, as does a frame without that face."""

    def __init__(self, units: tuple[str, ...]) -> None:
        self._units = units
        self._names = [name for name in event_names(units) if name not in EYE_EVENTS]
        self._sources = [units.index(name) for name in self._names]
        self._last: dict[int, tuple[float, Floats]] = {}  # per face: its latest frame, and its signals there
        self._open: dict[tuple[int, int], Event] = {}
        self._eyes: dict[int, Eyes] = {}
        self._events: list[Event] = []

    def add(self, rows: Floats, durations: Floats) -> None:
        all_signals = seen_intensities(rows, self._units)[:, self._sources]
        levels = values_of(rows, self._units)[:, 1]
        for face, own in by_face(rows):
            self._follow_eyes(face, rows[own])
            last_frame, last_signals = self._last.get(face, (-np.inf, np.full(len(self._names), np.nan)))
            # Row 0 is the face's previous row, and a row of NaN stands for each gap.
            gaps = np.flatnonzero(np.diff(rows[own, FRAME], prepend=last_frame) != 1)
            signals = np.vstack([last_signals, np.insert(all_signals[own], gaps, np.nan, 0)])
            places = np.r_[0, np.insert(own, gaps, 0)]
            self._last[face] = rows[own[-1], FRAME], signals[-1].copy()
            changes = np.diff(signals.T >= _EDGE, prepend=False, append=False)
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

    def _follow_eyes(self, face: int, rows: Floats) -> None:
        if face not in self._eyes:
            self._eyes[face] = Eyes(self._units, face)
        for lids, (frame, time) in zip(
            seen_lids(rows, self._units).tolist(), rows[:, [FRAME, TIME]].tolist(), strict=True
        ):
            self._events += self._eyes[face].step(lids, time, int(frame))

    def _close(self, event: Event, *, seen_ending: bool) -> None:
        event.whole &= seen_ending
        shortest = _LONGEST_BLINK if event.name == EYES_CLOSED else _SHORTEST
        if event.peak >= ACTIVE and round(event.duration, 3) > shortest:
            self._events.append(event)
