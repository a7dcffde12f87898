"""A picture is BGR bytes, or a video frame as its decoder left it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from liveau.errors import InputError
from liveau.records import Floats, Frame, Image

_MOST_MEGAPIXELS = 700  # so that a byte's place fits 32 bits


class Plane(NamedTuple):
    """Rows of bytes, which a decoder may have padded beyond `width`."""

    rows: Image
    width: int


class Planes(NamedTuple):
    """Luma and chroma. Turning all of a large frame into BGR costs more than measuring a face in it."""

    planes: list[Plane]
    placements: Floats  # for each plane, 2 x 3: from the upright picture's pixels to its own
    colours: Floats  # 3 x 4: from Y, U, V and 1 to B, G, R
    shape: tuple[int, int]  # upright: height, width
    whole: Callable[[], Image]


Picture = Image | Planes


def as_image(picture: Picture) -> Image:
    return picture.whole() if isinstance(picture, Planes) else picture


def as_bgr(array: object, name: str) -> Image:
    """A caller's BGR or grey picture as BGR. Raises InputError for anything else, calling it `name`."""
    if isinstance(array, np.ndarray) and array.dtype == np.uint8 and array.size and array.ndim > 1:
        if array.shape[0] * array.shape[1] > _MOST_MEGAPIXELS * 10**6:
            raise InputError(
                f"{name} is {array.shape[1]} x {array.shape[0]} pixels: the limit is {_MOST_MEGAPIXELS} megapixels"
            )
        if array.shape[2:] in ((), (1,), (3,)):
            return np.ascontiguousarray(array if array.shape[2:] == (3,) else np.dstack([array] * 3))
    given = f"{array.dtype} of shape {array.shape}" if isinstance(array, np.ndarray) else type(array).__name__
    raise InputError(f"{name} must be a uint8 array of shape (height, width, 3) in BGR order, or grey, not {given}")


def stretching(across: float, down: float) -> Floats:
    """3 x 3: from a picture's pixels to those of a resized copy. The pictures' edges meet, not their first centres."""
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


class RawFrame(NamedTuple):
    """A Frame whose picture need not be BGR yet."""

    picture: Picture
    number: int
    time: float

    def converted(self) -> Frame:
        return Frame(as_image(self.picture), self.number, self.time)
