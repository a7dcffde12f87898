"""Outputs without a store, as 0.1.0 wrote them or as they were copied elsewhere, are read into a new one."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from liveau.batch.job import WHOLE
from liveau.batch.record import RECORD_SUFFIX, Record
from liveau.batch.store import OPENFACE_PREFIX, STORE_SUFFIX, Entry, Rows, Store, digest_of, fingerprint
from liveau.errors import InputError, OutputError
from liveau.files import state_of
from liveau.outputs.schema import table_columns
from liveau.outputs.summary import FaceSummary, Outcome
from liveau.outputs.table import durations_of, printable, read_blocks, rows_of, units_of
from liveau.records import Floats
from liveau.units import EYES_CLOSED

if TYPE_CHECKING:
    import pandas

_SAME_BOX = 0.03  # of a face's width: how far two trackings of one recording put its box apart
_PLACE = "frame", "x", "y", "width", "height"


def take_over(store: Store, output: Path, *, combined: bool, warn: Callable[[str], None]) -> None:
    """Fill an empty store from the tables that earlier runs left. Their records say what they hold."""
    entries: list[Entry] = []
    for record, table in _earlier_tables(output, combined):
        if combined and record.ownership(table) == "edited":  # the run stops, unless it may overwrite this
            continue
        try:
            entries += _read_table(store, record, table, output.parent if combined else output, combined)
        except (ValueError, KeyError, TypeError, IndexError, OSError) as error:
            if combined:
                raise OutputError(f"cannot take over the rows of {table} ({error}): name another output") from error
            warn(f"cannot take over the rows of {table} ({error}), so the summary and the index lack them")
    store.commit(replace(entry, place=place, delivered=True) for place, entry in enumerate(entries))


def _earlier_tables(output: Path, combined: bool) -> Iterator[tuple[Record, Path]]:
    if combined:
        if output.name in (record := Record(output.with_suffix(""))).tables and output.exists():
            yield record, output
        return
    for folder, folders, files in os.walk(output):
        # Another study's outputs may lie below.
        folders[:] = sorted(name for name in folders if not Path(folder, name, STORE_SUFFIX).exists())
        for name in sorted(name.removesuffix(RECORD_SUFFIX) for name in files if name.endswith(RECORD_SUFFIX)):
            record = Record(Path(folder, name))
            own = (table for table, about in record.tables.items() if _is_named_after_its_input(name, about["inputs"]))
            tables = [path for table in own if (path := Path(folder, table)).exists()]
            if tables and not any(Path(folder, f".{table.name}{STORE_SUFFIX}").exists() for table in tables):
                yield record, max(tables, key=lambda table: table.stat().st_mtime)


def _is_named_after_its_input(base: str, inputs: Sequence[dict[str, Any]]) -> bool:
    """Whether a table has its input's name. If not, another command named it with -o."""
    return len(inputs) == 1 and ("base" in inputs[0] or base.startswith(Path(inputs[0]["path"]).stem[:50]))


def _read_table(store: Store, record: Record, table: Path, home: Path, combined: bool) -> Iterator[Entry]:
    about = record.tables[table.name]
    bases = {key.split()[0]: name for name, key in record.keys_by_name().items() if key} if combined else {}
    recordings = groupby(_runs(table), lambda run: run[0])
    for listed, (source, runs) in zip(about["inputs"], recordings, strict=True):
        if "base" in listed:
            entry, known = Entry.parse(listed), dict[int, FaceSummary]()
        else:
            entry, known = _migrated(listed, about["settings"])
            side = bases.get(entry.key, "").removesuffix(".eaf").removesuffix(".report.html")
            entry.base = side.removesuffix(".overlay.mp4").removesuffix(".overlay.jpg")
        if not combined:
            entry.base = table.relative_to(home).with_suffix("").as_posix()
        if source and source.removeprefix("./") != printable(entry.source):
            raise ValueError(f"it has {source} where its record has {entry.source}")
        entry = _store_rows(store, entry, (block for _, block in runs), known)
        if "base" not in listed and _is_unchanged(entry, listed):
            with suppress(InputError):  # its rows can still be compared
                entry.content, entry.extent = fingerprint(entry.footage)
        yield entry


def _runs(table: Path) -> Iterator[tuple[str, "pandas.DataFrame"]]:
    """Blocks of rows with one source each."""
    for block in read_blocks(table):
        block = block.rename(columns=str.strip)
        yield from block.groupby("source", sort=False) if "source" in block else [("", block)]  # type: ignore[misc]


def _migrated(listed: dict[str, Any], settings: dict[str, Any]) -> tuple[Entry, dict[int, FaceSummary]]:
    """An input of a record of 0.1.0, and the summary that it had."""
    said = listed["outcome"]
    faces = {int(face["face"]): face for face in said["faces"] if face["face"] is not None}
    entry = Entry(listed["key"], said["source"], listed["path"], settings=settings, rate=settings["fps"] or 0.0)
    entry.given_neutral = any(face["neutral_given"] for face in faces.values())
    entry.outcome = Outcome(said["source"], said["fault"], said["warnings"])
    entry.baselines = {WHOLE: ["given" if listed["neutral"] else "recording", "", entry.key]}
    if said["person"]:
        entry.cells, entry.roles = {WHOLE: {"person": said["person"]}}, dict.fromkeys(faces, WHOLE)
    return entry, {number: face | {"picture_offset": None} for number, face in faces.items()}


def _is_unchanged(entry: Entry, listed: dict[str, Any]) -> bool:
    """Whether an input of 0.1.0 is still the same file: its key then was a digest of its size, its time and its job.

    Comparing rows cannot tell where 0.1.0 misplaced the face, as in a video that is upside down.
    """
    if os.path.realpath(entry.source) != os.path.realpath(entry.path):  # the study was copied, or is run from elsewhere
        return False
    files = [Path(entry.path, name) for name in entry.pictures or ("",)]
    states = [state_of(Path(path)) for path in (*files, listed["neutral"]) if path]
    # The record does not say which text columns the job had, nor whether its first warning came with the job.
    titles = [[], *(["source", *person, *file] for person in ([], ["person"]) for file in ([], ["file"]))]
    return any(
        digest_of(
            entry.settings, entry.source, listed["outcome"]["person"], texts, said, entry.pictures, states
        ).startswith(entry.key)
        for texts in titles
        for said in ([], entry.outcome.warnings[:1])
    )


def _store_rows(
    store: Store, entry: Entry, blocks: Iterator["pandas.DataFrame"], known: dict[int, FaceSummary]
) -> Entry:
    first = next(blocks)
    openface = list(first.columns[list(first).index("frame") :]) if "face_id" in first else []
    units = units_of(_from_openface(first) if openface else first)  # of all models, if the table has several
    entry.units = tuple(unit for unit in units if unit in (entry.units or units))
    entry.holds = ["openface"] if openface else ["landmarks"] * ("z_0" in first)
    plain, columns = (list(table_columns(entry.units, landmarks=own).numbers) for own in (False, "z_0" in first))
    pictures: dict[int, str] = {}

    def numbers() -> Iterator[tuple[Floats, Floats]]:
        for block in chain([first], blocks):
            own = _from_openface(block) if openface else block
            pictures.update(zip(own["frame"], block.get("file", ()), strict=False))
            rows = np.hstack([rows_of(own, columns), rows_of(block, openface)])
            entry.rate = entry.rate or round(1 / (float(np.median(durations_of(rows))) or np.inf), 3)
            yield rows, durations_of(rows)

    extra = [*columns[len(plain) :], *(OPENFACE_PREFIX + name for name in openface)]
    stored = Rows(store.folder, entry).write(extra, numbers(), known)
    if pictures and not stored.pictures:
        stored.pictures = [pictures.get(frame, "") for frame in range(max(pictures) + 1)]
    return stored


def _from_openface(table: "pandas.DataFrame") -> "pandas.DataFrame":
    """As much of liveau's own table as that format tells."""
    import pandas

    table = table.iloc[:, list(table).index("frame") :].astype(float)
    found = table["success"].where(table["success"] > 0)
    xs, ys = (table.filter(regex=rf"^{axis}_\d+$") for axis in "xy")
    own = {"frame": table["frame"] - 1, "time": table["timestamp"], "face": table["face_id"] * found}
    own |= {"confidence": table["confidence"] * found, "x": xs.min(axis=1), "y": ys.min(axis=1)}
    own |= {"width": xs.max(axis=1) - own["x"], "height": ys.max(axis=1) - own["y"]}
    for title in table.filter(regex=r"^AU\d+_r$"):
        unit, values = EYES_CLOSED if title == "AU45_r" else str(title)[:-2], table[title]
        own |= {unit: values, f"{unit}_level": values.round(), f"{unit}_seen": values.notna() * found}
    return pandas.DataFrame(own)


def shows_the_same(old: Rows, new: Rows) -> bool:
    """Whether two measurements are of one recording: the new one has every frame, and its faces in the same places."""
    if new.entry.outcome.frames < old.entry.outcome.frames:
        return False
    before, after = (np.concatenate([rows for rows, _ in own.blocks(_PLACE)]) for own in (old, new))
    before = before[~np.isnan(before[:, 1])]
    if not len(before):
        return new.entry.outcome.frames == old.entry.outcome.frames
    sample = before[:: max(len(before) // 200, 1)]
    offsets = []
    for frame, box in zip(sample[:, 0], sample[:, 1:], strict=True):
        boxes = after[slice(*np.searchsorted(after[:, 0], [frame, frame + 1])), 1:]
        apart = abs(boxes - box).max(1) / box[2]
        offsets.append(np.fmin.reduce(apart, initial=np.inf))
    # OpenFace's table has no box, and its landmarks stop at the brows.
    return bool(np.median(offsets) < (0.3 if "openface" in old.entry.holds else _SAME_BOX))
