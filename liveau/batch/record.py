"""The record beside a table: how it was made, and which files are liveau's to replace."""

import json
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from liveau.errors import OutputError
from liveau.files import sha256_of, state_of, writing, written_whole

RECORD_SUFFIX = ".liveau.json"
_FORMAT = "liveau-record-2"  # format 1 differs in its `inputs` alone

Ownership = Literal["missing", "written", "superseded", "edited", "foreign"]


class Stamp(NamedTuple):
    """A file as liveau wrote it. `key` stands for what it was made from.

    `replaces` is its forerunner's hash, in case the run ended before the swap.
    """

    sha256: str
    size: int
    modified: int
    key: str
    replaces: str


def suffixed(base: Path, suffix: str) -> Path:
    return base.with_name(base.name + suffix)


class Record:
    """The .liveau.json file that lists what liveau wrote.

    One that is missing or unreadable is empty. `foreign` says that another file has its name.
    """

    def __init__(self, base: Path) -> None:
        self.path = suffixed(base, RECORD_SUFFIX)
        self.tables: dict[str, dict[str, Any]] = {}  # by name: each one's `settings` and `inputs`
        self._stamps: dict[str, Stamp] = {}
        self._hashes: dict[tuple[Path, tuple[int, int]], str] = {}
        self.foreign = False
        try:
            stored = json.loads(self.path.read_bytes())
            stamps = {name: Stamp(**stamp) for name, stamp in stored["files"].items()}
            self.tables, self._stamps = dict(stored["tables"]), stamps
        except OSError:
            pass
        except (ValueError, KeyError, TypeError, AttributeError):
            self.foreign = True

    def ownership(self, path: Path) -> Ownership:
        """Whose the file at this path is.

        A file is `superseded` if it is liveau's, but a run failed to put the next one in its place.
        """
        with writing(path):
            if not path.exists():
                return "missing"
            if (stamp := self._stamps.get(self._name(path))) is None:
                return "foreign"
            found = self._hash(path)
        return "written" if found == stamp.sha256 else "superseded" if found == stamp.replaces else "edited"

    def key_of(self, path: Path) -> str | None:
        """What the file at this path was made from, if it is there and was liveau's."""
        return self._stamps[self._name(path)].key if self.ownership(path) in ("written", "edited") else None

    def keys_by_name(self) -> dict[str, str]:
        return {name: stamp.key for name, stamp in self._stamps.items()}

    def knows(self, path: Path) -> bool:
        return self._name(path) in self._stamps and path.exists()

    def check_replaceable(self, paths: Iterable[Path]) -> None:
        if self.foreign:
            raise OutputError(f"{self.path} exists and is not liveau's: move it, or pass --overwrite")
        for path in paths:
            if (ownership := self.ownership(path)) == "edited":
                raise OutputError(
                    f"{path} has changed since liveau wrote it: rename it to keep it, or pass --overwrite"
                )
            if ownership == "foreign":
                advice = "name another output, or pass --overwrite"
                raise OutputError(f"{path} exists, and is not from an earlier run: {advice}")

    def publish(self, files: Mapping[Path, tuple[Path, str]], *, overwrite: bool) -> None:
        """Give finished files, each with its key, their final names. The record goes first, so it always knows them."""
        if not overwrite:  # something may have taken a name while the batch ran
            self.check_replaceable(files)
        with writing(self.path):
            for path, (made, key) in files.items():
                before = self._hash(path) if self.ownership(path) in ("written", "superseded") else ""
                self._stamps[self._name(path)] = Stamp(sha256_of(made), *state_of(made), key, before)
        self._save()
        for path, (made, _) in files.items():
            with written_whole(path) as partial:
                shutil.move(made, partial)

    def remove(self, paths: Iterable[Path]) -> list[Path]:
        """Delete those of these files that are liveau's. Returns the ones that stay because they were edited."""
        ownerships = {path: self.ownership(path) for path in paths}
        for path in (path for path, ownership in ownerships.items() if ownership in ("written", "superseded")):
            with writing(path):
                path.unlink()
        return [path for path, ownership in ownerships.items() if ownership == "edited"]

    def delete(self) -> None:
        """Remove the record, and its folder if nothing else is in it."""
        with writing(self.path):
            self.path.unlink(missing_ok=True)
        with suppress(OSError):
            self.path.parent.rmdir()

    def _save(self) -> None:
        files = {name: stamp._asdict() for name, stamp in self._stamps.items()}
        with written_whole(self.path) as partial, partial.open("w", encoding="utf-8") as file:
            json.dump({"format": _FORMAT, "tables": self.tables, "files": files}, file, indent=1)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.path.parent).as_posix()

    def _hash(self, path: Path) -> str:
        """A file's hash. Reads the file only if its size or time has changed, as they do when a folder is copied."""
        stamp, state = self._stamps[self._name(path)], state_of(path)
        if state == (stamp.size, stamp.modified):
            return stamp.sha256
        if (path, state) not in self._hashes:
            self._hashes[path, state] = sha256_of(path) if path.is_file() else "no file"
        return self._hashes[path, state]
