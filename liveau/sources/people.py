"""The table of `source,person,neutral`, which gives each recording its participant and neutral face."""

import os
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from liveau.errors import InputError
from liveau.files import state_of
from liveau.sources.tables import SYNONYMS, check_distinct, one_spelling, plain_title, read_table

_COLUMNS = {"source", "person", "neutral"}


class Participant(NamedTuple):
    person: str
    neutral: Path | None


class _Row(NamedTuple):
    place: str  # for messages
    source: str
    participant: Participant


def read_people(table: Path, recordings: Sequence[Path], warn: Callable[[str], None]) -> dict[Path, Participant]:
    """A row names a file or a folder, by its path from the table or by the end of its path. The closest row counts.

    A row without a neutral face takes the one that its person has elsewhere in the table.
    """
    rows = list(_read_rows(table, warn))
    neutrals: dict[str, set[Path]] = {}
    for person, neutral in (row.participant for row in rows):
        if person and neutral:
            neutrals.setdefault(person, set()).add(neutral)
    # Every folder and file on the way to a recording, under its own name.
    places: dict[str, set[tuple[str, ...]]] = {}
    for parts in map(_parts, recordings):
        for depth in range(1, len(parts) + 1):
            places.setdefault(parts[depth - 1], set()).add(parts[:depth])
        places.setdefault(Path(parts[-1]).stem, set()).add(parts)
    given: dict[tuple[str, ...], Participant] = {}
    for row in rows:
        if (place := _place_of(row, table.parent, places)) is None:
            if not state_of(table.parent / row.source)[1]:
                warn(f"{row.place}: there is no recording {row.source}")
            continue
        person, neutral = row.participant
        if neutral is None and person in neutrals:
            neutral, *others = neutrals[person]
            if others:
                raise InputError(f"{row.place}: {person} has several neutral faces: name one in this row")
        if given.setdefault(place, Participant(person, neutral)) != (person, neutral):
            raise InputError(f"{row.place}: {row.source} is listed before, with another person or neutral face")
    people = {}
    for recording in recordings:
        parts = _parts(recording)
        for depth in range(1, len(parts) + 1):
            if parts[:depth] in given:
                people[recording] = given[parts[:depth]]
    if not people:
        raise InputError(f"{table} names none of the inputs in its source column")
    return people


def _parts(path: Path) -> tuple[str, ...]:
    return Path(unicodedata.normalize("NFC", os.path.abspath(path))).parts  # noqa: PTH100 - macOS decomposes accents


def _place_of(row: _Row, home: Path, places: dict[str, set[tuple[str, ...]]]) -> tuple[str, ...] | None:
    beside, here = _parts(home / row.source), _parts(Path(row.source))
    named = places.get(beside[-1], set())
    if exact := [place for place in (beside, here) if place in named]:
        return exact[0]
    if state_of(home / row.source)[1]:  # another recording of the study, which is not among the inputs
        return None
    ending = Path(unicodedata.normalize("NFC", row.source)).parts
    fitting = [place for place in named if place[-len(ending) : -1] == ending[:-1]]
    if len(fitting) > 1:
        raise InputError(f"{row.place}: {len(fitting)} inputs are called {row.source}: add its folder")
    return fitting[0] if fitting else None


def _read_rows(table: Path, warn: Callable[[str], None]) -> Iterator[_Row]:
    header, lines = read_table(table, _is_header, "the columns source, person and neutral")
    names, spellings = _meanings(header), dict[str, str]()
    check_distinct(table, header, names)
    if not _COLUMNS.issubset(names) and (
        unknown := [t for t, name in zip(header, names, strict=True) if t and not name]
    ):
        warn(f"{table}: ignoring the columns {', '.join(unknown)}")
    for number, cells in lines:
        place, row = f"{table}, line {number}", dict(zip(names, cells, strict=True))
        source, neutral = (row.get(name, "").replace("\\", "/") for name in ("source", "neutral"))
        if not source:
            raise InputError(f"{place}: its source is empty")
        face = next((path for path in (table.parent / neutral, Path(neutral)) if neutral and state_of(path)[0]), None)
        if neutral and not face:
            raise InputError(
                f"{place}: the neutral face {neutral} is missing or empty, looking from {table.absolute().parent}"
            )
        person = " ".join(row.get("person", "").split())
        yield _Row(place, source, Participant(spellings.setdefault(one_spelling(person), person), face))


def _meanings(header: list[str]) -> list[str]:
    """A column's own name counts before a synonym, so `video` may be a note beside `source`."""
    titles = list(map(plain_title, header))
    known = {other: name for name, others in SYNONYMS.items() if name not in titles for other in others}
    return [title if title in _COLUMNS else known.get(title, "") for title in titles]


def _is_header(header: list[str]) -> bool:
    """One of person and neutral may be absent, but not beside a column that looks like it."""
    names = _meanings(header)
    absent, others = _COLUMNS.difference(names), [title for title, name in zip(header, names, strict=True) if not name]
    return absent < {"person", "neutral"} and not any(get_close_matches(name, others, cutoff=0.55) for name in absent)
