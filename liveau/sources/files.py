"""Any file that a user names, as frames."""

import stat
from collections.abc import Iterator
from pathlib import Path

from liveau.errors import InputError
from liveau.pictures import RawFrame
from liveau.records import Frame

PHOTO_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
VIDEO_SUFFIXES = {".3gp", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts",
                  ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}  # fmt: skip


def check_file(path: Path) -> None:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path} is not a file")
    if not status.st_size:
        raise InputError(f"{path} is empty")


def read_frames(path: Path) -> Iterator[Frame]:
    return (frame.converted() for frame in read_raw_frames(path))


def read_raw_frames(path: Path) -> Iterator[RawFrame]:
    """A photo is one frame. A damaged video gives its good frames, then raises InputError."""
    # FFmpeg loads only now: a program that brings its own pictures never waits for it.
    from liveau.sources.photos import read_photo
    from liveau.sources.video import Piece, VideoFile

    if is_photo(path):
        yield RawFrame(read_photo(path), 0, 0.0)
    else:
        check_file(path)
        with VideoFile(path) as video:
            yield from video.read(Piece())


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES
