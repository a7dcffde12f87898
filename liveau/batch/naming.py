"""Output names that mirror the inputs' folders. No two inputs share one, in one run or in several."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from liveau.batch.job import Job
from liveau.batch.record import Record

SUMMARY = "summary"
# A name with one of these endings could meet another input's side files.
_RESERVED_ENDINGS = (".events", ".summary")
_LONGEST_STEM = 200  # bytes, which leaves room for suffixes where a name may have 255


def mirrored(jobs: Sequence[Job], inputs: Sequence[Path], folder: Path) -> list[Path]:
    """Each job's base name: its path from the deepest folder that holds all inputs, under `folder`."""
    recordings = {_parts(job.footage.path) for job in jobs}  # a folder of frames is one, and is named like a file
    tops = [parts[:-1] if parts in recordings else parts for parts in map(_parts, inputs)]
    depth = len(os.path.commonprefix(tops))  # noqa: RUF071 - these are sequences of whole names
    taken, bases = {_folded(folder / SUMMARY)}, []
    for job in jobs:
        *folders, name = _parts(job.footage.path)[depth:]
        home = folder.joinpath(*(part.strip(":\\/") for part in folders))  # a drive or a root becomes a plain name
        names = _candidates(name, name if job.footage.pictures else Path(name).stem)
        base = next(base for base in map(home.joinpath, names) if _folded(base) not in taken and _is_free(base, job))
        taken.add(_folded(base))
        bases.append(base)
    return bases


def _parts(path: Path) -> tuple[str, ...]:
    return Path(os.path.abspath(path)).parts  # noqa: PTH100 - a link keeps its own name


def _candidates(name: str, stem: str) -> Iterator[str]:
    name, stem = (os.fsencode(text)[:_LONGEST_STEM].decode(errors="ignore") or "input" for text in (name, stem))
    yield from (text for text in (stem, name) if not text.lower().endswith(_RESERVED_ENDINGS))
    yield from (f"{stem}-{number}" for number in count(2))


def _folded(base: Path) -> str:
    """macOS and Windows ignore case."""
    return unicodedata.normalize("NFC", str(base)).casefold()


def _is_free(base: Path, job: Job) -> bool:
    """Unless an earlier run gave it to another input. One whose study has moved since is still the same input."""
    here = os.path.realpath(job.footage.path)
    return all(
        entry.path == here or (entry.outcome.source == job.source and not os.path.exists(entry.path))  # noqa: PTH110
        for entries in Record(base).entries.values()
        for entry in entries
    )
