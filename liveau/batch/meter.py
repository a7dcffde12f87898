"""Progress within a recording. Workers mark it in a file, which serves a cluster as well as one machine."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from liveau.files import state_of
from liveau.pictures import RawFrame

_FILE = "progress"
_FRAMES_PER_MARK = 30


def metered(frames: Iterable[RawFrame], work: Path) -> Iterator[RawFrame]:
    for count, frame in enumerate(frames, 1):
        if not count % _FRAMES_PER_MARK:
            with suppress(OSError), (work / _FILE).open("ab") as file:
                file.write(b".")
        yield frame


def frames_done(work: Path) -> int:
    return state_of(work / _FILE)[0] * _FRAMES_PER_MARK
