"""The turned square of a picture that a network looks at."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from liveau.compiled import kernel
from liveau.records import Floats, Image, Singles

# Bilinear sampling aliases once it skips pixels, so a window this many times the crop's size is halved first.
_LARGEST_STEP = 2.0
_GRID_BITS, _ANGLE_STEP = 11, 1 / 512


class Window(NamedTuple):
    """Centre and side in pixels; angle in radians, clockwise in the picture."""

    x: float
    y: float
    side: float
    angle: float

    def to_picture(self, size: int) -> Floats:
        """The 2 x 3 map from the pixels of a size x size crop to the picture's."""
        step = self.side / size
        cos, sin, half = step * math.cos(self.angle), step * math.sin(self.angle), size / 2
        return np.array([[cos, -sin, self.x - half * (cos - sin)], [sin, cos, self.y - half * (sin + cos)]])

    def snapped(self) -> "Window":
        """On a fine grid. Tracking then forgets where it began: a part of a video gets the whole video's landmarks."""
        step = 2.0 ** (math.frexp(self.side)[1] - _GRID_BITS)
        x, y, side = (round(length / step) * step for length in self[:3])
        return Window(x, y, side, round(self.angle / _ANGLE_STEP) * _ANGLE_STEP)

    def offset(self, other: "Window") -> float:
        """How far the other is from this one in place and size, as a share of the larger side."""
        return math.hypot(self.x - other.x, self.y - other.y, (self.side - other.side) / 2) / max(self.side, other.side)

    def cut(self, image: Image, crop: Image, border: int) -> None:
        """Fill the square `crop` with this window's content."""
        size = len(crop)
        matrix = self.to_picture(size)
        halvings = math.ceil(math.log2(self.side / size / _LARGEST_STEP))
        if halvings > 0:
            image = self._shrunk(image, matrix, halvings)
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cv2.warpAffine(image, matrix, (size, size), crop, flags, border)

    def _shrunk(self, image: Image, matrix: Floats, halvings: int) -> Image:
        """The part of the picture under the window, averaged down. `matrix` is changed to point into it."""
        factor = 1 << halvings
        reach = self.side / 2 * (abs(math.cos(self.angle)) + abs(math.sin(self.angle))) + 2 * factor
        left, top = max(int(self.x - reach), 0), max(int(self.y - reach), 0)
        part = image[top : max(int(self.y + reach), 0), left : max(int(self.x + reach), 0)]
        height, width = part.shape[0] // factor, part.shape[1] // factor
        if not height or not width:
            return image
        matrix[:, 2] -= left + (factor - 1) / 2, top + (factor - 1) / 2
        matrix /= factor
        # A linear resize averages 2 x 2 pixels per sample: exact when halving, and within budget at any size.
        part = part[: height * factor, : width * factor]
        if halvings > 1:
            part = np.asarray(cv2.resize(part, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR), np.uint8)
        return np.asarray(cv2.resize(part, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


@kernel
def to_planes(crop: Image, planes: Singles, low: float) -> None:
    """BGR bytes to RGB planes that span [low, 1]."""
    pixels, flat = crop.reshape(-1), planes.reshape(3, -1)
    red, green, blue = flat[0], flat[1], flat[2]
    scale, shift = np.float32((1 - low) / 255), np.float32(low)
    for i in range(len(red)):
        blue[i] = np.float32(pixels[3 * i]) * scale + shift
        green[i] = np.float32(pixels[3 * i + 1]) * scale + shift
        red[i] = np.float32(pixels[3 * i + 2]) * scale + shift
