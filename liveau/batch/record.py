"""The record beside a table: how it was made, and which files are liveau's to replace."""

import json
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from liveau.errors import OutputError
from liveau.files import sha256_of, state_of, writing, written_whole
from liveau.outputs.outcome import Outcome

RECORD_SUFFIX = ".liveau.json"
_FORMAT = "liveau-record-1"


@dataclass
class Entry:
    """One input of a table. `spans` say where its rows lie, by the suffix of each table that holds them."""

    key: str
    path: str
    neutral: str | None
    outcome: Outcome
    spans: dict[str, list[int]] = field(default_factory=dict)

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> "Entry":
        return cls(stored["key"], stored["path"], stored["neutral"], Outcome(**stored["outcome"]), stored["spans"])


class Stamp(NamedTuple):
    """A file as liveau wrote it. `replaces` is its forerunner's hash, in case the run ended before the swap."""

    sha256: str
    size: int
    modified: int
    key: str
    replaces: str


def suffixed(base: Path, suffix: str) -> Path:
    return base.with_name(base.name + suffix)


class Record:
    """One that is missing or unreadable is empty. `foreign` says that another file has its name."""

    def __init__(self, base: Path) -> None:
        self.path = suffixed(base, RECORD_SUFFIX)
        self.settings: dict[str, dict[str, Any]] = {}  # by the table's name
        self.entries: dict[str, list[Entry]] = {}
        self._stamps: dict[str, Stamp] = {}
        self._hashes: dict[Path, str] = {}
        self.foreign = False
        try:
            stored = json.loads(self.path.read_bytes())
            stamps = {name: Stamp(**stamp) for name, stamp in stored["files"].items()}
            entries = {name: list(map(Entry.parse, table["inputs"])) for name, table in stored["tables"].items()}
            self.settings = {name: table["settings"] for name, table in stored["tables"].items()}
            self._stamps, self.entries = stamps, entries
        except OSError:
            pass
        except (ValueError, KeyError, TypeError, AttributeError):
            self.foreign = True

    def is_current(self, path: Path, key: str = "") -> bool:
        """Whether the file is as this record last left it, and was made for `key`."""
        stamp = self._stamps.get(self._name(path))
        return stamp is not None and stamp.key == key and stamp.sha256 == self._hash(path)

    def files(self) -> dict[Path, str]:
        """Those that are still there, each with the key that it was made for."""
        keys = {self.path.parent / name: stamp.key for name, stamp in self._stamps.items()}
        return {path: key for path, key in keys.items() if state_of(path)[1]}

    def check_replaceable(self, paths: Iterable[Path]) -> None:
        if self.foreign:
            raise OutputError(f"{self.path} exists and is not liveau's: move it, or pass --overwrite")
        for path in paths:
            with writing(path):
                stamp = self._stamps.get(self._name(path))
                if path.exists() and not (stamp and self._hash(path) in (stamp.sha256, stamp.replaces)):
                    what = "has changed since liveau wrote it" if stamp else "exists, and is not from an earlier run"
                    raise OutputError(f"{path} {what}: name another output, or pass --overwrite")

    def publish(self, files: Mapping[Path, tuple[Path, str]], *, overwrite: bool) -> None:
        """Give finished files, each with its key, their final names. The record goes first, so it always knows them."""
        self._hashes.clear()
        if not overwrite:  # something may have taken a name while the batch ran
            self.check_replaceable(files)
        with writing(self.path):
            for path, (made, key) in files.items():
                before = self._hash(path) if self._name(path) in self._stamps else ""
                self._stamps[self._name(path)] = Stamp(sha256_of(made), *state_of(made), key, before)
        self._save()
        for path, (made, _) in files.items():
            with written_whole(path) as partial:
                shutil.move(made, partial)
        self._hashes.clear()

    def _save(self) -> None:
        tables = {
            name: {"settings": settings, "inputs": list(map(asdict, self.entries[name]))}
            for name, settings in self.settings.items()
        }
        files = {name: stamp._asdict() for name, stamp in self._stamps.items()}
        with written_whole(self.path) as partial:
            partial.write_text(json.dumps({"format": _FORMAT, "tables": tables, "files": files}, indent=1), "utf-8")

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path.parent).as_posix()

    def _hash(self, path: Path) -> str:
        """Reads the file only if its size or time has changed, as they do when a folder is copied."""
        stamp = self._stamps[self._name(path)]
        if state_of(path) == (stamp.size, stamp.modified):
            return stamp.sha256
        if path not in self._hashes:
            with writing(path):
                self._hashes[path] = sha256_of(path) if path.is_file() else "missing"
        return self._hashes[path]
