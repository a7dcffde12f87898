"""Run a convolutional network on one core, a fused layer at a time.

A layer is PReLU(convolution(depthwise(source)) + residual). A general runtime makes five passes over memory for that.
Here a band of pixels goes through all of it while it is in the first-level cache:

1. `_filter_depthwise` filters the band into the start of memory, if the layer has such a filter.
2. `_multiplier` convolves that, or the source itself, a tile at a time, and finishes each tile in registers.

`ConvNet` works out every address beforehand, so the kernels have no edge cases.
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from liveau.compiled import inner_kernel, kernel
from liveau.compiled.lanes import HAS_AVX512, larger, listed, load, smaller, spaced, spread, store
from liveau.records import Floats32, Image

_LINE = 16  # singles in a cache line. A layer's channels are rounded up to whole lines.
_VECTOR = 16 if HAS_AVX512 else 8
# Tiles of (pixels, channels), whose sums fill most of the registers. A layer takes the widest that fits it.
_TILES = ((4, 64), (8, 32), (12, 16)) if HAS_AVX512 else ((6, 16),) * 3
_BAND = 48  # pixels: a whole number of any tile

_STEP = np.dtype([(name, np.int64) for name in (
    "first", "end",  # its pixels, in _Places
    "channels", "pitch",  # values in a pixel and in a row of the source
    "side",  # of the convolution's filter
    "outputs",  # channels of the target
    "residuals",  # how many of the first outputs get one
    "pooled",  # whether that is the largest of 2 x 2 pixels
    "tile",  # in _TILES
    "depthwise",  # in the weights, or -1: per vector of channels, nine taps
    "filters",  # in the weights: per tile of outputs, the bias, the filters, and PReLU's slope less one
)])  # fmt: skip


class _Places(NamedTuple):
    """Where in memory each pixel of a band finds its window, its convolution's input, its residual and its result."""

    corners: NDArray[np.int32]
    inputs: NDArray[np.int32]
    residuals: NDArray[np.int32]
    results: NDArray[np.int32]


class Layer(NamedTuple):
    """`stride` and `padded` belong to the depthwise filter if there is one. Only 3 x 3 filters are padded."""

    source: str
    target: str
    stride: int
    padded: bool
    residual: bool
    filters: Floats32  # (side, side, inputs, outputs)
    bias: Floats32
    depthwise: Floats32 | None = None  # (3, 3, inputs)
    slopes: Floats32 | None = None


def read_layers(path: Path) -> tuple[list[list[Layer]], dict[str, Any]]:
    """The stages of a file that tools.networks wrote, and the rest of its description."""
    with np.load(path) as file:
        description, weights = json.loads(file["description"].item()), file["weights"]

    def layer(arrays: dict[str, tuple[int, list[int]]], **fields: Any) -> Layer:
        found = {name: weights[at : at + math.prod(shape)].reshape(shape) for name, (at, shape) in arrays.items()}
        return Layer(**fields, **found)

    return [[layer(**fields) for fields in stage] for stage in description.pop("stages")], description


class _Map(NamedTuple):
    start: int
    side: int
    channels: int

    def offsets(self, rows: NDArray[np.int64], columns: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.asarray(self.start + ((rows + 1) * (self.side + 2) + columns + 1) * self.channels)


class ConvNet:
    """Fill the inputs among `maps`, `run` a stage, read its outputs there. The next run overwrites them.

    A map is (side + 2, side + 2, channels): it has a border of zeros, which must stay, and spare channels up to a line.
    """

    def __init__(self, stages: Sequence[Sequence[Layer]], inputs: Mapping[str, tuple[int, int]]) -> None:
        """`inputs` gives the side and the channels of each map that no layer makes."""
        self._used = _BAND * _whole(max(layer.filters.shape[2] for stage in stages for layer in stage), _LINE)
        self._maps = {name: self._reserve(*shape) for name, shape in inputs.items()}
        weights: list[Floats32] = []
        places: list[NDArray[np.int64]] = []
        self._stages = [np.array([self._step(layer, places, weights) for layer in stage], _STEP) for stage in stages]
        self._places = np.concatenate(places, axis=1, dtype=np.int32)
        self._memory = _aligned_zeros(self._used)
        self._weights = np.concatenate(weights, out=_aligned_zeros(sum(map(len, weights))))
        self._weights.flags.writeable = False
        self.maps = {
            name: self._memory[start : start + (side + 2) ** 2 * channels].reshape(side + 2, side + 2, channels)
            for name, (start, side, channels) in self._maps.items()
        }

    def show(self, name: str, image: Image, gain: float = 1.0, offset: float = 0.0) -> None:
        """Fill an input with gain * image + offset."""
        if image.shape != self.maps[name][1:-1, 1:-1].shape:
            raise ValueError(f"an image of shape {image.shape} does not fit the input {name}")
        _fill(self.maps[name], image, gain, offset)

    def run(self, stage: int) -> None:
        _run(self._stages[stage], self._places, self._weights, self._memory)

    def _reserve(self, side: int, channels: int) -> _Map:
        start = self._used
        self._used += _whole((side + 2) ** 2 * channels, _LINE)
        return _Map(start, side, channels)

    def _step(self, layer: Layer, places: list[NDArray[np.int64]], weights: list[Floats32]) -> tuple[int, ...]:
        """Reserve a layer's target, add its places and weights to the lists, and return its _STEP."""
        source, filters = self._maps[layer.source], layer.filters.reshape(-1, len(layer.bias))
        target = self._reserve(source.side // layer.stride, _whole(len(layer.bias), _LINE))
        self._maps[layer.target] = target
        residuals, pooled = source.channels * layer.residual, layer.residual and layer.stride == 2
        tile = next(i for i, (_, width) in enumerate(_TILES) if math.gcd(target.channels, residuals) % width == 0)
        tile_pixels, tile_width = _TILES[tile]

        pixels = np.arange(_whole(target.side**2, tile_pixels)).clip(max=target.side**2 - 1)  # the last fills its tile
        rows, columns = np.divmod(pixels, target.side)
        before = int(layer.padded and layer.stride == 1)  # a strided filter is padded at its far edges only
        corners = source.offsets(rows * layer.stride - before, columns * layer.stride - before)
        inputs = corners if layer.depthwise is None else pixels % _BAND * source.channels
        results = target.offsets(rows, columns)
        first = sum(earlier.shape[1] for earlier in places)
        places.append(np.stack([corners, inputs, results if pooled else source.offsets(rows, columns), results]))

        depthwise_at = -1
        if layer.depthwise is not None:
            depthwise_at = sum(map(len, weights))
            weights.append(_grouped(layer.depthwise.reshape(9, -1), _VECTOR))
        filters_at, bends = sum(map(len, weights)), 0 * layer.bias if layer.slopes is None else layer.slopes - 1
        weights.append(_grouped(np.vstack([layer.bias, filters, bends]), tile_width))

        reads = source.channels, (source.side + 2) * source.channels, len(layer.filters)
        return first, first + len(pixels), *reads, target.channels, residuals, pooled, tile, depthwise_at, filters_at


def _whole(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _grouped(rows: Floats32, width: int) -> Floats32:
    """The first `width` columns of every row, then the next ones, in the order in which the kernel reads them."""
    padded = np.zeros((len(rows), _whole(rows.shape[1], width)), np.float32)
    padded[:, : rows.shape[1]] = rows
    return padded.reshape(len(rows), -1, width).transpose(1, 0, 2).ravel()


def _aligned_zeros(count: int) -> Floats32:
    """Zeros that start on a cache line, since a vector that straddles two costs two loads."""
    spare = np.zeros(count + _LINE, np.float32)
    return spare[-spare.ctypes.data // spare.itemsize % _LINE :][:count]


@kernel
def _fill(target: Floats32, image: Image, gain: float, offset: float) -> None:
    channels = image.shape[2]
    for row in range(len(image)):
        values, inside = image[row].ravel(), target[row + 1].ravel()[channels:]
        for i in range(len(values)):
            inside[i] = np.float32(gain) * np.float32(values[i]) + np.float32(offset)


@kernel
def _run(steps: NDArray[np.void], places: NDArray[np.int32], weights: Floats32, memory: Floats32) -> None:
    for step in steps:
        for first in range(step.first, step.end, _BAND):
            end = min(first + _BAND, step.end)
            band = _Places(places[0, first:end], places[1, first:end], places[2, first:end], places[3, first:end])
            if step.depthwise >= 0:
                _filter_depthwise(step, band, weights, memory)
            if step.pooled:
                _pool(step, band, memory)
            if step.tile == 0:
                _multiply_wide(step, band, weights, memory)
            elif step.tile == 1:
                _multiply_middling(step, band, weights, memory)
            else:
                _multiply_narrow(step, band, weights, memory)


@inner_kernel
def _filter_depthwise(step: np.record, band: _Places, weights: Floats32, memory: Floats32) -> None:
    channels, pitch = step.channels, step.pitch
    for channel in range(0, channels, _VECTOR):
        taps = step.depthwise + 9 * channel
        for pixel in range(len(band.corners)):
            corner = band.corners[pixel] + channel
            total = load(weights, taps, _VECTOR) * load(memory, corner, _VECTOR)
            for tap in range(1, 9):
                value = load(memory, corner + tap // 3 * pitch + tap % 3 * channels, _VECTOR)
                total += load(weights, taps + tap * _VECTOR, _VECTOR) * value
            store(memory, band.inputs[pixel] + channel, total)


@inner_kernel
def _pool(step: np.record, band: _Places, memory: Floats32) -> None:
    channels, pitch = step.channels, step.pitch
    for channel in range(0, channels, _VECTOR):
        for pixel in range(len(band.corners)):
            top, bottom = band.corners[pixel] + channel, band.corners[pixel] + channel + pitch
            upper = larger(load(memory, top, _VECTOR), load(memory, top + channels, _VECTOR))
            lower = larger(load(memory, bottom, _VECTOR), load(memory, bottom + channels, _VECTOR))
            store(memory, band.residuals[pixel] + channel, larger(upper, lower))


@cache
def _multiplier(pixels: int, width: int) -> Callable[[np.record, _Places, Floats32, Floats32], None]:
    """The matrix product for one shape of tile, which must be constant for the sums to stay in registers."""

    def multiply(step: np.record, band: _Places, weights: Floats32, memory: Floats32) -> None:
        side, pitch, length = step.side, step.pitch, step.side * step.channels
        for channel in range(0, step.outputs, width):
            bias, has_residual = step.filters + channel * (side * length + 2), channel < step.residuals
            for pixel in range(0, len(band.results), pixels):
                sums, cursor = load(weights, spaced(bias, 0, pixels), width), bias + width
                for row in range(side):
                    for offset in range(row * pitch, row * pitch + length):
                        values = spread(memory, listed(band.inputs, pixel, offset, pixels), width)
                        sums += values * load(weights, cursor, width)
                        cursor += width
                if has_residual:
                    sums += load(memory, listed(band.residuals, pixel, channel, pixels), width)
                sums += smaller(sums, np.float32(0)) * load(weights, cursor, width)
                store(memory, listed(band.results, pixel, channel, pixels), sums)

    multiply.__qualname__ += f"_{pixels}x{width}"
    return inner_kernel(multiply)


_multiply_wide, _multiply_middling, _multiply_narrow = (_multiplier(*tile) for tile in _TILES)
