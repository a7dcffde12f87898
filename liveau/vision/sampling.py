"""Small BGR pictures cut out of a large one of either kind."""

import math

import cv2
import numpy as np

from liveau.pictures import Picture, Planes
from liveau.records import Floats, Image

# Bilinear sampling aliases once it skips pixels, so a part this many times the target's size is halved first.
_LARGEST_STEP = 2.0
_BLACK = 0, 128, 128  # Y, U, V


def sample(picture: Picture, matrix: Floats, target: Image, border: int, *, smooth: bool = True) -> None:
    """Fill `target`. `matrix` is 3 x 3, from its pixels to the picture's. Without `smooth`, any size costs the same."""
    if not isinstance(picture, Planes):
        _warp(picture, matrix[:2], target, border, 0, smooth)
        return
    layers = list(np.empty((3, *target.shape[:2]), np.uint8))
    for plane, placement, layer, black in zip(picture.planes, picture.placements @ matrix, layers, _BLACK, strict=True):
        _warp(plane, placement, layer, border, black, smooth)
    cv2.transform(cv2.merge(layers), picture.colours, target)


def _warp(image: Image, matrix: Floats, target: Image, border: int, black: int, smooth: bool) -> None:
    height, width = target.shape[:2]
    (a, b, x), (c, d, y) = matrix.tolist()
    halvings = math.ceil(math.log2(math.sqrt(abs(a * d - b * c)) / _LARGEST_STEP)) if smooth else 0
    if halvings > 0:
        factor = 1 << halvings
        (left, right), (top, bottom) = _span(x, a * width, b * height, factor), _span(y, c * width, d * height, factor)
        part = image[top:bottom, left:right]
        if min(part.shape[:2]) >= factor:
            image, shift = _shrunk(part, factor), (factor - 1) / 2
            matrix = np.array([[a, b, x - left - shift], [c, d, y - top - shift]]) / factor
    cv2.warpAffine(image, matrix, (width, height), target, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, border, black)


def _span(corner: float, along: float, across: float, factor: int) -> tuple[int, int]:
    """The pixels under a parallelogram on one axis, with a margin."""
    middle, reach = corner + (along + across) / 2, (abs(along) + abs(across)) / 2 + 2 * factor
    return max(int(middle - reach), 0), max(int(middle + reach), 0)


def _shrunk(part: Image, factor: int) -> Image:
    """A smaller copy of the picture.

    A linear resize averages 2 x 2 pixels per sample: exact when halving, and within budget at any size.
    """
    height, width = part.shape[0] // factor, part.shape[1] // factor
    part = part[: height * factor, : width * factor]
    if factor > 2:
        part = np.asarray(cv2.resize(part, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR), np.uint8)
    return np.asarray(cv2.resize(part, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
