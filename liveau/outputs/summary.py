"""What a recording comes to: one row per face, or per face and marker, and how much of it could be measured."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from liveau.outputs.events import ACTIVE, BLINK, WINKS, Event, event_names, seen_lids
from liveau.outputs.schema import BOX, FACE, FRAME, TIME, Columns, by_face, rounded, seen_intensities
from liveau.records import Floats
from liveau.units import Unit

FaceSummary = dict[str, float | None]  # by column; None is an empty cell

_FACE_NUMBERS = {"face": 0, "first_time": 6, "last_time": 6, "frames": 0, "found": 3, "usable": 3, "width": 1}
_FACE_NUMBERS |= {"neutral_given": 0, "blinks": 0, "blinks_per_minute": 2, **dict.fromkeys(WINKS, 0)}
_FACE_NUMBERS |= {"picture_offset": 6}
_UNIT_NUMBERS = {"_mean": 3, "_active": 3, "_events": 0, "_usable": 3, "_variability": 3, "_speed": 3}
_INSTANT = 1e-9  # seconds; the weight of a photo, which has no duration
_MUCH = 0.2  # of frames lost or occluded
_SMALL_FACE = 50  # pixels wide
_SPARE_NUMBERS = 3  # beyond twice the faces that were ever seen together


class Coverage(NamedTuple):
    frames: int
    lost: float  # the share of frames without any face
    occluded: float  # the share of faces in frames that have a unit unseen
    most_faces: int  # in one frame


@dataclass
class Outcome:
    """How one input of a batch turned out. `fault` says why it failed; a damaged recording has frames too."""

    source: str
    fault: str = ""
    warnings: list[str] = field(default_factory=list)
    frames: int = 0
    lost: float = 0.0
    occluded: float = 0.0
    most_faces: int = 0
    face_count: int = 0
    widest: float = 0.0  # the largest face's mean width

    def concerns(self) -> list[str]:
        """The reasons to check it before using its numbers."""
        count = self.face_count
        doubts = {
            self.fault: bool(self.fault),
            **dict.fromkeys(self.warnings, True),
            f"no face in {self.lost:.0%} of frames": count and self.lost > _MUCH,
            f"partly covered or turned away in {self.occluded:.0%} of frames": self.occluded > _MUCH,
            f"the largest face is only {self.widest:.0f} pixels wide": count and self.widest < _SMALL_FACE,
            f"{count} face numbers, though at most {self.most_faces} at once: a person may have several": (
                count >= 2 * self.most_faces + _SPARE_NUMBERS
            ),
        }
        return [doubt for doubt, holds in doubts.items() if holds]


@dataclass(slots=True)
class _Totals:
    """One face's running sums. Each array has a value per unit, over the frames in which that was seen."""

    first_time: float
    sums: Floats  # frames, seconds, seconds active, and seconds times the intensity and its square
    changes: Floats  # between frames that follow each other: the absolute change, and the seconds that it took
    last: Floats  # the latest row: frame, time, intensities
    frames: int = 0
    usable: int = 0
    width: float = 0.0
    eyes_seen: float = 0.0  # seconds, of either eye


@cache
def summary_columns(units: tuple[str, ...], texts: tuple[str, ...] = ()) -> Columns:
    per_unit = {unit + suffix: places for suffix, places in _UNIT_NUMBERS.items() for unit in units}
    uncounted = {f"{unit}_events" for unit in units if Unit.parse(unit).side}
    return Columns(texts, _FACE_NUMBERS | {name: per_unit[name] for name in per_unit if name not in uncounted})


def epoch_columns(units: tuple[str, ...], texts: tuple[str, ...] = ()) -> Columns:
    return Columns((*texts, "label"), {"onset": 6, "offset": 6} | summary_columns(units).numbers)


def summary_rows(faces: Sequence[FaceSummary], columns: Columns) -> Floats:
    """Summaries as an array of numbers, with NaN for an empty cell and for a column that they lack."""
    rows = [[face.get(name) for name in columns.numbers] for face in faces]
    return np.array(rows, float).reshape(-1, len(columns.numbers))


@cache
def _whole_units(units: tuple[str, ...]) -> list[int]:
    return [place for place, unit in enumerate(units) if not Unit.parse(unit).side]


class Summary:
    """Sums up rows as they stream past. Each frame weighs as much as it lasts, whatever the frame rate does."""

    def __init__(self, units: tuple[str, ...]) -> None:
        self._units = units
        self._faces: dict[int, _Totals] = {}
        self._frames = self._lost = self._most_faces = 0
        self._last_frame, self._last_count = -1.0, 0

    def add(self, rows: Floats, durations: Floats) -> None:
        faceless = np.isnan(rows[:, FACE])
        frames, counts = np.unique(rows[:, FRAME], return_counts=True)
        carried = frames[0] == self._last_frame  # a frame's rows may lie in two blocks
        counts[0] += carried * self._last_count
        self._frames += len(frames) - int(carried)
        self._lost += int(faceless.sum())
        self._last_frame, self._last_count = frames[-1], counts[-1]
        self._most_faces = max(self._most_faces, 0 if faceless.all() else int(counts.max()))
        intensities, count = seen_intensities(rows, self._units), len(self._units)
        lids = seen_lids(rows, self._units)
        for face, own in by_face(rows):
            if face not in self._faces:
                blank = np.zeros((5, count)), np.zeros((2, count)), np.full(2 + count, np.nan)
                self._faces[face] = _Totals(rows[own[0], TIME], *blank)
            totals, seconds = self._faces[face], durations[own] + _INSTANT
            seen, values = ~np.isnan(intensities[own]), np.nan_to_num(intensities[own])
            totals.sums += [seen.sum(0), *(seconds @ part for part in (seen, values >= ACTIVE, values, values**2))]
            course = np.vstack([totals.last, np.column_stack([rows[own, FRAME], rows[own, TIME], intensities[own]])])
            steps = np.diff(course, axis=0)
            steps = steps[steps[:, 0] == 1]
            totals.changes += [np.nansum(abs(steps[:, 2:]), 0), steps[:, 1] @ ~np.isnan(steps[:, 2:])]
            totals.last = course[-1].copy()
            totals.frames += len(own)
            totals.eyes_seen += float(seconds @ ~np.isnan(lids[own]).all(1))
            totals.usable += int(seen[:, _whole_units(self._units)].all(1).sum())
            totals.width += rows[own, BOX][:, 2].sum()

    def coverage(self) -> Coverage:
        found, usable = (sum(getattr(face, name) for face in self._faces.values()) for name in ("frames", "usable"))
        lost, occluded = self._lost / self._frames, (found - usable) / max(found, 1)
        return Coverage(self._frames, round(lost, 3), round(occluded, 3), self._most_faces)

    def faces(self, events: Sequence[Event]) -> list[FaceSummary]:
        """One row for each face. Without any, one row with no face, so that the recording does not vanish."""
        columns, counts = summary_columns(self._units), Counter((event.face, event.name) for event in events)
        summaries: list[FaceSummary] = []
        for face, totals in sorted(self._faces.items()):
            found = self._measures(face, totals, counts)
            cells = rounded(np.array([found.get(name, np.nan) for name in columns.numbers], float), columns).tolist()
            summaries.append({n: None if c != c else c for n, c in zip(columns.numbers, cells, strict=True)})
        return summaries or [_absent(None)]

    def _measures(self, face: int, totals: _Totals, counts: Counter[tuple[int, str]]) -> dict[str, float]:
        frames, seconds, active, intensity, square = totals.sums
        change, taken = totals.changes
        seconds, taken = np.where(frames > 0, seconds, np.nan), np.where(taken > 0, taken, np.nan)
        spread = np.sqrt(np.maximum(square / seconds - (intensity / seconds) ** 2, 0))
        per_unit = {
            "_mean": intensity / seconds,
            "_active": active / seconds,
            "_events": np.where(frames > 0, [counts[face, unit] for unit in self._units], np.nan),
            "_usable": frames / self._frames,
            "_variability": np.where(frames > 1, spread, np.nan),
            "_speed": change / taken,
        }
        found = {u + suffix: x for suffix, own in per_unit.items() for u, x in zip(self._units, own, strict=True)}
        found |= {"face": face, "first_time": totals.first_time, "last_time": totals.last[1], "frames": totals.frames}
        found |= {"found": totals.frames / self._frames, "usable": totals.usable / self._frames}
        found["width"] = totals.width / totals.frames
        if totals.eyes_seen:
            found["blinks"] = counts[face, BLINK]
            found["blinks_per_minute"] = 60 * counts[face, BLINK] / totals.eyes_seen if totals.frames > 1 else np.nan
            found |= {wink: counts[face, wink] for wink in WINKS if wink in event_names(self._units)}
        return found


def _absent(face: float | None) -> FaceSummary:
    return {"face": face, "frames": 0, "found": 0, "usable": 0}


class Epochs:
    """A summary for each marker: of the frames that begin within it, and the events that do."""

    def __init__(self, units: tuple[str, ...], markers: Sequence[tuple[str, float, float]]) -> None:
        self._markers, self._summaries = markers, [Summary(units) for _ in markers]
        self._bounds = np.array([marker[1:] for marker in markers], float).reshape(-1, 2) - 5e-7  # as times are rounded

    def add(self, rows: Floats, durations: Floats) -> None:
        places = np.searchsorted(np.maximum.accumulate(rows[:, TIME]), self._bounds)
        for marker in np.flatnonzero(places[:, 0] < places[:, 1]):
            within = slice(*places[marker])
            self._summaries[marker].add(rows[within], durations[within])

    def rows(self, events: Sequence[Event], faces: Collection[FaceSummary]) -> list[tuple[str, FaceSummary]]:
        """Each marker's label with a row for each of the recording's `faces`, also for one that it does not show."""
        events, rows = sorted(events, key=lambda event: event.onset), []
        places = np.searchsorted([event.onset for event in events], self._bounds)
        for (label, onset, offset), summary, (first, stop) in zip(self._markers, self._summaries, places, strict=True):
            found = {row["face"]: row for row in summary.faces(events[first:stop])}
            for face in faces:
                fixed = {name: face.get(name) for name in ("neutral_given", "picture_offset")}
                own = found.get(face["face"], _absent(face["face"]))
                rows.append((label, own | fixed | {"onset": onset, "offset": offset}))
        return rows
