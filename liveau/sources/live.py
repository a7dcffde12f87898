"""What a user means by SOURCE: a camera, a stream or a file."""

import logging
import math
import os
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from threading import Event

from liveau.errors import InputError
from liveau.records import Image
from liveau.sources.cameras import Camera, find_cameras, list_cameras, silent_camera
from liveau.sources.feed import Feed, Shot, Source, paced
from liveau.sources.files import check_file, read_frames
from liveau.sources.streams import NetworkStream
from liveau.text import masked

_log = logging.getLogger("liveau")

SourceName = int | str | PathLike[str] | None

# Seconds until a first frame. The only camera gets long enough for someone to answer the system's question.
_ONE_OF_SEVERAL, _ONLY_SOURCE = 4.0, 20.0
_WAKING = 1.5  # seconds for which a camera's first pictures may be blank
_PHOTO_STEP = 1 / 30


class Playback:
    """A file played in real time, as if it were a camera."""

    can_wait = True

    def __init__(self, path: Path, loop: bool) -> None:
        check_file(path)
        self.name, self._path, self._loop = str(path), path, loop

    def shots(self, stop: Event) -> Iterator[Shot]:
        return paced(self._pictures(), stop)

    def _pictures(self) -> Iterator[tuple[Image, float]]:
        """The file's pictures with their times. Time runs on from one round of a loop to the next."""
        start = 0.0
        while True:
            for frame in read_frames(self._path):
                yield frame.image, start + frame.time
            if not self._loop:
                return
            start += frame.time + (frame.time / frame.number if frame.time > 0 else _PHOTO_STEP)
            while not frame.number:  # a photo is decoded once
                yield frame.image, start
                start += _PHOTO_STEP


def find_sources(
    source: SourceName, *, size: tuple[int, int] | None = None, rate: float | None = None, loop: bool = False
) -> list[Source]:
    """The candidates, in the order to try them. Nothing is opened yet."""
    if size is not None and not (len(size) == 2 and min(size) > 0):
        raise ValueError(f"size must be a width and a height in pixels, not {size}")
    if rate is not None and not 0 < rate < math.inf:
        raise ValueError(f"rate must be a positive number of frames a second, not {rate}")
    if isinstance(source, str) and "://" in source:
        return [NetworkStream(source)]
    wanted: int | str | None
    if source is None or isinstance(source, int):
        wanted = source
    elif isinstance(source, str) and source.isdecimal():
        wanted = int(source)
    elif not (wanted := os.fspath(source)):
        raise InputError("the source's name is empty")
    elif os.path.exists(wanted):  # noqa: PTH110 (Path.exists raises where a folder may not be read)
        if not Path(wanted).is_char_device():
            return [Playback(Path(wanted), loop)]
        wanted = os.path.realpath(wanted) if Path(wanted).is_symlink() else wanted  # as in /dev/v4l/by-id
    if devices := find_cameras(wanted):
        return [Camera(device, size, rate) for device in devices]
    raise _not_found(wanted)


def _not_found(wanted: int | str | None) -> InputError:
    if wanted is None:
        return InputError("no camera found: plug one in, or name a video file or a stream URL")
    cameras = ", ".join(f"{device.index} ({device.name})" for device in list_cameras())
    if isinstance(wanted, int):
        return InputError(f"there is no camera {wanted}: " + (f"choose from {cameras}" if cameras else "plug one in"))
    return InputError(
        f"there is no file or camera named {masked(wanted)}" + (f"; cameras: {cameras}" if cameras else "")
    )


def open_feed(candidates: list[Source]) -> Feed:
    """The first candidate that delivers frames. If none does, the first one's failure is raised.

    A camera with a blank picture, such as a capture card without a signal, is taken only if no other works.
    """
    failures: list[InputError] = []
    blank: list[Source] = []
    for source in candidates:
        try:
            feed = _started(source, _ONLY_SOURCE if source is candidates[-1] and not blank else _ONE_OF_SEVERAL)
        except InputError as error:
            failures.append(error)
            continue
        if not (isinstance(source, Camera) and feed.stays_blank(_WAKING)):
            return feed
        feed.close()
        blank.append(source)
    if not blank:
        raise failures[0]
    _log.warning("%s shows a blank picture: check its shutter or signal, or see `liveau cameras`.", blank[0].name)
    return _started(blank[0], _ONLY_SOURCE)


def _started(source: Source, patience: float) -> Feed:
    """The source's feed, once it has a frame."""
    feed = Feed(source)
    try:
        if feed.wait(patience):
            return feed
        raise (
            silent_camera(source.name)
            if isinstance(source, Camera)
            else InputError(f"{source.name} delivers no frames")
        )
    except BaseException:
        feed.close(patience=0)
        raise
