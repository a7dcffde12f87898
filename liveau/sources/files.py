"""Any file that a user names, as frames."""

import io
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import cv2  # before av, or a user's own OpenCV windows hang

# isort: split
import av
import numpy as np

from liveau.errors import InputError
from liveau.pictures import RawFrame
from liveau.records import Frame, Image
from liveau.sources.video import Piece, VideoFile

PHOTO_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
VIDEO_SUFFIXES = {".3gp", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts",
                  ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}  # fmt: skip
MOST_MEGAPIXELS, LONGEST_PHOTO_SIDE = 250, 32_000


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
    if is_photo(path):
        yield RawFrame(read_photo(path), 0, 0.0)
    else:
        check_file(path)
        with VideoFile(path) as video:
            yield from video.read(Piece())


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES


def read_photo(path: Path) -> Image:
    """OpenCV applies the EXIF orientation, and turns grey, 16-bit and transparent pictures into 8-bit colour."""
    check_file(path)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    _check_photo_size(path, content)
    try:
        image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"cannot read {path} as a photo: it is damaged, or is not a picture")
    return np.asarray(image, np.uint8)


def _check_photo_size(path: Path, content: bytes) -> None:
    """Before OpenCV allocates it. FFmpeg gives no size for a picture beyond `max_pixels`, and does not decode it."""
    limit = f"the limit for photos is {MOST_MEGAPIXELS} megapixels and {LONGEST_PHOTO_SIDE} a side"
    options = {"max_pixels": str(MOST_MEGAPIXELS * 10**6)}
    with (
        suppress(av.FFmpegError),
        av.open(io.BytesIO(content), "r", options=options, metadata_errors="replace") as container,
    ):
        for stream in container.streams.video[:1]:
            width, height = (stream.width, stream.height) if stream.codec_context else (1, 1)
            if width * height > MOST_MEGAPIXELS * 10**6 or max(width, height) > LONGEST_PHOTO_SIDE:
                raise InputError(f"{path} is {width} x {height} pixels: {limit}")
            if not width and stream.name in ("png", "mjpeg"):  # it cannot read every kind of the other formats
                raise InputError(f"cannot read {path} as a photo: it is damaged or too large; {limit}")
