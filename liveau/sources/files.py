"""Photos, and any file that a user names as frames."""

import io
import logging
import stat
import threading
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

import cv2
import numpy as np

from liveau.errors import InputError
from liveau.pictures import RawFrame
from liveau.records import Frame, Image
from liveau.text import masked

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

PHOTO_SUFFIXES = {".avif", ".bmp", ".heic", ".heif", ".hif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
VIDEO_SUFFIXES = {".3gp", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts",
                  ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}  # fmt: skip
MOST_MEGAPIXELS, LONGEST_PHOTO_SIDE = 250, 32_000

_PHOTO_FORMATS = "JPEG", "PNG", "BMP", "TIFF", "GIF", "WEBP", "AVIF", "HEIF"
_PHOTO_DAMAGE = OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, cv2.error
_pillow_limit = threading.Lock()


def check_file(path: Path) -> None:
    """Raise InputError unless this is a file with something in it."""
    name = masked(str(path))  # it may be a URL with a password
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{name} is not a file")
    if not status.st_size:
        raise InputError(f"{name} is empty")


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES


def read_frames(path: Path) -> Iterator[Frame]:
    return (frame.converted() for frame in read_raw_frames(path))


def read_raw_frames(path: Path) -> Iterator[RawFrame]:
    """A photo is one frame. A damaged video gives its good frames, then raises InputError.

    If a part of the file is left unread, that is logged.
    """
    if is_photo(path):
        _log_unread(path, unread_pictures(path))
        yield RawFrame(read_photo(path), 0, 0.0)
        return
    from liveau.sources.video import Piece, VideoFile  # a program that brings its own pictures never waits for FFmpeg

    check_file(path)
    with VideoFile(path) as video:
        _log_unread(path, video.warnings)
        yield from video.read(Piece())


def _log_unread(path: Path, unread: tuple[str, ...]) -> None:
    for warning in unread:
        logging.getLogger("liveau").warning("%s: %s", path, warning)


def read_photo(path: Path) -> Image:
    """A photo's main picture, upright and in 8-bit colour, whether it is grey, 16-bit or transparent."""
    from PIL import ImageOps

    check_file(path)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    image = None
    with suppress(*_PHOTO_DAMAGE), _open_photo(io.BytesIO(content)) as photo:
        width, height = photo.size
        if width * height > MOST_MEGAPIXELS * 10**6 or max(width, height) > LONGEST_PHOTO_SIDE:
            limit = f"the limit for photos is {MOST_MEGAPIXELS} megapixels and {LONGEST_PHOTO_SIDE} a side"
            raise InputError(f"{path} is {width} x {height} pixels: {limit}")
        if photo.format in ("HEIF", "AVIF"):
            image = cv2.cvtColor(np.asarray(ImageOps.exif_transpose(photo).convert("RGB")), cv2.COLOR_RGB2BGR)
        else:  # OpenCV is quicker, and applies the EXIF orientation too
            image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
    if image is None:
        raise InputError(f"cannot read {path} as a photo: it is damaged, or is not a picture")
    return np.asarray(image, np.uint8)


def unread_pictures(path: Path) -> tuple[str, ...]:
    """A warning if a photo is animated or has several pages. A file that cannot be read is left to `read_photo`."""
    with suppress(InputError, *_PHOTO_DAMAGE):
        check_file(path)
        with path.open("rb") as file, _open_photo(file) as photo:
            # The further pictures in a camera's JPEG are previews, depth maps and gain maps.
            if photo.format != "MPO" and (count := getattr(photo, "n_frames", 1)) > 1:
                return (f"only one of its {count} pictures is measured: save them as a video or as separate photos",)
    return ()


def _open_photo(file: IO[bytes]) -> "ImageFile":
    """Read a photo's header, without Pillow's limit on pixels, which is lower than ours."""
    import PIL.Image
    import pillow_heif

    pillow_heif.register_heif_opener()
    with _pillow_limit, warnings.catch_warnings(action="ignore"):  # about damage, which is reported as an error
        limit, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, None
        try:
            return PIL.Image.open(file, formats=_PHOTO_FORMATS)
        finally:
            PIL.Image.MAX_IMAGE_PIXELS = limit
