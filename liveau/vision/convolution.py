"""The kernel that runs the mesh network, one fused layer at a time.

A layer is PReLU(convolution(depthwise(source)) + residual). A general runtime makes five passes over memory for that.
Here a band of pixels goes through all of it while it is in the first-level cache.
"""

import numpy as np
from numpy.typing import NDArray

from liveau.compiled import inner_kernel, kernel
from liveau.compiled.lanes import Lanes, larger, load, negative_part, spread, store
from liveau.records import Floats32

# A tile of sums fills 12 of AVX2's 16 registers, and a depthwise filter 9.
TILE_PIXELS, TILE_CHANNELS, DEPTHWISE_CHANNELS = 6, 16, 8
BAND = 16 * TILE_PIXELS

STEP = np.dtype([(name, np.int64) for name in (
    "first", "end",  # its places
    "inputs", "outputs",  # channels
    "pitch",  # values in a row of the source
    "side",  # of the convolution's filter
    "residuals",  # how many of the first channels get one
    "pooled",  # whether that is the largest of 2 x 2 pixels
    "depthwise",  # in the weights, or -1: per group of channels, nine taps
    "filters",  # in the weights: per group of outputs, the bias, the filter, and PReLU's slope less one
)])  # fmt: skip
# Where in memory one pixel of a layer finds the corner of its source, the convolution's input and its residual.
PLACE = np.dtype([(name, np.int32) for name in ("corner", "input", "residual", "output")])


@kernel
def run_steps(steps: NDArray[np.void], places: NDArray[np.void], weights: Floats32, memory: Floats32) -> None:
    for step in steps:
        for first in range(step.first, step.end, BAND):
            band = places[first : min(first + BAND, step.end)]
            if step.depthwise >= 0:
                _filter_depthwise(step, band, weights, memory)
            if step.pooled:
                _pool(step, band, memory)
            _convolve(step, band, weights, memory)


@inner_kernel
def _filter_depthwise(step: np.record, band: NDArray[np.void], weights: Floats32, memory: Floats32) -> None:
    inputs, pitch = step.inputs, step.pitch
    for channel in range(0, inputs, DEPTHWISE_CHANNELS):
        taps = step.depthwise + 9 * channel
        for pixel in range(len(band)):
            corner = band[pixel].corner + channel
            total = load(weights, taps, DEPTHWISE_CHANNELS) * load(memory, corner, DEPTHWISE_CHANNELS)
            for tap in range(1, 9):
                value = load(memory, corner + tap // 3 * pitch + tap % 3 * inputs, DEPTHWISE_CHANNELS)
                total += load(weights, taps + tap * DEPTHWISE_CHANNELS, DEPTHWISE_CHANNELS) * value
            store(memory, band[pixel].input + channel, total)


@inner_kernel
def _pool(step: np.record, band: NDArray[np.void], memory: Floats32) -> None:
    for place in band:
        for channel in range(0, step.inputs, TILE_CHANNELS):
            top, bottom = place.corner + channel, place.corner + channel + step.pitch
            upper = larger(load(memory, top, TILE_CHANNELS), load(memory, top + step.inputs, TILE_CHANNELS))
            lower = larger(load(memory, bottom, TILE_CHANNELS), load(memory, bottom + step.inputs, TILE_CHANNELS))
            store(memory, place.residual + channel, larger(upper, lower))


@inner_kernel
def _convolve(step: np.record, band: NDArray[np.void], weights: Floats32, memory: Floats32) -> None:
    side, pitch, run = step.side, step.pitch, step.side * step.inputs
    for channel in range(0, step.outputs, TILE_CHANNELS):
        bias, residual = step.filters + channel * (side * run + 2), channel < step.residuals
        for tile in range(len(band) // TILE_PIXELS):
            pixel = tile * TILE_PIXELS
            a, b, c = band[pixel], band[pixel + 1], band[pixel + 2]
            d, e, f = band[pixel + 3], band[pixel + 4], band[pixel + 5]
            at_a = at_b = at_c = at_d = at_e = at_f = load(weights, bias, TILE_CHANNELS)
            cursor = bias + TILE_CHANNELS
            for row in range(side):
                for offset in range(row * pitch, row * pitch + run):
                    weight = load(weights, cursor, TILE_CHANNELS)
                    cursor += TILE_CHANNELS
                    at_a += weight * spread(memory, a.input + offset, TILE_CHANNELS)
                    at_b += weight * spread(memory, b.input + offset, TILE_CHANNELS)
                    at_c += weight * spread(memory, c.input + offset, TILE_CHANNELS)
                    at_d += weight * spread(memory, d.input + offset, TILE_CHANNELS)
                    at_e += weight * spread(memory, e.input + offset, TILE_CHANNELS)
                    at_f += weight * spread(memory, f.input + offset, TILE_CHANNELS)
            bend = load(weights, cursor, TILE_CHANNELS)
            _finish(a, channel, at_a, residual, bend, memory)
            _finish(b, channel, at_b, residual, bend, memory)
            _finish(c, channel, at_c, residual, bend, memory)
            _finish(d, channel, at_d, residual, bend, memory)
            _finish(e, channel, at_e, residual, bend, memory)
            _finish(f, channel, at_f, residual, bend, memory)


@inner_kernel
def _finish(place: np.record, channel: int, total: Lanes, residual: bool, bend: Lanes, memory: Floats32) -> None:
    if residual:
        total += load(memory, place.residual + channel, TILE_CHANNELS)
    store(memory, place.output + channel, total + bend * negative_part(total))
