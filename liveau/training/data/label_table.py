"""A user's own videos or photos, with a table of levels by frame, by interval or by event. See docs/training.md."""

import os
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

from liveau.errors import InputError
from liveau.sources.discovery import find_footage
from liveau.sources.footage import Footage, survey
from liveau.sources.tables import SYNONYMS, Row, Table, Warn, meaning_among, one_spelling, read_table
from liveau.training.data.coding import (
    NEUTRAL,
    SILENT,
    AtRest,
    Coding,
    read_coded_level,
    read_facs_string,
    read_frame_number,
)
from liveau.training.data.dataset import DataSet, Recording
from liveau.units import Unit

_NAMED = meaning_among(
    SYNONYMS
    | {
        "start_frame": ("firstframe", "onsetframe"),
        "end_frame": ("lastframe", "offsetframe", "stopframe"),
        "frame": ("framenumber",),
        "time": ("timestamp", "timecode"),
        "au": ("unit", "actionunit", "aus", "actionunits", "facs", "facscode", "facscodes", "aucodes", "code", "codes"),
        "level": ("intensity",),
    }
)
# The columns that can place a row, the most exact first.
_PLACINGS = ("start_frame", "end_frame"), ("start", "end"), ("time", "end"), ("frame", "frame"), ("time", "time")
_UNIT_TITLE = re.compile(r"(.*?au.*?\d.*?)[\s_]*(?:level|intensity|\((?!l\)|r\)|left\)|right\)).*\)|\[.*\])?")
_NEEDS = "a source column, and either a column per AU (AU1, AU12, ...), the columns au and level, or FACS codes"
_FIRST_FRAME_ADVICE = ": if its frames count from 1, pass --first-frame 1"

Levels = dict[Unit, float]


@dataclass
class _Rows:
    """A label table's rows for one recording."""

    subject: str = ""
    spans: list[tuple[int, float, float]] = field(default_factory=list)  # line, start, end
    levels: list[Levels] = field(default_factory=list)


def read_label_table(path: Path, warn: Warn, *, first_frame: int = 0, rate: float | None = None) -> DataSet:
    """Read and check a table of labels. `rate` is for sources that are folders of frames."""
    table = read_table(path, _meaning, _is_header, _NEEDS)
    table.warn_of_others(warn)
    columns, (start, end) = _unit_columns(table), _placing(table)
    sources, by_footage = _Sources(path.parent, rate), dict[Footage, _Rows]()
    rate_of = cache(lambda footage: survey(footage).rate)
    for row in table:
        footage = sources.find(row["source"], row.place)
        rows = by_footage.setdefault(footage, _Rows())
        subject = one_spelling(row["person"])
        if subject and rows.subject not in ("", subject):
            raise row.fault(f"{row['source']} shows {subject} here, but {rows.subject} further up")
        rows.subject = rows.subject or subject
        levels = _levels(row, columns)
        if footage.is_photo or not (levels or row[start] or row[end]):  # a video may be listed to have no events
            rows.spans.append((row.line, 0, 0))
        elif start:
            rows.spans.append((row.line, *_span(row, start, end, first_frame, partial(rate_of, footage))))
        else:
            raise row.fault(f"{row['source']} is not a photo, so the table needs frame, or start and end")
        rows.levels.append(levels)
    if not by_footage:
        raise InputError(f"{path} has no rows below its header")
    if "person" not in table.columns:
        warn(f"{path} has no subject column, so each source counts as another person")

    units = _units(table, [levels for rows in by_footage.values() for levels in rows.levels], warn)
    at_rest: AtRest = "nowhere" if columns else "in listed frames" if start == end else "everywhere"
    in_seconds, advice = start in ("start", "time"), "" if first_frame else _FIRST_FRAME_ADVICE
    recordings = []
    for footage, rows in by_footage.items():
        name, (lines, starts, ends) = os.path.relpath(footage.path, path.parent), np.array(rows.spans, float).T
        if "person" in table.columns and not rows.subject:
            raise InputError(f"{path}, line {lines[0]:.0f}: {name} has no subject")
        given = np.array([[_level_of(unit, levels) for unit in units] for levels in rows.levels])
        resting = at_rest if footage.is_photo or any(rows.levels) else "everywhere"
        coding = Coding(path, lines.astype(np.int64), starts, ends, given, in_seconds, resting, advice=advice)
        recordings.append(Recording(name, rows.subject or name, coding, footage))
    recordings.sort(key=lambda recording: recording.name)
    return DataSet(path, "table", tuple(unit.name for unit in units), recordings)


def _meaning(title: str) -> str:
    """Our name for a column. A unit's title may end in a note, and keeps its `_r` until the others are known."""
    if not (found := len(title) < 80 and _UNIT_TITLE.fullmatch(title)):
        return _NAMED(title)
    typed = found[1].removesuffix("_r")
    try:
        return Unit.parse(typed).name + found[1][len(typed) :]
    except ValueError:
        return _NAMED(title)


def _is_header(names: set[str]) -> bool:
    return "source" in names and ("au" in names or any(name.startswith("AU") for name in names))


def _unit_columns(table: Table) -> dict[str, Unit]:
    """AU12_r is OpenFace's name for the intensity, unless a column for the left side shows that it means right."""
    columns: dict[str, Unit] = {}
    for name in (name for name in table.columns if name.startswith("AU")):
        unit = Unit.parse(name.removesuffix("_r"))
        if name.endswith("_r") and Unit(unit.number, "left").name in table.columns:
            unit = Unit(unit.number, "right")
        if unit in columns.values():
            raise InputError(f"{table.path}: two columns mean {unit.name}")
        columns[name] = unit
    return columns


def _placing(table: Table) -> tuple[str, str]:
    """The columns of a row's start and end. A duration stands for the end."""
    names = {*table.columns, *["end"] * ("duration" in table.columns)}
    for start, end in _PLACINGS:
        if {start, end} <= names:
            return start, end
        if start != "time" and start in names:
            raise InputError(f"{table.path} needs both of the columns {start} and {end}, or neither")
    if lone := {"end", "end_frame"} & table.columns.keys():
        raise InputError(f"{table.path} has the column {min(lone)}, and needs its start too")
    return "", ""


def _span(row: Row, start: str, end: str, first_frame: int, rate: Callable[[], float]) -> tuple[float, float]:
    if start in ("start", "time"):
        return row.interval(rate, start, end)
    low, high = (read_frame_number(row[name], row.place) - first_frame for name in (start, end))
    if start == end and row["duration"]:
        raise row.fault("a duration needs a start in seconds: name the columns start_frame and end_frame for frames")
    if low < 0:
        raise row.fault(f"there is no frame {row[start]} when frames count from {first_frame}")
    if high < low:
        raise row.fault(f"it ends at {row[end]}, before its start at {row[start]}")
    return low, high


def _levels(row: Row, columns: dict[str, Unit]) -> Levels:
    """What a row says of each unit."""
    if columns:
        return {unit: read_coded_level(row[name], row.place, unit.name) for name, unit in columns.items()}
    if not row.given("au") and row["au"].lower() != "none":
        if row.given("level"):
            raise row.fault("it has a level, but no Action Unit")
        return {}
    levels = read_facs_string(re.sub(r"^(\d+)[.,]0+$", r"\1", row["au"]), row.place)
    if NEUTRAL in levels or not row.given("level"):
        return levels
    if len(levels) > 1 or not np.isnan(next(iter(levels.values()))):
        raise row.fault(f"{row['au']!r} is not one Action Unit, such as 12 or AU12, to go with the level")
    level = read_coded_level(row["level"], row.place, next(iter(levels)).name)
    return dict.fromkeys(levels, level)


def _units(table: Table, rows: list[Levels], warn: Warn) -> list[Unit]:
    """The units that the table grades. A side brings the whole unit with it, and in codes the other side too."""
    named = {unit for levels in rows for unit in levels} - {NEUTRAL}
    if "level" not in table.columns and not any(name.startswith("AU") for name in table.columns):
        graded = named & {unit for levels in rows for unit, level in levels.items() if not np.isnan(level)}
        if ungraded := sorted({unit.number for unit in named} - {unit.number for unit in graded}):
            warn(f"{table.path}: leaving out AU {', '.join(map(str, ungraded))}, for which no code gives a level")
        named = graded
    if "au" in table.columns:
        named |= {unit.mirrored for unit in named}
    if not named:
        raise InputError(f"{table.path} gives no level, such as the C in 12C, to any Action Unit")
    named |= {unit.whole for unit in named if unit.mirrored in named}
    return sorted(named, key=lambda unit: (bool(unit.side), unit.name))


def _level_of(unit: Unit, levels: Levels) -> float:
    """A unit's level in a row. A code without a side, such as 12C, is on both sides."""
    return levels.get(unit, levels.get(unit.whole, levels.get(NEUTRAL, SILENT)))


class _Sources:
    """Finds the recordings that a table names.

    A source is a path from the table's folder, or the name of one file anywhere below it, with or without suffix.
    """

    def __init__(self, home: Path, rate: float | None) -> None:
        self._home, self._rate, self._found = home, rate, dict[str, Footage]()

    def find(self, source: str, place: str) -> Footage:
        if not source:
            raise InputError(f"{place}: its source is empty")
        if source not in self._found:
            self._found[source] = self._footage(source.replace("\\", "/"), place)
        return self._found[source]

    def _footage(self, source: str, place: str) -> Footage:
        path = Path(os.path.normpath(self._home / source))
        if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises for a name that is too long
            return Footage(path)
        if os.path.isdir(path):  # noqa: PTH112
            if not self._rate:
                raise InputError(f"{place}: {source} is a folder: pass --fps to read its pictures as frames")
            fitting = [found for found in find_footage([path], self._rate).footage if found.path == path]
        else:
            fitting = self._by_name.get(_folded(source), [])
        if len(fitting) > 1:
            raise InputError(f"{place}: {len(fitting)} files are called {source}: add its folder and suffix")
        if not fitting:
            raise InputError(f"{place}: there is no video or photo {source} in {self._home.absolute()}")
        return fitting[0]

    @cached_property
    def _by_name(self) -> dict[str, list[Footage]]:
        named: dict[str, list[Footage]] = {}
        for footage in find_footage([self._home]).footage:
            below = footage.path.relative_to(self._home)
            for name in {_folded(text) for text in (below.as_posix(), below.name, below.stem)}:
                named.setdefault(name, []).append(Footage(Path(os.path.normpath(footage.path))))
        return named


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
