"""What a coder said of one recording, and how that falls on its frames."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from liveau.errors import InputError
from liveau.records import Floats, Integers
from liveau.sources.tables import Warn, is_nothing, read_level
from liveau.units import SIDES, Unit

SILENT = -1.0  # a row says nothing of this unit; NaN says that it is uncoded
NEUTRAL = Unit(0)  # FACS's code for a face at rest
_EYES_CLOSED = 43  # the one unit that follows its weaker side
_AT_REST = {"0", "au0", "neutral", "none"}
# Asymmetric, unilateral, top lip, bottom lip or head movement; the unit with its side; its level.
_FACS_TERM = re.compile(r"(?P<part>(?:[AUTBM](?=\d))?)(?P<unit>.+?)\s*(?P<level>[A-E])?(?P<doubt>\??)", re.IGNORECASE)
_SPARE_FRAMES = 2  # decoders disagree on the last frame or two
_SPARE_SECONDS = 1.0  # typed times are rounded
_TICK = 5e-4  # seconds; a time typed to the millisecond still meets its frame

AtRest = Literal["nowhere", "in listed frames", "everywhere"]


def read_coded_level(cell: str, place: str, unit: str) -> float:
    """A level, or NaN where the unit is uncoded."""
    if (level := read_level(cell)) is None and not is_nothing(cell):
        raise InputError(f"{place}: {unit} is {cell!r}, but a level is 0 to 5 or A to E, or blank if it is uncoded")
    return np.nan if level is None else level


def read_facs_string(cell: str, place: str) -> dict[Unit, float]:
    """The units of a code such as 1A+2A+R12C. One without a letter, or with a question mark, is NaN."""
    if cell.lower() in _AT_REST:
        return {NEUTRAL: 0.0}
    levels: dict[Unit, float] = {}
    for term in re.split(r"\s*[+,;]\s*|(?<=[0-9A-Ea-e?])\s+(?=\S*\d)", cell):
        parts = _FACS_TERM.fullmatch(term)
        try:
            unit = Unit.parse(parts["unit"] if parts else "")
        except ValueError:
            raise InputError(f"{place}: {cell!r} is not a FACS code such as 1A+2A+R12C") from None
        assert parts
        if unit in levels:
            raise InputError(f"{place}: {cell!r} names {unit.name} twice")
        level = None if parts["doubt"] else read_level(parts["level"] or "")
        if parts["part"].upper() in ("A", "U"):  # one side is stronger, but the code does not say which
            levels |= {Unit(unit.number, side): np.nan for side in SIDES}
        levels[unit] = np.nan if level is None else level
    return levels


def read_frame_number(cell: str, place: str) -> int:
    plain = re.fullmatch(r"\d{1,12}([.,]00?)?|\d(\.\d+)?[eE]\+?0?\d", cell)  # 1.000 may be a thousand
    if not plain or not (number := float(cell.replace(",", "."))).is_integer():
        raise InputError(f"{place}: the frame {cell!r} is not a plain whole number")
    return int(number)


@dataclass(frozen=True)
class Coding:
    """Rows that each give `levels` to the stretch from `starts` to `ends`.

    Frames count from 0, and both ends belong to the stretch. In seconds the end does not, and a stretch of no length
    is the nearest frame.
    """

    file: Path
    lines: Integers  # (R,)
    starts: Floats  # (R,)
    ends: Floats  # (R,)
    levels: Floats  # (R, units)
    in_seconds: bool = False
    at_rest: AtRest = "nowhere"  # where a unit of which no row speaks is at level 0, and not uncoded
    whole: bool = False  # the rows must reach the last frame, as in the published data sets
    advice: str = ""  # for a frame beyond the last

    @classmethod
    def of_every_frame(cls, file: Path, levels: Floats) -> "Coding":
        frames = np.arange(len(levels), dtype=float)
        return cls(file, 1 + np.arange(len(levels)), frames, frames, levels, whole=True)

    def on_frames(self, times: Floats, name: str, units: tuple[str, ...], warn: Warn) -> Floats:
        """(frames, units) for the recording `name`, whose frames are shown at `times`."""
        firsts, stops = self._by_time(times, name) if self.in_seconds else self._by_number(len(times), name, warn)
        levels, lines = np.full((len(times), len(units)), SILENT), np.zeros((len(times), len(units)), np.int64)
        for first, stop, line, given in zip(firsts, stops, self.lines, self.levels, strict=True):
            earlier = levels[first:stop]
            if (clashes := (earlier >= 0) & (given >= 0) & (earlier != given)).any():
                frame, column = np.argwhere(clashes)[0]
                raise InputError(
                    f"{self.file}, line {line}: {units[column]} of {name} is {given[column]:g} here, but "
                    f"{earlier[frame, column]:g} in line {lines[first + frame, column]}, for the same frame"
                )
            spoken = ~(earlier >= 0) & (given != SILENT)
            np.copyto(earlier, given, where=spoken)
            lines[first:stop][spoken] = line
        listed = (levels != SILENT).any(1, keepdims=True)
        resting = listed if self.at_rest == "in listed frames" else self.at_rest == "everywhere"
        filled = np.where(levels == SILENT, np.where(resting, 0.0, np.nan), levels)
        for column, unit in enumerate(map(Unit.parse, units)):  # a unit that is coded by its sides alone
            sides = [units.index(name) for side in SIDES if (name := Unit(unit.number, side).name) in units]
            if len(sides) == len(SIDES) and not unit.side:
                joined = (np.min if unit.number == _EYES_CLOSED else np.max)(filled[:, sides], axis=1)
                np.copyto(filled[:, column], joined, where=levels[:, column] == SILENT)
        return filled

    def _by_number(self, count: int, name: str, warn: Warn) -> tuple[Integers, Integers]:
        last = self.ends.argmax()
        place, coded = f"{self.file}, line {self.lines[last]}", int(self.ends[last]) + 1
        mismatch = f"{place}: the labels end after {coded} frames, but {name} has {count}"
        if abs(coded - count) > _SPARE_FRAMES if self.whole else coded > count:
            raise InputError(mismatch + self.advice * (coded == count + 1))
        if coded != count and len(np.unique(self.starts)) == coded > 1:  # a row for every frame, up to a point
            warn(mismatch)
        return self.starts.astype(np.int64), self.ends.astype(np.int64) + 1

    def _by_time(self, times: Floats, name: str) -> tuple[Integers, Integers]:
        times = np.maximum.accumulate(times)
        duration = times[-1] + (times[-1] - times[0]) / max(len(times) - 1, 1)
        for row in np.flatnonzero((self.starts > duration) | (self.ends > duration + _SPARE_SECONDS))[:1]:
            place = f"{self.file}, line {self.lines[row]}"
            raise InputError(f"{place}: it reaches {self.ends[row]:g} s, but {name} lasts {duration:.2f} s")
        firsts, stops = (np.searchsorted(times, bounds - _TICK) for bounds in (self.starts, self.ends))
        nearest, moments = np.searchsorted((times[1:] + times[:-1]) / 2, self.starts), self.starts == self.ends
        return np.where(moments, nearest, firsts), np.where(moments, nearest + 1, stops)
