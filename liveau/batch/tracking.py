"""The first pass over one piece of a recording: find and follow its faces, and spool their landmarks."""

import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from liveau.batch.job import Job
from liveau.batch.meter import metered
from liveau.engine.features import Neutral
from liveau.errors import InputError
from liveau.files import written_whole
from liveau.pictures import RawFrame
from liveau.pipeline.neutrals import Neutrals
from liveau.pipeline.recording import MARGIN, learning, until_fault
from liveau.pipeline.spool import Tracked, write_spool
from liveau.pipeline.textures import add_textures
from liveau.records import Floats32
from liveau.sources.footage import read_piece
from liveau.sources.video import Piece
from liveau.vision.tracker import Tracker
from liveau.vision.window import Window

_RUN_OUT = 0.5  # seconds spooled beyond --end, so that the last frames are smoothed as in the whole recording


class Moment(NamedTuple):
    time: float
    window: Window


class Stay(NamedTuple):
    """One track within one piece."""

    first: Moment
    last: Moment
    descriptor: Floats32


@dataclass
class TrackedPiece:
    """What stitching needs to know of a piece. Its track numbers are its own."""

    spool: Path
    frames: int = 0
    first_number: int = 0
    start: float = math.inf
    end: float = -math.inf
    size: tuple[int, int] = (0, 0)
    tail: int = 0  # where the spool's last frames begin, which the next piece is smoothed with
    stays: dict[int, Stay] = field(default_factory=dict)
    neutrals: dict[int, Neutral] = field(default_factory=dict)
    companies: set[tuple[int, ...]] = field(default_factory=set)  # tracks that were seen together
    entering: dict[int, Window] = field(default_factory=dict)  # in the last frame of the piece before
    leaving: dict[int, Window] = field(default_factory=dict)  # in its own last frame
    crowded_at: float | None = None
    fault: str = ""


def spool_of(job: Job, index: int) -> Path:
    return job.work / f"{index}.faces"


def track_piece(job: Job, index: int, piece: Piece) -> TrackedPiece:
    settings, found = job.settings(), TrackedPiece(spool_of(job, index))
    neutrals = Neutrals(settings.model.transform, None)
    faults: list[InputError] = []
    places = deque[int](maxlen=MARGIN)
    read = piece._replace(end=piece.end + _RUN_OUT) if piece.end == job.options.end else piece
    frames = metered(until_fault(read_piece(job.footage, read), faults), job.work)
    tracker = fresh_tracker(settings.max_faces, job.options.task)
    textured = settings.model.transform.reads_texture
    with written_whole(found.spool) as partial, partial.open("wb") as spool:
        for frame in learning(_follow(frames, tracker, found, piece.end, textured), neutrals, settings):
            places.append(spool.tell())
            write_spool(spool, [frame])
    found.tail = min(places, default=0)
    found.neutrals = {number: neutrals.learned(number) for number in found.stays}
    found.fault = str(faults[0]) if faults else ""
    return found


def fresh_tracker(max_faces: int, task: Path | None = None) -> Tracker:
    """This thread's tracker, ready for another recording."""
    tracker = _tracker(max_faces, task, threading.get_ident())
    tracker.reset()
    return tracker


@lru_cache(maxsize=64)
def _tracker(max_faces: int, task: Path | None, thread: int) -> Tracker:
    """Loading the networks takes longer than measuring a photo. A Dask worker may run several threads."""
    return Tracker(max_faces, thorough=True, task=task)


def _follow(
    frames: Iterable[RawFrame], tracker: Tracker, found: TrackedPiece, end: float, textured: bool
) -> Iterator[Tracked]:
    for picture, number, time in frames:
        faces = tracker.update(picture, time)
        windows = {track.number: track.last.fit.window for track in tracker.followed}
        if number < 0:
            found.entering = windows
            continue
        if textured:
            add_textures(faces, picture)
        if time >= end:
            yield Tracked(number, time, [face for face in faces if face.track in found.stays])
            continue
        if not found.frames:
            found.first_number, found.size = number, (picture.shape[1], picture.shape[0])
        if tracker.crowded and found.crowded_at is None:
            found.crowded_at = time
        found.frames, found.start, found.end = found.frames + 1, min(found.start, time), max(found.end, time)
        found.leaving = windows
        found.companies.add(tuple(face.track for face in faces))
        for track in tracker.followed:
            now, earlier = Moment(time, windows[track.number]), found.stays.get(track.number)
            found.stays[track.number] = Stay(earlier.first if earlier else now, now, track.descriptor)
        yield Tracked(number, time, faces)
