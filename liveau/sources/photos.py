"""Still pictures."""

import io
from contextlib import suppress
from pathlib import Path

import cv2  # before av, or a user's own OpenCV windows hang

# isort: split
import av
import numpy as np

from liveau.errors import InputError
from liveau.records import Image
from liveau.sources.files import check_file

MOST_MEGAPIXELS, LONGEST_PHOTO_SIDE = 250, 32_000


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
