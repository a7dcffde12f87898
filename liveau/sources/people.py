"""The table of `source,person,neutral`, which gives each recording its participant and neutral face."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from liveau.errors import InputError
from liveau.files import state_of
from liveau.sources.tables import read_table

_COLUMNS = {"source", "person", "neutral"}


class Participant(NamedTuple):
    person: str
    neutral: Path | None


class _Row(NamedTuple):
    place: str  # for messages
    source: str
    participant: Participant


def read_people(table: Path, recordings: Sequence[Path]) -> dict[Path, Participant]:
    """A row names a file or a folder, by its path from the table or by the end of its path. The closest row counts.

    A row without a neutral face takes the one that its person has elsewhere in the table.
    """
    rows = list(_read_rows(table))
    neutrals: dict[str, set[Path]] = {}
    for person, neutral in (row.participant for row in rows):
        if person and neutral:
            neutrals.setdefault(person, set()).add(neutral)
    # Every folder and file on the way to a recording, under its own name.
    places: dict[str, set[tuple[str, ...]]] = {}
    for parts in map(_parts, recordings):
        for depth in range(1, len(parts) + 1):
            places.setdefault(parts[depth - 1], set()).add(parts[:depth])
    given: dict[tuple[str, ...], Participant] = {}
    for row in rows:
        if (place := _place_of(row, table.parent, places)) is None:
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
    fitting = [place for place in named if place[-len(ending) :] == ending]
    if len(fitting) > 1:
        raise InputError(f"{row.place}: {len(fitting)} inputs are called {row.source}: add its folder")
    return fitting[0] if fitting else None


def _read_rows(table: Path) -> Iterator[_Row]:
    header, lines = read_table(table, _is_header, "the columns source, person and neutral")
    for number, cells in lines:
        place, row = f"{table}, line {number}", dict(zip(header, cells, strict=True))
        source, neutral = (row.get(name, "").replace("\\", "/") for name in ("source", "neutral"))
        if not source:
            raise InputError(f"{place}: its source is empty")
        face = next((path for path in (table.parent / neutral, Path(neutral)) if neutral and state_of(path)[0]), None)
        if neutral and not face:
            raise InputError(
                f"{place}: the neutral face {neutral} is missing or empty, looking from {table.absolute().parent}"
            )
        yield _Row(place, source, Participant(" ".join(row.get("person", "").split()), face))


def _is_header(names: list[str]) -> bool:
    """One of person and neutral may be absent, but not beside a column that could be its misspelling."""
    named = set(names) - {""}
    return named >= _COLUMNS or named in ({"source", "person"}, {"source", "neutral"})
