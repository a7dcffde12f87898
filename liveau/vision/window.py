"""The turned square of a picture that a network looks at."""

import math
from typing import NamedTuple

import numpy as np

from liveau.pictures import Picture
from liveau.records import Floats, Image
from liveau.vision.sampling import sample

SAME_FACE = 0.25  # the offset within which two windows are on one face
_GRID_BITS, _ANGLE_STEP = 11, 1 / 512


class Window(NamedTuple):
    """Centre and side in pixels; angle in radians, clockwise in the picture."""

    x: float
    y: float
    side: float
    angle: float

    def to_picture(self, size: int) -> Floats:
        """The 3 x 3 map from the pixels of a size x size crop to the picture's."""
        step = self.side / size
        cos, sin, half = step * math.cos(self.angle), step * math.sin(self.angle), size / 2
        left, top = self.x - half * (cos - sin), self.y - half * (sin + cos)
        return np.array([[cos, -sin, left], [sin, cos, top], [0.0, 0.0, 1.0]])

    def snapped(self) -> "Window":
        """On a fine grid. Tracking then forgets where it began: a part of a video gets the whole video's landmarks."""
        step = 2.0 ** (math.frexp(self.side)[1] - _GRID_BITS)
        x, y, side = round(self.x / step) * step, round(self.y / step) * step, round(self.side / step) * step
        return Window(x, y, side, round(self.angle / _ANGLE_STEP) * _ANGLE_STEP)

    def offset(self, other: "Window") -> float:
        """How far the other is from this one in place and size, as a share of the larger side."""
        return math.hypot(self.x - other.x, self.y - other.y, (self.side - other.side) / 2) / max(self.side, other.side)

    def cut(self, picture: Picture, crop: Image, *, on_black: bool = False) -> Floats:
        """Fill the square `crop` with this window's content, and return its `to_picture`.

        Beyond its edge, the picture continues or is black.
        """
        to_picture = self.to_picture(len(crop))
        sample(picture, to_picture, crop, on_black=on_black)
        return to_picture
