"""What a recording comes to: one row per face, and how much of it could be measured."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from liveau.outputs.events import ACTIVE, BLINK, EYES_CLOSED, Event
from liveau.outputs.schema import BOX, FACE, FRAME, TIME, Columns, by_face, rounded, seen_intensities
from liveau.records import Floats

FaceSummary = dict[str, float | None]  # by column; None is an empty cell

_FACE_NUMBERS = {"face": 0, "first_time": 6, "last_time": 6, "frames": 0, "found": 3, "usable": 3, "width": 1}
_FACE_NUMBERS |= {"neutral_given": 0, "blinks": 0}
_UNIT_NUMBERS = {"_mean": 3, "_active": 3, "_events": 0, "_usable": 3}
_INSTANT = 1e-9  # seconds; the weight of a photo, which has no duration


class Coverage(NamedTuple):
    frames: int
    lost: float  # the share of frames without any face
    occluded: float  # the share of faces in frames that have a unit unseen
    most_faces: int  # in one frame


@dataclass(slots=True)
class _Totals:
    first_time: float
    sums: Floats  # (4, units) over what was seen: frames, seconds, intensity x seconds, seconds active
    last_time: float = 0.0
    frames: int = 0
    usable: int = 0
    width: float = 0.0


def summary_columns(units: tuple[str, ...], texts: tuple[str, ...] = ()) -> Columns:
    per_unit = {unit + suffix: places for suffix, places in _UNIT_NUMBERS.items() for unit in units}
    return Columns(texts, _FACE_NUMBERS | per_unit)


class Summary:
    """Means and shares of time weigh each frame by its duration, so a variable frame rate does not tilt them."""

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
        intensities = seen_intensities(rows, self._units)
        for face, own in by_face(rows):
            totals = self._faces.setdefault(face, _Totals(rows[own[0], TIME], np.zeros((4, len(self._units)))))
            seen, values, seconds = ~np.isnan(intensities[own]), intensities[own], durations[own] + _INSTANT
            totals.sums += [seen.sum(0), seconds @ seen, seconds @ np.nan_to_num(values), seconds @ (values >= ACTIVE)]
            totals.last_time = rows[own[-1], TIME]
            totals.frames += len(own)
            totals.usable += int(seen.all(1).sum())
            totals.width += rows[own, BOX][:, 2].sum()

    def coverage(self) -> Coverage:
        found, usable = (sum(getattr(face, name) for face in self._faces.values()) for name in ("frames", "usable"))
        lost, occluded = self._lost / self._frames, (found - usable) / max(found, 1)
        return Coverage(self._frames, round(lost, 3), round(occluded, 3), self._most_faces)

    def faces(self, events: Sequence[Event], given_neutral: Collection[int]) -> list[FaceSummary]:
        """A recording without a face has one row, so that it does not vanish from the summary."""
        columns, counts = summary_columns(self._units), Counter((event.face, event.name) for event in events)
        summaries = []
        for face, totals in sorted(self._faces.items()):
            frames, seconds, intensity, active = totals.sums
            seconds = np.where(frames > 0, seconds, np.nan)
            tallies = {
                unit: counts[face, unit] if seen else np.nan for unit, seen in zip(self._units, frames, strict=True)
            }
            blinks = np.nan if np.isnan(tallies.get(EYES_CLOSED, np.nan)) else counts[face, BLINK]
            shares = totals.frames / self._frames, totals.usable / self._frames
            row = [face, totals.first_time, totals.last_time, totals.frames, *shares, totals.width / totals.frames]
            row += [face in given_neutral, blinks, *intensity / seconds, *active / seconds, *tallies.values()]
            cells = rounded(np.array([*row, *frames / self._frames], float), columns).tolist()
            summaries.append({n: None if np.isnan(c) else c for n, c in zip(columns.numbers, cells, strict=True)})
        return summaries or [{**dict.fromkeys(columns.numbers), "frames": 0, "found": 0, "usable": 0}]
