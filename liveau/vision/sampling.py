"""Small BGR pictures cut out of a large one of either kind."""

import math

import cv2
import numpy as np

from liveau.compiled import kernel
from liveau.compiled.lanes import load_bytes, store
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
        left, right, top, bottom = _bounds(matrix, width, height, 2 * factor)
        part = image[top:bottom, left:right]
        if min(part.shape[:2]) >= factor:
            image, shift = _shrunk(part, factor), (factor - 1) / 2
            matrix = np.array([[a, b, x - left - shift], [c, d, y - top - shift]]) / factor
    plain_bgr = image.ndim == 3 and image.flags.c_contiguous and min(image.shape) >= 3 and image.size < 2**31
    if plain_bgr and target.flags.c_contiguous and border == cv2.BORDER_REPLICATE:
        values = image.reshape(-1)
        values.flags.writeable = False  # or read-only frames would need the kernel compiled again
        if smooth:
            left, right, top, bottom = _bounds(matrix, width, height, 0)
            _fetch(values, 3 * image.shape[1], top, min(bottom, len(image)), 3 * left, 3 * min(right, image.shape[1]))
        _warp_bgr(values, image.shape[1], image.shape[0], np.ascontiguousarray(matrix), target)
    else:
        cv2.warpAffine(image, matrix, (width, height), target, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, border, black)


@kernel
def _fetch(values: Image, pitch: int, top: int, bottom: int, left: int, right: int) -> int:
    """Bring part of a new frame into the cache. Read in order, it arrives in a third of the time."""
    total = 0
    for row in range(top, bottom):
        for place in range(row * pitch + left, row * pitch + right, 64):
            total += values[place]
    return total


@kernel
def _warp_bgr(values: Image, width: int, height: int, matrix: Floats, target: Image) -> None:
    """cv2.warpAffine for the crops that every frame needs. OpenCV waits for a second core, which may be busy."""
    count, pitch, single = target.shape[1], 3 * width, np.float32
    corners, across, down = np.empty(count, np.int32), np.empty(count, np.float32), np.empty(count, np.float32)
    blended, last_corner = np.empty(3 * count + 1, np.float32), np.int32(len(values) - pitch - 9)
    step_x, step_y, right, bottom = single(matrix[0, 0]), single(matrix[1, 0]), single(width - 1), single(height - 1)
    for row in range(len(target)):
        first_x, first_y = single(matrix[0, 1] * row + matrix[0, 2]), single(matrix[1, 1] * row + matrix[1, 2])
        for i in range(count):
            x, y = first_x + step_x * single(np.int32(i)), first_y + step_y * single(np.int32(i))
            x, y = (min(x, right) if x > 0 else single(0)), (min(y, bottom) if y > 0 else single(0))
            left, top = min(np.int32(x), np.int32(width - 2)), min(np.int32(y), np.int32(height - 2))
            across[i], down[i] = x - single(left), y - single(top)
            corners[i] = min(np.int32(top * pitch + 3 * left), last_corner)  # a load takes one byte more than a pixel
        for i in range(count):
            a, b = load_bytes(values, corners[i], 4), load_bytes(values, corners[i] + 3, 4)
            c, d = load_bytes(values, corners[i] + pitch, 4), load_bytes(values, corners[i] + pitch + 3, 4)
            upper, lower = a + (b - a) * across[i], c + (d - c) * across[i]
            store(blended, 3 * i, upper + (lower - upper) * down[i])
        made = target[row].ravel()
        for i in range(3 * count):
            made[i] = np.int32(blended[i] + single(0.5))


def _bounds(matrix: Floats, width: int, height: int, margin: int) -> tuple[int, int, int, int]:
    """The left, right, top and bottom of the pixels under a crop of this size, with a margin."""
    (a, b, x), (c, d, y) = matrix.tolist()
    return *_span(x, a * width, b * height, margin), *_span(y, c * width, d * height, margin)


def _span(corner: float, along: float, across: float, margin: int) -> tuple[int, int]:
    """The pixels under a parallelogram on one axis, with a margin."""
    middle, reach = corner + (along + across) / 2, (abs(along) + abs(across)) / 2 + margin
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
