"""Tables that people type or save from a spreadsheet, with whatever separator, titles and blank rows they have."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path

from liveau.errors import InputError
from liveau.sources.files import check_file

_SEPARATORS = ",;\t"
_LAST_LINE = "end of the table"  # an open quotation mark swallows it
SYNONYMS = {
    "source": ("file", "filename", "video", "photo", "image"),
    "person": ("subject", "participant", "subjectid", "participantid"),
}

Line = tuple[int, list[str]]  # its number from 1, and its cells


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not a UTF-8 text table: save it as CSV UTF-8") from error


def read_table(table: Path, is_header: Callable[[list[str]], bool], needs: str) -> tuple[list[str], Iterator[Line]]:
    """The header in lower case, and the rows below it, each with a cell for every column.

    The header is the first row that `is_header` accepts, and it shows which separator was used.
    """
    check_file(table)
    text = f"{read_text(table)}\n{_LAST_LINE}"
    try:
        for separator in _SEPARATORS:
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
            for _, cells in lines:
                if is_header(header := [cell.lower() for cell in cells]):
                    return header, _filled(table, header, list(lines))
    except csv.Error as error:
        raise InputError(f"{table} is not a UTF-8 text table: save it as CSV UTF-8") from error
    raise InputError(f"{table} needs a header row with {needs}")


def _filled(table: Path, header: list[str], lines: list[Line]) -> Iterator[Line]:
    if lines and lines[-1][1] != [_LAST_LINE]:
        before = lines[-2][0] if len(lines) > 1 else 1
        raise InputError(f"{table}, after line {before}: a quotation mark is never closed")
    for number, cells in lines[:-1]:
        if any(cells[len(header) :]):
            raise InputError(f"{table}, line {number}: it has more cells than the header")
        if any(cells) and [cell.lower() for cell in cells] != header:
            yield number, cells[: len(header)] + [""] * (len(header) - len(cells))


def plain_title(title: str) -> str:
    """Without spaces, punctuation or a note in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[^\w(\[]|_", "", title)


def check_distinct(table: Path, header: list[str], names: list[str]) -> None:
    """`names` are what the header's titles mean, empty where unknown."""
    for column, (title, name) in enumerate(zip(header, names, strict=True)):
        if name and names.index(name) < column:
            raise InputError(f"{table}: the columns {header[names.index(name)]!r} and {title!r} both mean {name}")


def one_spelling(person: str) -> str:
    """People type P01 and p01, and spreadsheets turn 007 into 7."""
    name = " ".join(unicodedata.normalize("NFKC", person).split()).upper()
    return name.lstrip("0") or "0" if name.isdecimal() else name
