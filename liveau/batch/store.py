"""A study's store: every recording's rows, kept once and known by the recording's content. All tables are made from it.

It is a hidden folder beside the outputs. A SQLite catalogue lists the recordings and holds the people's baselines, and
each recording's rows are a file that never changes. So a run can end at any moment, and what it had committed is whole.
"""

import dataclasses
import hashlib
import io
import json
import logging
import os
import shutil
import sqlite3
import time
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, astuple, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from liveau.batch.job import Labels
from liveau.engine.features import Neutral
from liveau.errors import InputError, OutputError
from liveau.files import writing, written_whole
from liveau.outputs.events import Event, EventFinder
from liveau.outputs.schema import TIME, number_columns
from liveau.outputs.summary import FaceSummary, Outcome, Summary
from liveau.records import Floats, Integers
from liveau.sources.files import check_file
from liveau.sources.footage import Footage

STORE_SUFFIX = ".liveau-store"
OPENFACE_PREFIX = "openface:"  # of stored columns that only that format has
_VERSION, _CATALOGUE, _ROWS, _HEADER = 1, "catalogue.sqlite", ".rows", "header.json"
# Under an exclusive lock the write-ahead log needs no shared memory, so it works on network drives too.
_LOCKING = """
    PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; BEGIN EXCLUSIVE; COMMIT;
    PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
"""
_SCHEMA = f"""
    CREATE TABLE IF NOT EXISTS recordings (key TEXT PRIMARY KEY, entry TEXT);
    CREATE TABLE IF NOT EXISTS baselines (key TEXT PRIMARY KEY, neutral BLOB);
    PRAGMA user_version = {_VERSION};
"""
_SAMPLES, _SAMPLE_BYTES = 256, 1 << 17  # a larger file than these make up is known by its size and such samples


@dataclass
class Entry:
    """What a study knows of one recording. `key` names its rows, and is new each time that it is measured."""

    key: str
    source: str
    path: str
    base: str = ""  # of its own outputs' names, from the study's folder
    place: int = 0  # in combined tables
    content: str = ""  # its fingerprint; empty if 0.1.0 measured it, and the file had moved or changed since
    extent: int = 0  # its bytes, or its pictures if it is a folder of frames
    state: str = ""  # its size and time of change; while these stay, it is not read again
    pictures: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    baselines: dict[str, list[str]] = field(default_factory=dict)  # by `face`: the kind, whose it is, and the key
    cells: dict[str, dict[str, str]] = field(default_factory=dict)
    roles: dict[int, str] = field(default_factory=dict)
    given_neutral: bool = False  # whether one was applied to any face
    markers: list[tuple[str, float, float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # warnings that come from its place in the study
    units: tuple[str, ...] = ()
    holds: list[str] = field(default_factory=list)  # "landmarks" or "openface", where its rows have those columns
    size: tuple[int, int] = (0, 0)
    rate: float = 0.0
    offset: float = 0.0
    span: tuple[float, float] = (0.0, 0.0)  # the times of its first and last frame
    outcome: Outcome = field(default_factory=lambda: Outcome(""))
    delivered: bool = False

    @classmethod
    def parse(cls, stored: Mapping[str, Any]) -> "Entry":
        """Read one from JSON, which has no tuples and no numbers for keys."""
        tuples = {name: tuple(stored[name]) for name in ("units", "size", "span")}
        roles, markers = (
            {int(face): role for face, role in stored["roles"].items()},
            list(map(tuple, stored["markers"])),
        )
        return cls(**{**stored, **tuples, "roles": roles, "markers": markers, "outcome": Outcome(**stored["outcome"])})

    @property
    def footage(self) -> Footage:
        return Footage(Path(self.path), tuple(self.pictures), self.rate if self.pictures else 0.0)

    @property
    def measured_with(self) -> str:
        settings = self.settings
        return f"liveau {settings['liveau']}, model {settings['model_sha256'][:12]}, method {settings['method']}"

    @property
    def labels(self) -> Labels:
        return Labels(self.source, self.cells, self.roles, self.pictures, self.measured_with)

    def reported(self) -> Outcome:
        """Its outcome, under its present name and with its notes."""
        return dataclasses.replace(self.outcome, source=self.source, warnings=[*self.notes, *self.outcome.warnings])


def digest_of(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]


def fingerprint(footage: Footage, extent: int | None = None) -> tuple[str, int]:
    """A digest of a recording's content, or of its first `extent` bytes or pictures, and the extent that it covers."""
    if footage.pictures:
        names, digests = footage.pictures[:extent], []
        for name in names:
            with suppress(InputError):  # measuring reports it, and goes on with the other frames
                digests.append(fingerprint(Footage(footage.path / name)))
        return digest_of(digests), len(names)
    check_file(footage.path)
    try:
        with footage.path.open("rb") as file:
            size, digest = min(file.seek(0, os.SEEK_END), extent or 1 << 62), hashlib.sha256()
            count = min(-(-size // _SAMPLE_BYTES), _SAMPLES)
            for sample in range(count):
                file.seek(sample * max(size - _SAMPLE_BYTES, 0) // max(count - 1, 1))
                digest.update(file.read(min(size, _SAMPLE_BYTES)))
    except OSError as error:
        raise InputError(f"cannot read {footage.path}: {error.strerror}") from error
    return digest_of(size, digest.hexdigest()), size


class Rows(NamedTuple):
    """One recording's stored rows, as any process can read them."""

    folder: Path
    entry: Entry

    @property
    def path(self) -> Path:
        return self.folder / (self.entry.key + _ROWS)

    def write(
        self, extra: Sequence[str], blocks: Iterable[tuple[Floats, Floats]], known: Mapping[int, FaceSummary]
    ) -> Entry:
        """Store blocks of rows, whose last columns are `extra`, with their durations, events and summary.

        `known` has cells of the summary that the rows do not tell, by face. Returns the entry with its outcome.
        """
        entry, times = self.entry, list[float]()
        finder, summary = EventFinder(entry.units), Summary(entry.units)
        with written_whole(self.path) as partial, partial.open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for number, (rows, durations) in enumerate(blocks):
                    finder.add(rows, durations)
                    summary.add(rows, durations)
                    times += rows[:, TIME].min(), rows[:, TIME].max()
                    archive.writestr(str(number), np.vstack([rows.T, durations]).astype("<f8").tobytes())
                events = finder.finish()
                faces = [face | {"picture_offset": entry.offset} for face in summary.faces(events)]
                faces = [face | known.get(-1 if face["face"] is None else int(face["face"]), {}) for face in faces]
                header = {"columns": [*number_columns(entry.units), *extra], "faces": faces}
                listed = {"events": list(map(astuple, events))}
                archive.writestr(_HEADER, json.dumps(header | listed, default=np.generic.item))
            file.flush()
            os.fsync(file.fileno())  # the catalogue must never name rows that a power cut could take
        widths = [face["width"] or 0.0 for face in faces if face["frames"]]
        said = entry.source, entry.outcome.fault, entry.outcome.warnings
        outcome = Outcome(
            *said, **summary.coverage()._asdict(), face_count=len(widths), widest=max(widths, default=0.0)
        )
        return dataclasses.replace(entry, outcome=outcome, span=(float(min(times)), float(max(times))))

    def blocks(self, columns: tuple[str, ...]) -> Iterator[tuple[Floats, Floats]]:
        """These columns, some rows at a time, with each row's duration. One that was not stored is NaN."""
        with self._opened() as archive:
            stored = tuple(json.loads(archive.read(_HEADER))["columns"])
            places = _places(stored, columns)
            for name in archive.namelist()[:-1]:
                block = np.frombuffer(archive.read(name), "<f8").reshape(len(stored) + 1, -1)
                yield np.ascontiguousarray(np.where(places < 0, np.nan, block[places].T)), block[-1]

    def findings(self) -> tuple[list[FaceSummary], list[Event], list[str]]:
        """The summary of each face, the events, and the names of the stored columns."""
        with self._opened() as archive:
            header = json.loads(archive.read(_HEADER))
        return header["faces"], [Event(*event) for event in header["events"]], header["columns"]

    @contextmanager
    def _opened(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self.path) as archive:
                yield archive
        except (OSError, zipfile.BadZipFile, zlib.error) as error:
            raise _damaged(self.folder, f"the rows of {self.entry.source}: {error}") from error


@lru_cache(maxsize=8)
def _places(stored: tuple[str, ...], wanted: tuple[str, ...]) -> Integers:
    known = {name: place for place, name in enumerate(stored)}
    return np.array([known.get(name, -1) for name in wanted])


def _damaged(folder: Path, cause: object) -> OutputError:
    return OutputError(f"{folder} is damaged ({cause}): move it away, and it is made again from the tables")


class Store:
    """The hidden folder that holds a study's rows and baselines.

    Opening it waits until no other run has it. `work` is for unfinished files, and is emptied on the way out.
    """

    def __init__(self, folder: Path, output: Path) -> None:
        self.folder, self.work, self._output = folder, folder / "work", output
        self._new_folders = [parent for parent in folder.parents if not os.path.lexists(parent)]
        self._catalogue = self._lock()
        try:
            with self._reporting():
                if self._catalogue.execute("PRAGMA user_version").fetchone()[0] > _VERSION:
                    raise OutputError(f"{output} was written by a later liveau: upgrade, or name another output")
                self._catalogue.executescript(_SCHEMA)
                self._saved = dict(self._catalogue.execute("SELECT key, entry FROM recordings"))
                self.entries = {key: Entry.parse(json.loads(text)) for key, text in self._saved.items()}
                shutil.rmtree(self.work, ignore_errors=True)
                self.work.mkdir()
        except BaseException:
            self._catalogue.close()
            raise

    def _lock(self) -> sqlite3.Connection:
        """Wait until no other run has the store, and take it.

        SQLite's exclusive lock ends with the process that holds it, however that ends.
        """
        waited = False
        while True:
            with self._reporting():
                self.folder.mkdir(parents=True, exist_ok=True)
                catalogue = sqlite3.connect(self.folder / _CATALOGUE, timeout=0)
                try:
                    catalogue.executescript(_LOCKING)
                    return catalogue
                except sqlite3.Error as error:
                    catalogue.close()
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                        raise
            if not waited:
                logging.getLogger("liveau").warning("Waiting for another run that writes to %s", self._output)
            waited = True
            time.sleep(0.2 + os.getpid() % 97 / 1000)  # two that wait must not keep meeting

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            with writing(self._output):
                yield
        except sqlite3.OperationalError as error:
            raise OutputError(f"cannot write {self._output}: {error}") from error
        except sqlite3.DatabaseError as error:
            raise _damaged(self.folder, error) from error

    def rows(self, entry: Entry) -> Rows:
        return Rows(self.folder, entry)

    def in_order(self) -> list[Entry]:
        return sorted(self.entries.values(), key=lambda entry: entry.place)

    def commit(
        self, entries: Iterable[Entry] = (), dropped: Iterable[Entry] = (), baselines: Mapping[str, Neutral] = {}
    ) -> None:
        """Add or change entries, drop others and keep baselines by their keys: all of it, or none."""
        entries, gone = list(entries), [entry.key for entry in dropped]
        texts = {e.key: text for e in entries if (text := json.dumps(asdict(e))) != self._saved.get(e.key)}
        with self._reporting(), self._catalogue as catalogue:
            catalogue.executemany("DELETE FROM recordings WHERE key = ?", [(key,) for key in gone])
            catalogue.executemany("REPLACE INTO recordings VALUES (?, ?)", texts.items())
            catalogue.executemany(
                "REPLACE INTO baselines VALUES (?, ?)", [(k, _packed(n)) for k, n in baselines.items()]
            )
        for key in gone:
            self.entries.pop(key, None)
        self.entries |= {entry.key: entry for entry in entries}
        self._saved |= texts

    def baseline(self, key: str, blank: Neutral) -> Neutral | None:
        """A stored baseline, if there is one of the same size as this model's `blank` one."""
        with self._reporting():
            found = self._catalogue.execute("SELECT neutral FROM baselines WHERE key = ?", (key,)).fetchone()
        if found is None:
            return None
        arrays = np.load(io.BytesIO(found[0]))
        # The sums may be stored in parts, as "pools.0", "pools.1" and so on.
        pools, totals = (
            np.concatenate([[], *(arrays[part] for part in arrays if part.startswith(name))], axis=None)
            for name in ("pools", "totals")
        )
        if (pools.shape, totals.shape) != (blank.pools.shape, blank.totals.shape):
            return None
        return Neutral(pools, totals, arrays.get("resting"))

    def close(self) -> None:
        """Remove what no recording needs any more, and the store itself if it holds none."""
        shutil.rmtree(self.work, ignore_errors=True)
        with suppress(OSError, sqlite3.Error), self._catalogue as catalogue:
            # The catalogue is asked, since a run may have been stopped between a commit and our note of it.
            entries = [json.loads(text) for (text,) in catalogue.execute("SELECT entry FROM recordings")]
            keys = {entry["key"] for entry in entries}
            used = {baseline[2] for entry in entries for baseline in entry["baselines"].values()}
            unused = [row for row in catalogue.execute("SELECT key FROM baselines") if row[0] not in used]
            catalogue.executemany("DELETE FROM baselines WHERE key = ?", unused)
            catalogue.commit()
            catalogue.execute("PRAGMA wal_checkpoint(FULL)")  # on disk, before the rows that it replaces are gone
            for path in self.folder.iterdir():
                if not path.name.startswith(_CATALOGUE) and path.name.partition(".")[0] not in keys:
                    path.unlink()
            if not keys:
                shutil.rmtree(self.folder, ignore_errors=True)
        self._catalogue.close()
        for folder in self._new_folders:
            with suppress(OSError):
                folder.rmdir()


def _packed(neutral: Neutral) -> bytes:
    """A baseline as it is stored: without the descriptors, which tell people apart and are kept nowhere."""
    resting: dict[str, Any] = {} if neutral.resting is None else {"resting": neutral.resting}
    np.savez_compressed(file := io.BytesIO(), pools=neutral.pools, totals=neutral.totals, **resting)
    return file.getvalue()
