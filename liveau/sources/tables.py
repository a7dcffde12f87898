"""The one reader of the tables that people type or save from a spreadsheet: people, labels, markers and rules."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from liveau.errors import InputError
from liveau.sources.files import check_file
from liveau.text import read_seconds
from liveau.units import LEVEL_COUNT, LEVEL_LETTERS

WORKBOOK_SUFFIXES = {".xls", ".xlsm", ".xlsx"}
# A table has too few letters to tell more code pages apart: among them all, João would be read as Chinese.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252"]
_SEPARATORS = ",;\t|"
_LAST_LINE = "end of the table"  # an open quotation mark swallows it
_NOTHING = {"", "na", "n/a", "#n/a", "nan", "none", "null"}

# The titles that all tables share, as `plain_title` leaves them.
SYNONYMS = {
    "source": ("file", "filename", "filepath", "path", "video", "recording", "photo", "image"),
    "person": ("subject", "participant", "personid", "subjectid", "participantid"),
    "start": ("onset", "begin", "starttime", "begintime", "onsettime"),
    "end": ("offset", "stop", "endtime", "stoptime", "offsettime"),
    "duration": (),
}
_TIME_UNIT = re.compile(r"(.*?)(?:\s*[(\[](.*)[)\]]|\s+-\s+(.*)|[ _](?:in )?(m?s|m?secs?|(?:milli)?seconds))")
_SECONDS = re.compile(r"(in )?(s|secs?|seconds?|ss\.msec|(h+:)?m+:s+([.,:]\w+)?)?\.?")
_MILLISECONDS = re.compile(r"(in )?(ms|msecs?|milliseconds?)\.?")
_TIMECODE = re.compile(r"(\d+)[:;](\d\d)[:;](\d\d)([:;])(\d\d+)")

Line = tuple[int, list[str]]  # its number from 1, and its cells
Meaning = Callable[[str], str]  # from a title in lower case to our name for the column, or "" if we have none
Warn = Callable[[str], None]


@dataclass(frozen=True)
class Row:
    """One row below the header. `row[name]` is empty where the table lacks that column."""

    table: "Table"
    line: int
    cells: list[str]

    def __getitem__(self, name: str) -> str:
        return self.cells[self.table.columns[name]] if name in self.table.columns else ""

    @property
    def place(self) -> str:
        return f"{self.table.path}, line {self.line}"

    def fault(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")

    def given(self, name: str) -> str:
        """The cell, or nothing where it says NA, none or the like."""
        return "" if is_nothing(self[name]) else self[name]

    def seconds(self, name: str, rate: Callable[[], float]) -> float:
        """The time in a cell. `rate` gives the recording's frames a second, which only a timecode needs."""
        if timecode := _TIMECODE.fullmatch(self[name]):
            return self._timecode(timecode, rate())
        try:
            return read_seconds(self[name]) * self.table.seconds_per_unit(name)
        except ValueError as error:
            raise self.fault(str(error)) from error

    def interval(self, rate: Callable[[], float], start: str = "start", end: str = "end") -> tuple[float, float]:
        """Seconds from the start to the end, or to the end of the duration."""
        low = self.seconds(start, rate)
        high = self.seconds(end, rate) if end in self.table.columns else round(low + self.seconds("duration", rate), 9)
        if high < low:
            raise self.fault(f"it ends at {self[end]}, before its start at {self[start]}")
        return low, high

    def _timecode(self, parts: re.Match[str], rate: float) -> float:
        """The seconds in a timecode.

        SMPTE: the last part counts frames, and a semicolon before it means that some numbers are skipped.
        """
        hours, minutes, seconds, frames = map(int, parts.group(1, 2, 3, 5))
        if frames >= (nominal := round(rate)):
            raise self.fault(f"{parts[0]} is no timecode at {rate:g} frames a second")
        minutes += 60 * hours
        skipped = nominal // 15 * (minutes - minutes // 10) if parts[4] == ";" and nominal - rate > 0.01 else 0
        return ((60 * minutes + seconds) * nominal + frames - skipped) / rate


class Table:
    """A header and the rows below it. `columns` gives the place of each column that has a meaning."""

    def __init__(self, path: Path, titles: list[str], names: list[str], lines: Sequence[Line]) -> None:
        self.path, self.titles, self._lines = path, titles, lines
        self.columns: dict[str, int] = {}
        for place, name in enumerate(names):
            first = self.columns.setdefault(name, place) if name else place
            # ELAN can export each time in several notations.
            if first != place and not all(" - " in titles[column] for column in (first, place)):
                raise InputError(f"{path}: the columns {titles[first]!r} and {titles[place]!r} both mean {name}")
        self.others = [place for place, name in enumerate(names) if titles[place] and not name]

    def __iter__(self) -> Iterator[Row]:
        """The rows, without blank ones and repeats of the header."""
        width = len(self.titles)
        for line, cells in self._lines:
            row = Row(self, line, cells[:width] + [""] * (width - len(cells)))
            if any(cells[width:]):
                raise row.fault("it has more cells than the header")
            if any(cells) and row.cells != self.titles:
                yield row

    def warn_of_others(self, warn: Warn) -> None:
        if self.others:
            warn(f"{self.path}: ignoring the columns {', '.join(self.titles[place] for place in self.others)}")

    def seconds_per_unit(self, name: str) -> float:
        """The seconds in one unit of a column's times, by what its title states, as in "onset (ms)"."""
        title = self.titles[self.columns[name]]
        unit = split_time_unit(title.lower()).unit
        if not _SECONDS.fullmatch(unit) and not _MILLISECONDS.fullmatch(unit):
            raise InputError(f"{self.path}: the column {title!r} must be in seconds, milliseconds or h:mm:ss")
        return 1.0 if _SECONDS.fullmatch(unit) else 1e-3


def read_table(path: Path, meaning: Meaning, is_header: Callable[[set[str]], bool], needs: str) -> Table:
    """Read a workbook, or text with any usual separator.

    The header is the first row whose meanings `is_header` accepts. `needs` describes it, for the message if none does.
    """
    check_file(path)
    for lines in _sheets(path) if path.suffix.lower() in WORKBOOK_SUFFIXES else _splittings(path):
        for _, titles in lines:
            if is_header(set(names := _names(titles, meaning))):
                return Table(path, titles, names, list(lines))
    raise InputError(f"{path} needs a header row with {needs}")


def read_text(path: Path) -> str:
    """The text of a file in any usual encoding, with plain line ends."""
    from charset_normalizer import from_path

    try:
        found = from_path(path, cp_isolation=_ENCODINGS).best()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if found is None:
        raise InputError(f"{path} is not text in a usual encoding: save it as UTF-8")
    return io.StringIO(str(found), newline=None).read()


def _splittings(path: Path) -> Iterator[Iterator[Line]]:
    """The lines as each separator splits them. Only the right one gives a header."""
    text = f"{read_text(path)}\n{_LAST_LINE}"

    def split(separator: str) -> Iterator[Line]:
        reader, before = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), 1
        try:
            for cells in reader:
                if cells == [_LAST_LINE]:
                    return
                if cells and cells[-1].endswith(f"\n{_LAST_LINE}"):
                    raise InputError(f"{path}, after line {before}: a quotation mark is never closed")
                before = reader.line_num
                yield before, [cell.strip() for cell in cells]
        except csv.Error as error:
            raise InputError(f"{path}, after line {before}: {error}") from error

    return map(split, sorted(_SEPARATORS, key=text.count, reverse=True))


def _sheets(path: Path) -> Iterator[Iterator[Line]]:
    """Each sheet's rows. Cells that are merged down a column all hold their value."""
    from python_calamine import CalamineError, load_workbook

    try:
        with load_workbook(path) as book:
            sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in book.sheet_names]
    except (CalamineError, OSError) as error:
        raise InputError(f"cannot read {path} as a workbook: {error}") from error
    for sheet in sheets:
        rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
        for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
            for row in rows[top : bottom + 1]:
                row[left : left + 1] = rows[top][left : left + 1]
        yield enumerate(rows, 1)


def _cell_text(value: object) -> str:
    """A workbook's cell as text. Whole numbers, which it keeps as floats, lose their point."""
    return f"{value:.15g}" if isinstance(value, float) else str(value).strip()


def _names(titles: list[str], meaning: Meaning) -> list[str]:
    """The name that each column goes by.

    A column's own name counts before a synonym, so `video` may be a note beside `source`.
    """
    names = [meaning(title.lower()) for title in titles]
    exact = {name for title, name in zip(titles, names, strict=True) if plain_title(title.lower()) == name}
    notes = {synonym for name in exact & {"source", "person"} for synonym in SYNONYMS[name]}
    return ["" if plain_title(title.lower()) in notes else name for title, name in zip(titles, names, strict=True)]


def meaning_among(synonyms: Mapping[str, Sequence[str]]) -> Meaning:
    """Recognise each name and its synonyms, whatever their spaces, punctuation and unit of time."""
    names = {plain_title(title): name for name, others in synonyms.items() for title in (name, *others)}
    return lambda title: names.get(plain_title(title)) or names.get(plain_title(split_time_unit(title).name), "")


class _Title(NamedTuple):
    name: str
    unit: str


@lru_cache(maxsize=256)
def split_time_unit(title: str) -> _Title:
    """Split a title from its unit of time, as in "onset (ms)", "onset_ms" or "begin time - ss.msec"."""
    found = _TIME_UNIT.fullmatch(title) if len(title) < 80 else None
    return _Title(found[1], (found[2] or found[3] or found[4] or "").strip()) if found else _Title(title, "")


def plain_title(title: str) -> str:
    """A column's title without spaces, punctuation or a note in brackets."""
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[^\w(\[]|_", "", title)


def is_nothing(cell: str) -> bool:
    return cell.lower() in _NOTHING


@lru_cache(maxsize=256)
def read_level(cell: str) -> float | None:
    """A FACS level, written 0 to 5 or A to E. None for anything else."""
    if cell.upper() in set(LEVEL_LETTERS[1:]):
        return float(LEVEL_LETTERS.index(cell.upper()))
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return None
    return value if value in range(LEVEL_COUNT) else None


def one_spelling(person: str) -> str:
    """The same text for each way of typing a name: people write P01 and p01, and spreadsheets turn 007 into 7."""
    name = " ".join(unicodedata.normalize("NFKC", person).split()).upper()
    return name.lstrip("0") or "0" if name.isdecimal() else name
