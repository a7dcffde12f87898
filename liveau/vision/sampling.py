"""Small BGR pictures cut out of a large one of either kind."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from liveau.compiled import inner_kernel, kernel
from liveau.compiled.lanes import (
    VECTOR,
    larger,
    listed,
    load,
    load_pixels,
    prefetch,
    smaller,
    spaced,
    spread,
    store,
    whole,
)
from liveau.pictures import Picture, Plane, Planes
from liveau.records import Floats, Image

# Bilinear sampling aliases once it skips pixels, so a part this many times the target's size is halved first.
_LARGEST_STEP = 2.0
_BLACK = 0.0, 128.0, 128.0  # Y, U, V
_ROWS_AHEAD = 5  # a new frame is not in the cache, and takes about this many rows' time to arrive

# An image's bytes, its width and height, and the 2 x 3 map from a target's pixels to its own.
Source = tuple[Image, int, int, float, float, float, float, float, float]


def sample(picture: Picture, matrix: Floats, target: Image, *, on_black: bool = False, smooth: bool = True) -> None:
    """Fill `target`. `matrix` is 3 x 3, from its pixels to the picture's. Without `smooth`, any size costs the same.

    Beyond its edge the picture continues with its nearest pixel, unless it lies `on_black`.
    """
    size = target.shape if smooth else None
    if isinstance(picture, Planes):
        sources = map(_source, picture.planes, (picture.placements @ matrix).tolist(), [size] * 3)
        _sample_planes(tuple(sources), picture.colours, on_black, target)
    else:
        _sample_bgr(_source(Plane(picture, picture.shape[1]), matrix.tolist(), size), on_black, target)


def _source(plane: Plane, matrix: list[list[float]], size: tuple[int, ...] | None) -> Source:
    """A plane for the kernels. It is shrunk if it would alias in a target of this `size`."""
    (image, width), (a, b, x), (c, d, y) = plane, matrix[0], matrix[1]
    if size and (step := math.sqrt(abs(a * d - b * c))) > _LARGEST_STEP:
        factor, (rows, columns, _) = 1 << math.ceil(math.log2(step / _LARGEST_STEP)), size
        left, right = _span(x, a * columns, b * rows, factor)
        top, bottom = _span(y, c * columns, d * rows, factor)
        part = image[top:bottom, left : min(right, width)]
        if min(part.shape[:2]) >= factor:
            image, shift = _shrunk(part, factor), (factor - 1) / 2
            a, b, x, c, d, y = (value / factor for value in (a, b, x - left - shift, c, d, y - top - shift))
            width = image.shape[1]
    if width < 2 or len(image) < 2:  # a sample blends 2 x 2 pixels
        image = np.asarray(cv2.copyMakeBorder(image[:, :width], 0, 1, 0, 1, cv2.BORDER_REPLICATE), np.uint8)
        width += 1
    values = image.ravel()
    values.flags.writeable = False  # or read-only frames would need the kernels compiled again
    return values, width, len(image), a, b, x, c, d, y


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


@kernel
def _sample_bgr(source: Source, on_black: bool, target: Image) -> None:
    layers = _empty_layers(target)
    _warp_three(source, on_black, 0.0, layers)
    _interleave(layers, target)


@kernel
def _sample_planes(sources: tuple[Source, ...], colours: Floats, on_black: bool, target: Image) -> None:
    layers, columns = _empty_layers(target), colours.T.astype(np.float32).ravel()
    for plane in range(3):
        _warp_one(sources[plane], on_black, _BLACK[plane], layers[plane:])
    size = layers[0].size
    for i in range(0, size, VECTOR):
        bgr = spread(columns, spaced(9, 1, 3), VECTOR)
        for plane in range(3):
            bgr += spread(columns, spaced(3 * plane, 1, 3), VECTOR) * load(layers, plane * size + i, VECTOR)
        store(layers, spaced(i, size, 3), smaller(larger(bgr, np.float32(0)), np.float32(255)))
    _interleave(layers, target)


@inner_kernel
def _empty_layers(target: Image) -> Image:
    """A layer for each of a target's channels, in rows of whole vectors."""
    return np.empty((3, len(target), whole(target.shape[1], VECTOR)), np.uint8)


@inner_kernel
def _interleave(layers: Image, target: Image) -> None:
    rows, columns, _ = target.shape
    values = target.reshape(rows, 3 * columns)
    for row in range(rows):
        for i in range(columns):
            for channel in range(3):
                values[row, 3 * i + channel] = layers[channel, row, i]


def _warper(channels: int) -> Callable[[Source, bool, float, Image], None]:
    """cv2.warpAffine into a layer per channel, in half its time and without waiting for a core that may be busy."""

    def warp(source: Source, on_black: bool, black: float, layers: Image) -> None:
        (values, width, height, a, b, x, c, d, y), (_, rows, count), single = source, layers.shape, np.float32
        corners, shares = np.empty(count, np.int32), np.empty((3, count), single)
        pitch, outside = np.int32(len(values) // height), single(black)
        ahead = round(_ROWS_AHEAD * d) * pitch + round(_ROWS_AHEAD * b) * channels
        for row in range(rows):
            first_x, first_y = single(b * row + x), single(d * row + y)
            for i in range(count):
                left, shares[0, i], in_row = _between(first_x + single(a) * single(np.int32(i)), width)
                top, shares[1, i], in_column = _between(first_y + single(c) * single(np.int32(i)), height)
                shares[2, i] = in_row * in_column if on_black else single(1)
                corners[i] = np.int32(top * pitch) + np.int32(channels * left)
            for i in range(0, count, VECTOR):
                for coming in (corners[i] + ahead, corners[i + VECTOR // 2] + ahead):
                    prefetch(values, coming)
                    prefetch(values, coming + pitch)
                # The spare bytes come after the upper pixels and before the lower ones, so all are in the picture.
                p, q = load_pixels(values, listed(corners, i, 0, VECTOR), channels, 0)
                r, s = load_pixels(values, listed(corners, i, pitch - 2, VECTOR), channels, 2)
                across, down = load(shares, i, VECTOR), load(shares, count + i, VECTOR)
                upper, lower = p + (q - p) * across, r + (s - r) * across
                blended = (upper + (lower - upper) * down - outside) * load(shares, 2 * count + i, VECTOR)
                store(layers, spaced(row * count + i, rows * count, channels), blended + outside)

    warp.__qualname__ += f"_{channels}"
    return inner_kernel(warp)


_warp_one, _warp_three = _warper(1), _warper(3)


@inner_kernel
def _between(place: np.float32, length: int) -> tuple[np.int32, np.float32, np.float32]:
    """On one axis: the first of the two pixels to blend, the second's share, and how far the place is inside."""
    zero, one = np.float32(0), np.float32(1)
    nearest = min(place, np.float32(length - 1)) if place > 0 else zero
    first, outside = min(np.int32(nearest), np.int32(length - 2)), abs(place - nearest)
    return first, nearest - np.float32(first), one - outside if outside < 1 else zero
