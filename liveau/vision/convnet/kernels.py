"""The kernels that carry out a network's steps.

A general runtime makes five passes over memory for one layer. Here a band of pixels goes through all of the layer
while it is in the first-level cache:

1. `_depthwise_filter` filters the band into the start of memory, if the layer has such a filter.
2. `_resize_residual` brings a residual of another size to the target's.
3. `_multiplier` convolves the band, a tile at a time, and finishes each tile in registers.

The filter runs one band ahead of the rest, so a layer can overwrite its source, and the maps stay in the next cache.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liveau.compiled import inner_kernel, kernel, lanes
from liveau.compiled.lanes import PACKED_PER_LANE, VECTOR, listed, load, spaced, spread, store, zeros
from liveau.records import Floats32, Image

# Tiles of (pixels, channels), whose sums fill most of the registers.
TILES = ((4, 64), (8, 32), (12, 16)) if lanes.HAS_AVX512 else ((6, 16),) * 3
RUN = 4  # neighbouring pixels that the depthwise filter takes at once
FILTERED_SIZE = 400  # room for one filtered pixel. An odd number of cache lines spreads a band over the cache's sets.

STEP = np.dtype(
    [
        ("pixels", "i8"),  # in the target, filled up to whole tiles
        ("band", "i8"),  # pixels in one band
        ("channels", "i8"),  # from one pixel of the source to the next
        ("pitch", "i8"),  # from one row of the source to the next
        ("side", "i8"),  # rows of the convolution's filter
        ("length", "i8"),  # lanes in each of them
        ("outputs", "i8"),  # channels of the target
        ("residuals", "i8"),  # how many of the first ones get a residual
        ("tile", "i8"),  # in TILES
        ("unit", "f4"),  # what an integer sum of 1 stands for, or 0 if the sums are singles
        ("pooled", "?"),  # the residual
        ("enlarged", "?"),
        ("in_runs", "?"),  # whether the depthwise filter's windows lie side by side, a RUN at a time
        # Places in the weights.
        ("depthwise", "i8"),  # per vector of channels, nine taps; or -1
        ("filters", "i8"),  # per tile of outputs: the bias, the filters, and PReLU's slope less one
        # Lists in the table of places. Each says, for every pixel, where something starts in memory.
        ("window", "i8"),  # the part of the source that it is made from
        ("input", "i8"),  # of the convolution: that window, or its filtered pixel
        ("residual", "i8"),
        ("result", "i8"),
        ("nearest", "i8"),  # with the next two: three of the 2 x 2 pixels that make a resized residual
        ("beside", "i8"),
        ("below", "i8"),
    ],
    align=True,
)

Places = NDArray[np.int32]
# A step, the first pixel of a band, the table of places, the weights and the memory.
_Pass = Callable[[np.record, int, Places, Floats32, Floats32], None]


@kernel
def fill(target: NDArray[Any], image: Image, gain: float, offset: float) -> None:
    """Write gain * image + offset inside a map's border."""
    rows, columns, channels = image.shape
    length, pitch = columns * channels, (columns + 2) * channels
    for row in range(rows):
        for first in range(0, length, VECTOR):
            at = min(first, length - VECTOR)  # the last vector overlaps the one before
            values = load(image, row * length + at, VECTOR) * np.float32(gain) + np.float32(offset)
            store(target, (row + 1) * pitch + channels + at, values)


@kernel
def run_steps(steps: NDArray[np.void], places: Places, weights: Floats32, memory: Floats32) -> None:
    for step in steps:
        for first in range(-step.band, step.pixels, step.band):
            if step.depthwise >= 0 and step.in_runs:
                _filter_runs(step, first + step.band, places, weights, memory)
            elif step.depthwise >= 0:
                _filter_pixels(step, first + step.band, places, weights, memory)
            if first < 0:
                continue
            if step.pooled or step.enlarged:
                _resize_residual(step, first, places, memory)
            if step.tile == 0:
                _multiply_wide(step, first, places, weights, memory)
            elif step.tile == 1:
                _multiply_middling(step, first, places, weights, memory)
            else:
                _multiply_narrow(step, first, places, weights, memory)


@inner_kernel
def _at(places: Places, index: int) -> int:
    return int(places[np.uintp(index)])  # unsigned, or each look-up would test for a negative index


def _depthwise_filter(run: int) -> _Pass:
    """The depthwise filter for so many neighbouring pixels at a time, which share most of their inputs."""
    span = run + 2

    def filter_band(step: np.record, first: int, places: Places, weights: Floats32, memory: Floats32) -> None:
        end = min(first + step.band, step.pixels)
        windows, inputs = step.window, step.input
        channels, pitch, rounded, depthwise = step.channels, step.pitch, step.unit > 0, step.depthwise
        for channel in range(0, step.length * (PACKED_PER_LANE if rounded else 1), VECTOR):
            for pixel in range(first, end, run):
                corner, filtered = _at(places, windows + pixel) + channel, _at(places, inputs + pixel)
                sums = zeros(run, VECTOR)
                for row in range(3):
                    at, taps = spaced(corner + row * pitch, channels, span), depthwise + 9 * channel + 3 * row * VECTOR
                    sums += load(memory, at[:-2], VECTOR) * load(weights, taps, VECTOR)
                    sums += load(memory, at[1:-1], VECTOR) * load(weights, taps + VECTOR, VECTOR)
                    sums += load(memory, at[2:], VECTOR) * load(weights, taps + 2 * VECTOR, VECTOR)
                if rounded:
                    store(memory, spaced(filtered + channel // PACKED_PER_LANE, FILTERED_SIZE, run), lanes.packed(sums))
                else:
                    store(memory, spaced(filtered + channel, FILTERED_SIZE, run), sums)

    filter_band.__qualname__ += f"_{run}"
    return inner_kernel(filter_band)


_filter_runs, _filter_pixels = _depthwise_filter(RUN), _depthwise_filter(1)


@inner_kernel
def _resize_residual(step: np.record, first: int, places: Places, memory: Floats32) -> None:
    end = min(first + step.band, step.pixels)
    residuals, pooled, quarter = step.residuals, step.pooled, np.float32(0.25)
    nearest, beside, below, residual = step.nearest, step.beside, step.below, step.residual
    for channel in range(0, residuals, VECTOR):
        for pixel in range(first, end):
            near, across, down = _at(places, nearest + pixel), _at(places, beside + pixel), _at(places, below + pixel)
            a, b = load(memory, near + channel, VECTOR), load(memory, across + channel, VECTOR)
            c, d = load(memory, down + channel, VECTOR), load(memory, down + across - near + channel, VECTOR)
            if pooled:
                value = lanes.larger(lanes.larger(a, b), lanes.larger(c, d))
            else:
                near_row, far_row = a + (b - a) * quarter, c + (d - c) * quarter
                value = near_row + (far_row - near_row) * quarter
            store(memory, _at(places, residual + pixel) + channel, value)


@cache
def _multiplier(pixels: int, width: int) -> _Pass:
    """The convolution for one shape of tile, which must be constant for the sums to stay in registers."""

    def multiply(step: np.record, first: int, places: Places, weights: Floats32, memory: Floats32) -> None:
        end = min(first + step.band, step.pixels)
        side, pitch, length, unit, enlarged = step.side, step.pitch, step.length, step.unit, step.enlarged
        inputs, residuals, results = step.input, step.residual, step.result
        for channel in range(0, step.outputs, width):
            bias, has_residual = step.filters + channel * (side * length + 2), channel < step.residuals
            for pixel in range(first, end, pixels):
                sums, cursor = load(weights, spaced(bias, 0, pixels), width), bias + width
                for row in range(side):
                    for offset in range(row * pitch, row * pitch + length):
                        values = spread(memory, listed(places, inputs + pixel, offset, pixels), width)
                        factors = load(weights, cursor, width)
                        sums = lanes.add_products(sums, values, factors) if unit > 0 else sums + values * factors
                        cursor += width
                if unit > 0:
                    sums = lanes.unpacked(sums) * unit
                if has_residual and not enlarged:
                    sums += load(memory, listed(places, residuals + pixel, channel, pixels), width)
                sums += lanes.smaller(sums, np.float32(0)) * load(weights, cursor, width)
                if has_residual and enlarged:
                    sums += load(memory, listed(places, residuals + pixel, channel, pixels), width)
                store(memory, listed(places, results + pixel, channel, pixels), sums)

    multiply.__qualname__ += f"_{pixels}x{width}"
    return inner_kernel(multiply)


_multiply_wide, _multiply_middling, _multiply_narrow = (_multiplier(*tile) for tile in TILES)
