"""What a user means by SOURCE: a camera, a stream or a file."""

import math
import os
from os import PathLike
from pathlib import Path

from liveau.errors import InputError
from liveau.sources.cameras import Camera, find_cameras, list_cameras, silent_camera
from liveau.sources.capture import Source
from liveau.sources.feed import Feed
from liveau.sources.playback import Playback
from liveau.sources.streams import NetworkStream
from liveau.text import masked

SourceName = int | str | PathLike[str] | None

# Seconds until a first frame. The only camera gets long enough for someone to answer the system's question.
_ONE_OF_SEVERAL, _ONLY_SOURCE = 4.0, 20.0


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
    """The first candidate that delivers a frame. If none does, the first one's failure is raised."""
    failures = []
    for source in candidates:
        feed = Feed(source)
        try:
            if feed.wait(_ONE_OF_SEVERAL if source is not candidates[-1] else _ONLY_SOURCE):
                return feed
            silence = InputError(f"{source.name} delivers no frames")
            failures.append(silent_camera(source.name) if isinstance(source, Camera) else silence)
        except InputError as error:
            failures.append(error)
        except BaseException:
            feed.close()
            raise
        feed.close(patience=0)
    raise failures[0]
