"""Any file that a user names, as frames."""

import stat
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from liveau.errors import InputError
from liveau.records import Frame
from liveau.sources.video import VideoFile

PHOTO_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}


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
    """A photo is one frame. A damaged video gives its good frames, then raises InputError."""
    check_file(path)
    if path.suffix.lower() in PHOTO_SUFFIXES:
        yield _read_photo(path)
    else:
        with VideoFile(path) as video:
            yield from video


def _read_photo(path: Path) -> Frame:
    """OpenCV applies the EXIF orientation, and turns grey, 16-bit and transparent pictures into 8-bit colour."""
    try:
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if image is None:
        raise InputError(f"cannot read {path} as a photo: it is damaged, or is not a picture")
    return Frame(np.asarray(image, np.uint8), 0, 0.0)
