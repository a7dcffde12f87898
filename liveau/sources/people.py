"""The table of `--people`: who each recording shows, their neutral face, and any columns to carry into the results."""

import unicodedata
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import NamedTuple

from liveau.errors import InputError
from liveau.files import state_of
from liveau.sources.discovery import Recordings
from liveau.sources.footage import Footage, survey
from liveau.sources.tables import SYNONYMS, Row, Table, Warn, meaning_among, one_spelling, plain_title, read_table

_MEANING = meaning_among(
    {
        "source": SYNONYMS["source"],
        "person": SYNONYMS["person"],
        "neutral": ("neutralface", "neutralfile", "neutralphoto", "neutralimage", "neutralclip", "neutralpath"),
        "face": (),
        "neutral_start": ("neutralonset", "neutralbegin"),
        "neutral_end": ("neutraloffset", "neutralstop"),
    }
)
_NEEDS = "the column source, and person or neutral"
_SIDES = {"left": "left", "l": "left", "right": "right", "r": "right"}


class AtRest(NamedTuple):
    """Where a neutral face is to be found: a profile, a photo or a clip, or one face in a part of a clip."""

    path: Path
    start: float | None = None
    end: float | None = None
    face: str = ""


class Participant(NamedTuple):
    """One row. `face` is "left", "right" or a face's number; if it is empty, the row is about the whole recording."""

    person: str = ""
    neutral: AtRest | None = None
    face: str = ""
    notes: tuple[tuple[str, str], ...] = ()  # the other columns' titles and cells


def read_people(path: Path, recordings: Sequence[Path], warn: Warn) -> dict[Path, tuple[Participant, ...]]:
    """Each recording's rows in a table of people.

    A row names a file or a folder, and the rows that are closest to a recording count.

    A row without a neutral face takes the one that its person has elsewhere in the table.
    """
    table = read_table(path, _MEANING, lambda names: "source" in names and bool(names & {"person", "neutral"}), _NEEDS)
    _check_titles(table)
    known = Recordings(recordings, path.parent)
    rows = list(_participants(table, known))
    neutrals: dict[str, set[AtRest]] = {}
    for _, (person, neutral, *_) in rows:
        if person and neutral:
            neutrals.setdefault(person, set()).add(neutral)
    listed: dict[tuple[str, ...], dict[str, Participant]] = {}
    for row, participant in rows:
        if (place := known.place_of(row, warn, participant.person)) is None:
            continue
        if participant.neutral is None and participant.person in neutrals:
            neutral, *others = neutrals[participant.person]
            if others:
                raise row.fault(f"{participant.person} has several neutral faces: name one in this row")
            participant = participant._replace(neutral=neutral)
        faces = listed.setdefault(place, {})
        if faces.setdefault(participant.face, participant) != participant or ("" in faces and len(faces) > 1):
            advice = "for two people in one recording, add a column face with left and right"
            raise row.fault(f"{row['source']} is listed before, with other cells: {advice}")
    found = {
        recording: tuple(listed[place].values())
        for place in sorted(listed, key=len)
        for recording in known.below(place)
    }
    if not found:
        raise InputError(f"{path} names none of the inputs in its source column")
    return found


def _check_titles(table: Table) -> None:
    """Refuse a title that looks like a misspelling of ours.

    Other columns are carried along, so a misspelt one must not pass for one of them.
    """
    others = [table.titles[place] for place in table.others]
    for title in others:
        if others.count(title) > 1:
            raise InputError(f"{table.path} has two columns called {title!r}")
        absent = {"person", "neutral"} - table.columns.keys()
        for name in get_close_matches(plain_title(title.lower()), absent, cutoff=0.8):
            raise InputError(f"{table.path}: the column {title!r} looks like {name}: spell it so, or rename it")
    if ("neutral_start" in table.columns) != ("neutral_end" in table.columns):
        raise InputError(f"{table.path} needs both of the columns neutral_start and neutral_end, or neither")


def _participants(table: Table, known: Recordings) -> Iterator[tuple[Row, Participant]]:
    spellings: dict[str, str] = {}
    for row in table:
        if not row["source"]:
            raise row.fault("its source is empty")
        if spellings and not row["person"]:
            advice = "CSV keeps only the first of merged cells, so fill it in, or write none"
            raise row.fault(f"its person is empty: {advice}")
        person = unicodedata.normalize("NFC", " ".join(row.given("person").split()))
        person = person and spellings.setdefault(one_spelling(person), person)
        notes = tuple((table.titles[place], row.cells[place]) for place in table.others)
        face = _face(row)
        yield row, Participant(person, _at_rest(row, face, known), face, notes)


def _face(row: Row) -> str:
    face = row.given("face").lower().removesuffix(".0")
    if face and face not in _SIDES and not (face.isdecimal() and len(face) < 10):
        raise row.fault(f"its face is {row['face']!r}, but must be left, right or a face's number")
    return face and (_SIDES.get(face) or str(int(face)))


def _at_rest(row: Row, face: str, known: Recordings) -> AtRest | None:
    """Where a row's neutral face is. A stretch without a neutral file lies in the row's own recording."""
    name, home = row.given("neutral").replace("\\", "/"), row.table.path.parent
    path = next((path for path in (home / name, Path(name)) if name and state_of(path)[0]), None)
    if name and not path:
        if not _is_archived(row, known):
            raise row.fault(f"the neutral face {name} is missing or empty, looking from {home.absolute()}")
        path = home / name
    if not row.given("neutral_start") and not row.given("neutral_end"):
        return AtRest(path) if path else None
    if path is None:
        place = known.place_of(row, lambda _: None)
        path, *others = known.below(place) if place else [home / row["source"].replace("\\", "/")]
        if others:
            raise row.fault(f"{row['source']} holds several recordings: name the one at rest in the column neutral")
    start, end = row.interval(partial(_rate_of, path), "neutral_start", "neutral_end")
    if start == end:
        raise row.fault("its neutral stretch has no length")
    return AtRest(path, start, end, face)


def _is_archived(row: Row, known: Recordings) -> bool:
    """Whether the row's recordings are all gone, so that its neutral face may have gone with them."""
    place = known.place_of(row, lambda _: None)
    paths = known.below(place) if place else [row.table.path.parent / row["source"].replace("\\", "/")]
    return not any(state_of(path)[1] for path in paths)


def _rate_of(video: Path) -> float:
    return survey(Footage(video)).rate
