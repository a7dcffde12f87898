"""The recordings in the files and folders that a user names."""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from liveau.errors import InputError
from liveau.files import state_of
from liveau.sources.files import VIDEO_SUFFIXES, is_photo
from liveau.sources.footage import Footage
from liveau.sources.tables import Row, Warn
from liveau.text import counted, masked

_URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+:/")  # a path keeps one of its two slashes
# liveau's own outputs, which may lie among the inputs.
_OVERLAY = re.compile(r"\.overlay\.(mp4|jpg)$")
_RESULT_SUFFIXES = {".csv", ".eaf", ".html", ".json", ".jsonl", ".log", ".neutral", ".parquet", ".txt", ".xlsx"}

Place = tuple[str, ...]  # the parts of an absolute path


@dataclass
class Found:
    footage: list[Footage] = field(default_factory=list)
    faults: list[InputError] = field(default_factory=list)
    left_out: list[Path] = field(default_factory=list)  # neither videos nor photos
    warnings: list[str] = field(default_factory=list)  # about no one recording


def find_footage(inputs: Iterable[Path], rate: float | None = None) -> Found:
    """Each recording once, folders in natural order. With a `rate`, the photos in each folder are one video."""
    found, visited = Found(), set[str]()
    for path in inputs:
        if _URL.match(text := path.as_posix()) and not state_of(path)[1]:
            shown = masked(text.replace(":/", "://", 1))
            found.faults.append(InputError(f"{shown} is not a file: use `liveau live` for a stream"))
        elif not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises where a folder above is closed to us
            found.footage.append(Footage(path))
        elif os.path.realpath(path) not in visited:
            before = len(found.footage) + len(found.faults)
            _search(path, rate, found, visited)
            if len(found.footage) + len(found.faults) == before and not _holds_any(path, found.footage):
                found.faults.append(InputError(f"{path} holds no videos or photos"))
    distinct: dict[str, Footage] = {}
    for footage in found.footage:
        distinct.setdefault(os.path.abspath(footage.path), footage)  # noqa: PTH100 - links keep their own names
    found.footage = list(distinct.values())
    if count := len(found.left_out):
        kinds = ", ".join(sorted({path.suffix.lower() or path.name for path in found.left_out})[:8])
        found.warnings.append(f"left out, as neither video nor photo: {counted(count, 'file')} ({kinds})")
    return found


def _holds_any(folder: Path, footage: list[Footage]) -> bool:
    return any(item.path.resolve().is_relative_to(folder.resolve()) for item in footage)


def _search(folder: Path, rate: float | None, found: Found, visited: set[str]) -> None:
    if (real := os.path.realpath(folder)) in visited:  # a link may lead in a circle
        return
    visited.add(real)
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".")]
    except OSError as error:
        found.faults.append(InputError(f"cannot read {folder}: {error.strerror}"))
        return
    is_folder = {}
    for entry in entries:
        try:
            is_folder[entry.name] = entry.is_dir()
        except OSError as error:  # a link that leads to itself, or to where we may not look
            found.faults.append(InputError(f"cannot read {folder / entry.name}: {error.strerror}"))
    paths = [folder / name for name in sorted(is_folder, key=_natural) if not _OVERLAY.search(name)]
    pictures = tuple(path.name for path in paths if is_photo(path) and not is_folder[path.name])
    if rate and pictures:
        found.footage.append(Footage(folder, pictures, rate))
    for path in paths:
        if is_folder[path.name]:
            _search(path, rate, found, visited)
        elif path.suffix.lower() in VIDEO_SUFFIXES or (is_photo(path) and not rate):
            found.footage.append(Footage(path))
        elif not is_photo(path) and path.suffix.lower() not in _RESULT_SUFFIXES:
            found.left_out.append(path)


class Recordings:
    """Finds the recordings that a table's `source` names: by a path from `home`, or by the end of a path."""

    def __init__(self, paths: Iterable[Path], home: Path) -> None:
        self._home = home
        self._below: dict[Place, list[Path]] = {}
        self._named: dict[str, set[Place]] = {}  # every folder and file on the way to a recording
        for path in paths:
            parts = _place(path)
            for depth in range(1, len(parts) + 1):
                self._below.setdefault(parts[:depth], []).append(path)
                self._named.setdefault(parts[depth - 1], set()).add(parts[:depth])
            self._named.setdefault(Path(parts[-1]).stem, set()).add(parts)

    def below(self, place: Place) -> list[Path]:
        return self._below[place]

    def place_of(self, row: Row, warn: Warn, person: str = "") -> Place | None:
        """The file or folder that a row names, if it is or holds one of the recordings."""
        source = row["source"].replace("\\", "/")
        for place in _place(self._home / source), _place(Path(source)):
            if place in self._below:
                return place
        if state_of(self._home / source)[1]:  # another recording of the study, which is not among the inputs
            return None
        ending = Path(unicodedata.normalize("NFC", source)).parts or ("",)
        fitting = [place for place in self._named.get(ending[-1], ()) if place[-len(ending) : -1] == ending[:-1]]
        fitting = [place for place in fitting if state_of(Path(*place))[1]] or fitting  # a study also has past ones
        if len(fitting) > 1:
            raise row.fault(f"{len(fitting)} inputs are called {source}: add its folder")
        if not fitting:
            warn(f"{row.place}: there is no recording {source}" + f" of {person}" * bool(person))
        return fitting[0] if fitting else None


def _place(path: Path) -> Place:
    return Path(unicodedata.normalize("NFC", os.path.abspath(path))).parts  # noqa: PTH100 - macOS decomposes accents


def _natural(name: str) -> tuple[list[str | int], str]:
    """A sort key under which 2 comes before 10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name
