"""A user's own videos or photos, with a table of levels by frame, by interval or by event. See docs/training.md."""

import os
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from liveau.errors import InputError
from liveau.sources.discovery import find_footage
from liveau.sources.footage import Footage
from liveau.sources.tables import SYNONYMS, check_distinct, one_spelling, plain_title, read_table
from liveau.text import read_seconds
from liveau.training.data.coding import SILENT, AtRest, Coding, Warn, read_frame_number, read_level
from liveau.training.data.dataset import DataSet, Recording
from liveau.units import unit_name

_SYNONYMS = {
    "source": SYNONYMS["source"],
    "subject": ("person", *SYNONYMS["person"]),
    "start": ("onset", "begin", "starttime", "begintime"),
    "end": ("offset", "endtime"),
    "startframe": ("firstframe", "onsetframe"),
    "endframe": ("lastframe", "offsetframe"),
    "frame": ("framenumber",),
    "time": ("timestamp",),
    "au": ("unit", "actionunit"),
    "level": ("intensity",),
}
_MEANINGS = {name: meaning for meaning, others in _SYNONYMS.items() for name in (meaning, *others)}
# The columns that can place a row, the most exact first, and whether they are in seconds.
_PLACINGS = ("startframe", "endframe", False), ("start", "end", True), ("frame", "frame", False), ("time", "time", True)
_NEEDS = "a source column, and either a column per AU (AU1, AU12, ...) or the two columns au and level"
_IN_SECONDS = re.compile(r"\s*(in )?(s|secs?|seconds?|(h+:)?m+:s+([.,]\w+)?)\.?\s*")
_FIRST_FRAME_ADVICE = ": if its frames count from 1, pass --first-frame 1"


@dataclass
class _Rows:
    """Those of one recording."""

    subject: str = ""
    spans: list[tuple[int, float, float]] = field(default_factory=list)  # line, start, end
    levels: list[dict[str, float]] = field(default_factory=list)


def read_label_table(table: Path, warn: Warn, *, first_frame: int = 0, rate: float | None = None) -> DataSet:
    """`rate` is for sources that are folders of frames."""
    header, lines = read_table(table, _is_header, _NEEDS)
    names = _column_names(table, header, warn)
    unit_columns = [name for name in names if name.startswith("AU")]
    start, end, in_seconds = _placing(table, names)
    sources, by_footage = _Sources(table.parent, rate), dict[Footage, _Rows]()
    for number, cells in lines:
        place, row = f"{table}, line {number}", dict(zip(names, cells, strict=True))
        footage = sources.find(row["source"], place)
        rows = by_footage.setdefault(footage, _Rows())
        subject = one_spelling(row.get("subject", ""))
        if subject and rows.subject not in ("", subject):
            raise InputError(f"{place}: {row['source']} shows {subject} here, but {rows.subject} further up")
        rows.subject = rows.subject or subject
        if footage.is_photo:
            rows.spans.append((number, 0, 0))
        elif start:
            rows.spans.append((number, *_span(row[start], row[end], in_seconds, first_frame, place)))
        else:
            raise InputError(f"{place}: {row['source']} is not a photo, so the table needs frame, or start and end")
        given = {unit: row[unit] for unit in unit_columns} or {_event_unit(row["au"], place): row["level"]}
        rows.levels.append({unit: read_level(cell, place, unit) for unit, cell in given.items()})
    if not by_footage:
        raise InputError(f"{table} has no rows below its header")
    if "subject" not in names:
        warn(f"{table} has no subject column, so each source counts as another person")

    units = tuple(sorted({unit for rows in by_footage.values() for given in rows.levels for unit in given}))
    at_rest: AtRest = "nowhere" if unit_columns else "in listed frames" if start == end else "everywhere"
    advice = "" if first_frame else _FIRST_FRAME_ADVICE
    recordings = []
    for footage, rows in by_footage.items():
        name, (numbers, starts, ends) = os.path.relpath(footage.path, table.parent), np.array(rows.spans, float).T
        if "subject" in names and not rows.subject:
            raise InputError(f"{table}, line {numbers[0]:.0f}: {name} has no subject")
        levels = np.array([[given.get(unit, SILENT) for unit in units] for given in rows.levels])
        coding = Coding(table, numbers.astype(np.int64), starts, ends, levels, in_seconds, at_rest, advice=advice)
        recordings.append(Recording(name, rows.subject or name, coding, footage))
    return DataSet(table, "table", units, sorted(recordings, key=lambda recording: recording.name))


def _meaning(title: str) -> str:
    """Our name for a column, or nothing. Spaces, punctuation and a note in brackets do not count."""
    plain = plain_title(title)
    unit = re.fullmatch(r"au(\d{1,2})(level|intensity)?", plain)
    return unit_name(int(unit[1])) if unit else _MEANINGS.get(plain, "")


def _is_header(titles: list[str]) -> bool:
    names = set(map(_meaning, titles))
    return "source" in names and (names >= {"au", "level"} or any(name.startswith("AU") for name in names))


def _column_names(table: Path, header: list[str], warn: Warn) -> list[str]:
    names = list(map(_meaning, header))
    check_distinct(table, header, names)
    for title, name in zip(header, names, strict=True):
        if name in ("start", "end", "time") and not all(
            map(_IN_SECONDS.fullmatch, re.findall(r"[(\[](.*?)[)\]]", title))
        ):
            raise InputError(f"{table}: the column {title!r} must be in seconds or h:mm:ss, and say so or nothing")
    if unknown := [title for title, name in zip(header, names, strict=True) if title and not name]:
        warn(f"{table}: ignoring the columns {', '.join(unknown)}")
    return names


def _placing(table: Path, names: list[str]) -> tuple[str, str, bool]:
    for start, end, in_seconds in _PLACINGS:
        if (start in names) != (end in names):
            raise InputError(f"{table} needs both of the columns {start} and {end}, or neither")
        if start in names:
            return start, end, in_seconds
    return "", "", False


def _span(start: str, end: str, in_seconds: bool, first_frame: int, place: str) -> tuple[float, float]:
    low, high = (
        _read_seconds(cell, place) if in_seconds else read_frame_number(cell, place) - first_frame
        for cell in (start, end)
    )
    if low < 0:
        raise InputError(f"{place}: there is no frame {start} when frames count from {first_frame}")
    if high < low:
        raise InputError(f"{place}: it ends at {end}, before its start at {start}")
    return low, high


def _read_seconds(cell: str, place: str) -> float:
    try:
        return read_seconds(cell)
    except ValueError as error:
        raise InputError(f"{place}: {error}") from error


def _event_unit(cell: str, place: str) -> str:
    if not (match := re.fullmatch(r"(?:au)?[ _]?(\d{1,2})(?:[.,]0+)?", cell.lower())):
        raise InputError(f"{place}: {cell!r} is not one Action Unit, such as 12 or AU12")
    return unit_name(int(match[1]))


class _Sources:
    """A source is a path from the table's folder, or the name of one file anywhere below it, with or without suffix."""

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
