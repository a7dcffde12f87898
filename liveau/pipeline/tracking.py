"""The one loop that turns a recording's frames into a track, and a track's form on disk."""

import io
import math
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, TypeVar, cast

import numpy as np

from liveau.choices import MOST_FACES
from liveau.engine.paper_features import MESH_66, read_texture
from liveau.errors import InputError
from liveau.pictures import Picture, RawFrame, as_image
from liveau.records import Frame, Observation, Track, join_tracks, rows_by_face, track_of_frames
from liveau.vision.tracker import Tracker

# A long track is handled in blocks of whole frames, so that memory stays flat.
SHORTEST_BLOCK, _BLOCK_FRAMES, _BLOCK_ROWS = 64, 512, 2048
_BURST_FRAMES, _BURST_PIXELS = 48, 16_000_000
_CLEAR_LEAD = 2.0  # how many times more of the screen a recording's subject takes than anyone else

Item = TypeVar("Item")
AnyFrame = TypeVar("AnyFrame", bound=Frame | RawFrame)
Rewind = Callable[[float], dict[float, Picture]]  # reads some pictures again, by their times, up to the given one


@dataclass(slots=True)
class _Tracked:
    """One frame's faces. The `arrivals` among them are in the frame before too, where they were not yet found."""

    number: int
    time: float
    faces: list[Observation]
    cut: bool
    arrivals: list[Observation]


def track_frames(
    frames: Iterable[Frame | RawFrame], tracker: Tracker, *, textured: bool = False, rewind: Rewind | None = None
) -> Iterator[Track]:
    """Follow the faces through these frames, and yield their track in blocks of whole frames.

    With `rewind`, a face that is found late is also followed backwards, to its first frame.
    """
    recent, rows, before = list[_Tracked](), 0, None
    for frame, coming in pairwise(chain(in_bursts(frames), [None])):
        picture, number, time = cast(RawFrame, frame)
        faces = tracker.update(picture, time, last=coming is None)
        if textured:
            add_textures(faces, picture)
        for earlier in recent if tracker.corrected else ():
            for face in earlier.faces:
                face.track = tracker.corrected.get(face.track, face.track)
            earlier.faces.sort(key=lambda face: face.track)
        arrivals: list[Observation] = []
        if rewind and before is not None and not tracker.scene.cut:
            arrivals = [f for f in faces if not f.continuous and tracker.follow_back(before, f, recent[-1].faces)]
        recent.append(_Tracked(number, time, faces, tracker.scene.cut, arrivals))
        before, rows = picture, rows + len(faces)
        is_full = len(recent) >= 2 * _BLOCK_FRAMES or (rows >= 2 * _BLOCK_ROWS and len(recent) >= 4 * SHORTEST_BLOCK)
        if is_full or coming is None:
            if rewind:
                _follow_arrivals_back(recent, tracker, rewind, textured)
            ready = len(recent) if coming is None else len(recent) // 2  # the rest may yet gain faces
            yield track_of_frames([(done.number, done.time, done.faces) for done in recent[:ready]], textured=textured)
            del recent[:ready]
            rows = sum(len(kept.faces) for kept in recent)


def in_bursts(frames: Iterable[AnyFrame]) -> Iterator[AnyFrame]:
    """The same frames, read some at a time. Frame by frame, a decoder and its user evict each other from the cache."""
    burst, pixels = deque[AnyFrame](), 0
    for frame in frames:
        burst.append(frame)
        pixels += math.prod(frame[0].shape[:2])
        if len(burst) == _BURST_FRAMES or pixels >= _BURST_PIXELS:
            pixels = 0
            while burst:
                yield burst.popleft()
    yield from burst


def _follow_arrivals_back(recent: list[_Tracked], tracker: Tracker, rewind: Rewind, textured: bool) -> None:
    """Add to these frames the faces that were found later, in one sweep from the last frame to the first."""
    followed, pictures = list[Observation](), dict[float, Picture]()
    for later, earlier in pairwise(reversed(recent)):
        followed, later.arrivals = [] if later.cut else followed + later.arrivals, []
        if followed and earlier.time not in pictures:
            pictures.clear()
            pictures = rewind(earlier.time)
        if (picture := pictures.get(earlier.time)) is None:
            followed = []
            continue
        found = []
        for face in followed:
            if same := tracker.follow_back(picture, face, earlier.faces):
                face.continuous = True
                found.append(same)
                earlier.faces = sorted([*earlier.faces, same], key=lambda face: face.track)
        if textured:
            add_textures(found, picture)
        followed = found


def track_whole(frames: Iterable[Frame | RawFrame], tracker: Tracker | None = None) -> Track:
    """The track of a recording that is short enough to keep in memory."""
    return join_tracks(list(track_frames(frames, tracker or fresh_tracker())))


def add_textures(faces: Sequence[Observation], picture: Picture) -> None:
    """Read each face's local binary patterns, for a model with the papers' features."""
    if faces:
        image = as_image(picture)
        for face in faces:
            face.texture = read_texture(image, face.points[MESH_66, :2])


def fresh_tracker(max_faces: int = MOST_FACES, task: Path | None = None) -> Tracker:
    """This thread's tracker for files, ready for another recording."""
    tracker = _tracker(max_faces, task, threading.get_ident())
    tracker.reset()
    return tracker


@lru_cache(maxsize=64)
def _tracker(max_faces: int, task: Path | None, thread: int) -> Tracker:
    """A tracker for this thread.

    It is cached, since loading the networks takes longer than measuring a photo. A Dask worker may run several threads.
    """
    return Tracker(max_faces, thorough=True, task=task)


def until_fault(items: Iterable[Item], faults: list[InputError]) -> Iterator[Item]:
    """The items, up to an InputError, which is added to `faults`."""
    try:
        yield from items
    except InputError as error:
        faults.append(error)


def write_track(file: IO[bytes], block: Track) -> None:
    """Append a block. A stored track is its blocks one after another, each in NumPy's .npy format."""
    content = io.BytesIO()  # saved straight to a file, NumPy would not say that the disk is full
    np.save(content, block, allow_pickle=False)
    file.write(content.getbuffer())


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
