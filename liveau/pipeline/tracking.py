"""The one loop that turns a recording's frames into a track, and a track's form on disk."""

import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import IO, TypeVar

import numpy as np

from liveau.choices import MOST_FACES
from liveau.engine.paper_features import MESH_66, read_texture
from liveau.errors import InputError
from liveau.pictures import Picture, RawFrame, as_image
from liveau.records import Frame, Observation, Track, join_tracks, rows_by_face, track_of_frame
from liveau.vision.tracker import Tracker

# A long track is handled in blocks of whole frames, so that memory stays flat.
SHORTEST_BLOCK, _BLOCK_FRAMES, _BLOCK_ROWS = 64, 512, 2048
_CLEAR_LEAD = 2.0  # how many times more of the screen a recording's subject takes than anyone else

Item = TypeVar("Item")


def track_frames(frames: Iterable[Frame | RawFrame], tracker: Tracker, *, textured: bool = False) -> Iterator[Track]:
    """Follow the faces through these frames, and yield their track in blocks of whole frames."""
    return in_blocks(
        frame_rows(number, time, tracker.update(picture, time), picture if textured else None)
        for picture, number, time in frames
    )


def track_whole(frames: Iterable[Frame | RawFrame], tracker: Tracker | None = None) -> Track:
    """The track of a recording that is short enough to keep in memory."""
    return join_tracks(list(track_frames(frames, tracker or fresh_tracker())))


def frame_rows(number: int, time: float, faces: Sequence[Observation], textures_from: Picture | None = None) -> Track:
    """One frame's rows. Given the picture, each face gets its texture first."""
    if textures_from is not None and faces:
        image = as_image(textures_from)
        for face in faces:
            face.texture = read_texture(image, face.points[MESH_66, :2])
    return track_of_frame(number, time, faces, textured=textures_from is not None)


def in_blocks(frames: Iterable[Track]) -> Iterator[Track]:
    """Join single frames' rows. Every block but the last has SHORTEST_BLOCK frames or more."""
    block, rows = [], 0
    for frame in frames:
        block.append(frame)
        rows += len(frame)
        if len(block) == _BLOCK_FRAMES or (rows >= _BLOCK_ROWS and len(block) >= SHORTEST_BLOCK):
            yield join_tracks(block)
            block, rows = [], 0
    if block:
        yield join_tracks(block)


def fresh_tracker(max_faces: int = MOST_FACES, task: Path | None = None) -> Tracker:
    """This thread's tracker for files, ready for another recording."""
    tracker = _tracker(max_faces, task, threading.get_ident())
    tracker.reset()
    return tracker


@lru_cache(maxsize=64)
def _tracker(max_faces: int, task: Path | None, thread: int) -> Tracker:
    """Kept, since loading the networks takes longer than measuring a photo. A Dask worker may run several threads."""
    return Tracker(max_faces, thorough=True, task=task)


def until_fault(items: Iterable[Item], faults: list[InputError]) -> Iterator[Item]:
    """The items, up to an InputError, which is added to `faults`."""
    try:
        yield from items
    except InputError as error:
        faults.append(error)


def write_track(file: IO[bytes], block: Track) -> None:
    """Append a block. A stored track is its blocks one after another, each in NumPy's .npy format."""
    np.save(file, block, allow_pickle=False)


def read_track(path: Path, place: int = 0) -> Iterator[Track]:
    """The stored blocks, from the one that begins `place` bytes into the file."""
    with path.open("rb") as file:
        file.seek(place)
        while file.peek(1):
            yield np.lib.format.read_array(file, allow_pickle=False)


class Prominence:
    """Tells whom a recording is of, by each person's area on screen, summed over frames."""

    def __init__(self) -> None:
        self._areas: dict[int, float] = {}

    def add(self, track: Track) -> None:
        areas = track["box"][:, 2:].prod(1)
        for number, places in rows_by_face(track).items():
            self._areas[number] = self._areas.get(number, 0.0) + float(areas[places].sum())

    def ranked(self) -> list[int]:
        """The people's numbers, the most prominent first."""
        return sorted(self._areas, key=self._areas.__getitem__, reverse=True)

    def stands_out(self, numbers: Collection[int]) -> bool:
        """Whether the person with these numbers is clearly ahead of anyone else."""
        rival = max((area for number, area in self._areas.items() if number not in numbers), default=0.0)
        return sum(self._areas[number] for number in numbers) >= _CLEAR_LEAD * rival
