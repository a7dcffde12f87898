"""One recording, whether a video, a photo or a folder of frames, in pieces that can be read apart from each other."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liveau.errors import InputError
from liveau.pictures import Picture, RawFrame
from liveau.records import Floats
from liveau.sources.files import check_file, is_photo, read_photo, unread_pictures
from liveau.sources.video import Entry, Piece, VideoFile

PIECE_FRAMES = 1000  # fewer towards the end, so that workers finish together; a piece begins at a keyframe
LEAD_FRAMES = 15  # shared with the piece before, for the tracker to settle
_MOST_REORDERED = 32  # places between a frame's stored and shown order; more is a jump in the timestamps
_SEEK_EARLY = 1.0  # seconds
_SECONDS_AGAIN, _PHOTOS_AGAIN, _PIXELS_AGAIN = 2.0, 8, 130_000_000  # how much is read again at once
_LONGEST_DECODING = 120.0  # seconds of video


class Footage(NamedTuple):
    """One recording: a video, a photo or a folder of frames.

    `pictures` are the file names in the folder `path`, shown at `rate` a second.
    """

    path: Path
    pictures: tuple[str, ...] = ()
    rate: float = 0.0

    @property
    def is_photo(self) -> bool:
        return not self.pictures and is_photo(self.path)

    @property
    def is_video(self) -> bool:
        return not self.pictures and not is_photo(self.path)


class Survey(NamedTuple):
    pieces: list[Piece]
    frames: int  # expected in all pieces
    rate: float  # frames a second, nominal
    clock: float = 0.0  # the container's time of the first frame, to which the sound is tied
    offset: float = 0.0  # seconds for which a player runs before the first frame, as when the sound begins earlier
    warnings: tuple[str, ...] = ()  # about parts of the input that are not measured


def survey(footage: Footage, start: float = -math.inf, end: float = math.inf) -> Survey:
    """Cut the frames between two times into pieces. The cuts depend on the recording alone."""
    if footage.is_photo:
        return Survey([Piece()], 1, 0.0, warnings=unread_pictures(footage.path))
    if footage.pictures:
        times = (np.arange(len(footage.pictures)) / footage.rate).round(6)
        unread = (f"{name}: {text}" for name in footage.pictures for text in unread_pictures(footage.path / name))
        pieces, count = _cut(times, dict.fromkeys(range(len(times))), start, end)
        return Survey(pieces, count, footage.rate, warnings=tuple(islice(unread, 1)))
    check_file(footage.path)
    with VideoFile(footage.path, threads=1) as video:
        next(video.read(Piece()))
    origin, rate = video.origin, video.rate
    with VideoFile(footage.path, threads=1) as video:
        stamps, keyframes = video.stamps()
    stored = np.array(stamps, float)  # NaN where a frame has no stamp
    first = stored[0] if video.stamps_lag else origin or 0  # frames stored before the first that decodes have no number
    clock = float(np.nan_to_num(first)) * video.time_base
    about = rate, clock, round(max(clock - video.clock_start, 0.0), 6), video.warnings
    order = np.argsort(stored, kind="stable")
    if origin is None or np.isnan(stored).any() or np.abs(order - np.arange(len(order))).max() > _MOST_REORDERED:
        expected = int(min(end * rate, len(stamps)) - max(start * rate, 0))
        return Survey([Piece(start, end, start - LEAD_FRAMES / rate)], max(expected, 1), *about)
    shown = stored[order][stored[order] >= first]
    early = round(_SEEK_EARLY / video.time_base)
    entries: dict[int, Entry | None] = {
        int(np.searchsorted(shown, stamp)): Entry(max(stamp - early, int(stored[0])), stamp, origin, 0)
        for stamp in map(int, stored[keyframes])
    }
    times = ((shown - first) * video.time_base).round(6)
    pieces, count = _cut(times, entries, start, end)
    pieces = [piece._replace(origin=origin) for piece in pieces]
    return Survey(pieces, count, *about)


def _cut(times: Floats, entries: dict[int, Entry | None], start: float, end: float) -> tuple[list[Piece], int]:
    """Cut a video into pieces. `entries` are the frames at which reading can begin."""
    first, last = np.searchsorted(times, [start, end]).tolist()
    ways_in = {first: max((frame for frame in entries if frame + LEAD_FRAMES <= first), default=0)}
    for frame in sorted(entries):
        cut, begun, shortest = frame + LEAD_FRAMES, next(reversed(ways_in)), PIECE_FRAMES // 4
        length = min(max((last - begun) // 4, shortest), PIECE_FRAMES)
        # Frames with the same time stay in one piece.
        if begun + length <= cut <= last - shortest and times[cut - 1] < times[cut]:
            ways_in[cut] = frame
    bounds = [start, *(float(times[cut - 1] + times[cut]) / 2 for cut in list(ways_in)[1:]), end]
    pieces = []
    for (cut, frame), (low, high) in zip(ways_in.items(), pairwise(bounds), strict=True):
        entry = entries[frame] if frame else None
        lead = float(times[cut - LEAD_FRAMES]) if cut >= LEAD_FRAMES else -math.inf
        pieces.append(Piece(low, high, lead, entry and entry._replace(number=cut), high == end))
    return pieces, max(last - first, 1)


def read_piece(footage: Footage, piece: Piece) -> Iterator[RawFrame]:
    """The lead-in, whose numbers are negative, then the piece's good frames, then InputError if any were bad."""
    if footage.is_photo:
        yield RawFrame(read_photo(footage.path), 0, 0.0)
    elif footage.is_video:
        # One thread: the cores serve other pieces, and a damaged frame is then always patched in the same way.
        with VideoFile(footage.path, threads=1) as video:
            yield from video.read(piece)
    else:
        yield from _read_pictures(footage, piece)


def read_again(footage: Footage, piece: Piece, time: float) -> dict[float, Picture]:
    """The pictures that lead up to and include the one at `time`, by their times: as many as fit in a buffer.

    There are none late in a video whose stamps allow no seeking, since that would decode it all again each time.
    """
    start = time - (_SECONDS_AGAIN if footage.is_video else _PHOTOS_AGAIN / footage.rate)
    part, frames = Piece(start, time + 1e-7, start, is_last=False), deque[RawFrame]()
    with ExitStack() as stack, suppress(InputError):  # damage was reported the first time
        if not footage.is_video:
            source = _read_pictures(footage, part)
        elif piece.origin is None and time > _LONGEST_DECODING:
            return {}
        else:
            video = stack.enter_context(VideoFile(footage.path, threads=1))
            if piece.origin is not None and part.start > _SEEK_EARLY:
                stamp = piece.origin + round((part.start - _SEEK_EARLY) / video.time_base)
                part = part._replace(entry=Entry(stamp, None, piece.origin, 0))
            source = video.read(part)
        for frame in source:
            frames.append(frame)
            if len(frames) * math.prod(frame.picture.shape[:2]) > _PIXELS_AGAIN and len(frames) > 1:
                frames.popleft()
    return {frame.time: frame.picture for frame in frames}


def _read_pictures(footage: Footage, piece: Piece) -> Iterator[RawFrame]:
    faults = []
    for number in range(int(max(piece.lead, 0) * footage.rate), len(footage.pictures)):
        time = round(number / footage.rate, 6)
        if time >= piece.end:
            break
        try:
            yield RawFrame(
                read_photo(footage.path / footage.pictures[number]), number if time >= piece.start else -1, time
            )
        except InputError as error:
            faults += [error] if time >= piece.start else []
    if faults:
        raise faults[0]
