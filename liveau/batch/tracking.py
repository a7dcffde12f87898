"""The first pass over one piece of a recording: find and follow its faces, and store their track."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liveau.batch.job import Job
from liveau.batch.workers import metered
from liveau.engine.features import Neutral
from liveau.errors import InputError
from liveau.files import written_whole
from liveau.pictures import RawFrame
from liveau.pipeline.estimation import Neutrals, seen_together
from liveau.pipeline.tracking import fresh_tracker, track_frames, until_fault, write_track
from liveau.records import (
    NO_FACE,
    Floats32,
    Track,
    copy_column,
    frame_starts,
    rows_by_face,
    summed_descriptors,
)
from liveau.sources.footage import read_again, read_piece
from liveau.sources.video import Piece
from liveau.vision.identity import BESIDE
from liveau.vision.mesh import window_around
from liveau.vision.window import Window

_RUN_OUT = 0.5  # seconds tracked beyond --end, so that the last frames are smoothed as in the whole recording


class Moment(NamedTuple):
    """When and where a face was seen."""

    time: float
    window: Window
    beside: bool  # another face was near enough to hide it


class Presence(NamedTuple):
    """One person within one piece."""

    first: Moment
    last: Moment
    descriptors: Floats32  # their sum over frames


@dataclass
class TrackedPiece:
    """What stitching needs to know of a piece. Its face numbers are its own. `spool` is its stored track."""

    spool: Path
    frames: int = 0
    first_number: int = 0
    last_number: int = 0
    start: float = math.inf
    end: float = -math.inf
    size: tuple[int, int] = (0, 0)
    tail: int = 0  # where the spool's last blocks begin, which the next piece is smoothed with
    people: dict[int, Presence] = field(default_factory=dict)
    neutrals: dict[int, Neutral] = field(default_factory=dict)
    together: set[tuple[int, ...]] = field(default_factory=set)  # people who shared a frame
    entering: dict[int, Window] = field(default_factory=dict)  # in the last frame of the piece before
    leaving: dict[int, Window] = field(default_factory=dict)  # in its own last frame
    crowded_at: float | None = None
    fault: str = ""

    def add(self, block: Track) -> None:
        """Count in the next of its own frames."""
        times, starts = block["time"], frame_starts(block)
        self.first_number = self.first_number if self.frames else int(block["frame"][0])
        self.frames, self.last_number = self.frames + len(starts), int(block["frame"][-1])
        self.start, self.end = min(self.start, float(times.min())), max(self.end, float(times.max()))
        self.leaving = _windows(block[starts[-1] :])
        self.together |= seen_together(block)
        for number, places in rows_by_face(block).items():
            first, last = (_moment(block, at) for at in places[[0, -1]])
            descriptors = summed_descriptors(block.take(places))
            if earlier := self.people.get(number):
                first, descriptors = earlier.first, descriptors + earlier.descriptors
            self.people[number] = Presence(first, last, descriptors)


def spool_of(job: Job, index: int) -> Path:
    return job.work / f"{index}.faces"


def track_piece(job: Job, index: int, piece: Piece) -> TrackedPiece:
    settings, found = job.settings(), TrackedPiece(spool_of(job, index))
    neutrals, tracker = Neutrals(settings.model.transform), fresh_tracker(settings.max_faces, job.options.task)
    faults: list[InputError] = []
    places = deque[int](maxlen=2)

    def watched(frames: Iterable[RawFrame]) -> Iterator[RawFrame]:
        for frame in frames:
            if frame.number >= 0 and not any(found.size):
                found.size = frame.picture.shape[1], frame.picture.shape[0]
            yield frame

    read = piece._replace(end=piece.end + _RUN_OUT) if piece.end == job.options.end else piece
    frames = watched(metered(until_fault(read_piece(job.footage, read), faults), job.work))
    textured, rewind = settings.model.transform.reads_texture, partial(read_again, job.footage, piece)
    with written_whole(found.spool) as unfinished, unfinished.open("wb") as spool:
        for tracked in track_frames(frames, tracker, textured=textured, rewind=rewind):
            lead_in, block = np.split(tracked, [np.count_nonzero(tracked["frame"] < 0)])
            if len(lead_in):
                found.entering = _windows(lead_in[lead_in["time"] == lead_in["time"][-1]])
            if own := np.count_nonzero(block["time"] < piece.end):
                found.add(block[:own])
            # Someone who first appears beyond the end gets no number.
            block["track"][~np.isin(block["track"], list(found.people))] = NO_FACE
            if len(block):
                neutrals.learn(block)
                places.append(spool.tell())
                write_track(spool, block)
    if tracker.crowded_at is not None and tracker.crowded_at < piece.end:
        found.crowded_at = max(tracker.crowded_at, found.start)
    found.tail = min(places, default=0)
    found.neutrals = {number: neutrals.learned(number) for number in found.people}
    for number, neutral in found.neutrals.items():
        neutral.descriptors = found.people[number].descriptors
    found.fault = str(faults[0]) if faults else ""
    return found


def _moment(block: Track, place: int) -> Moment:
    windows = _windows(block[block["frame"] == block["frame"][place]])
    own = windows.pop(int(block["track"][place]))
    return Moment(float(block["time"][place]), own, any(own.offset(other) < BESIDE for other in windows.values()))


def _windows(rows: Track) -> dict[int, Window]:
    """The windows around one frame's faces, by number."""
    faces = zip(rows["track"].tolist(), copy_column(rows, "points"), strict=True)
    return {number: window_around(points) for number, points in faces if number != NO_FACE}
