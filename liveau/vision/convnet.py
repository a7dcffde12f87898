"""Run a convolutional network on one core, a fused layer at a time.

A layer is PReLU(convolution(depthwise(source)) + residual). A general runtime makes five passes over memory for that.
Here a band of pixels goes through all of it while it is in the first-level cache:

1. `_filter_depthwise` filters the band into the start of memory, if the layer has such a filter.
2. `_resize_residual` brings a residual of another size to the target's.
3. `_multiplier` convolves the band, a tile at a time, and finishes each tile in registers.

`ConvNet` works out every address beforehand, so the kernels have no edge cases.
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from liveau.compiled import inner_kernel, kernel, lanes
from liveau.compiled.lanes import PACKED_PER_LANE, VECTOR, larger, listed, load, smaller, spaced, spread, store
from liveau.errors import ModelError
from liveau.records import Floats32, Image

GOOGLE_NETWORKS = Path(__file__).with_name("networks")

_LINE = 16  # singles in a cache line. A layer's channels are rounded up to whole lines.
# Tiles of (pixels, channels), whose sums fill most of the registers. A layer takes the widest that fits it.
_TILES = ((4, 64), (8, 32), (12, 16)) if lanes.HAS_AVX512 else ((6, 16),) * 3
_BAND = 48  # pixels: a whole number of any tile
_ROW = 25 * _LINE  # room for one filtered pixel. An odd number of lines spreads the band over the cache's sets.
# In a layer with a limit, these 16-bit integers stand for the limit and for the largest weight. Sums have 32 bits.
_INPUT_STEPS, _WEIGHT_STEPS = 2**15, 2**14


class Layer(NamedTuple):
    """One layer of a network.

    `stride` and `margin`, the zeros before the first row and column, belong to the depthwise filter if there is one.

    A residual of twice the target's side is max-pooled. One of half its side is enlarged, and added after the PReLU.
    A `limit` lets the convolution after a depthwise filter use 16-bit integers. No input times a weight should
    exceed it, and no sum four times it.
    """

    source: str
    target: str
    filters: Floats32  # (side, side, inputs, outputs)
    bias: Floats32
    depthwise: Floats32 | None = None  # (3, 3, inputs)
    slopes: Floats32 | None = None
    stride: int = 1
    margin: int = 0
    residual: str | None = None
    limit: float = 0.0


def read_layers(path: Path) -> tuple[list[list[Layer]], dict[str, Any]]:
    """The stages of a file that tools.networks wrote, and the rest of its description."""

    def layer(arrays: dict[str, tuple[int, list[int]]], **fields: Any) -> Layer:
        found = {name: weights[at : at + math.prod(shape)].reshape(shape) for name, (at, shape) in arrays.items()}
        return Layer(**fields, **found)

    try:
        with path.open("rb") as stored, np.load(stored) as file:
            description, weights = json.loads(file["description"].item()), file["weights"]
        return [[layer(**fields) for fields in stage] for stage in description.pop("stages")], description
    except (OSError, EOFError, BadZipFile, KeyError, TypeError, ValueError, NotImplementedError) as error:
        advice = "install liveau again with pip, or in a checkout run: python -m tools.networks"
        raise ModelError(f"the face network {path} is missing or damaged: {advice}") from error


# Layout

_STEP = np.dtype([(name, np.int64) for name in (
    "first", "end",  # its pixels, in the table of places
    "channels", "pitch",  # values in a pixel and in a row of the source
    "side", "length",  # rows of the convolution's filter, and lanes in each
    "outputs", "residuals",  # channels of the target, and how many of the first ones get a residual
    "pooled", "enlarged",
    "tile",  # in _TILES
    "depthwise",  # in the weights, or -1: per vector of channels, nine taps
    "filters",  # in the weights: per tile of outputs, the bias, the filters, and PReLU's slope less one
)] + [("unit", np.float32)], align=True)  # fmt: skip  # what an integer sum of 1 stands for, or 0 for singles
# Rows of the table of places. Each says, for every pixel of every layer, where something starts in memory.
_WINDOW, _INPUT, _RESIDUAL, _RESULT = range(4)
_NEAREST, _BESIDE, _BELOW = range(4, 7)  # three of the 2 x 2 pixels that make a resized residual


class _Map(NamedTuple):
    start: int
    side: int
    channels: int

    def offsets(self, rows: NDArray[np.int32], columns: NDArray[np.int32]) -> NDArray[np.int32]:
        return np.asarray(self.start + ((rows + 1) * (self.side + 2) + columns + 1) * self.channels)


class ConvNet:
    """Runs a convolutional network.

    Fill the inputs among `maps`, `run` a stage, read its outputs there. The next run overwrites them.

    A map is (side + 2, side + 2, channels): it has a border of zeros, which must stay, and spare channels up to a line.
    """

    def __init__(self, stages: Sequence[Sequence[Layer]], inputs: Mapping[str, tuple[int, int]]) -> None:
        """`inputs` gives the side and the channels of each map that no layer makes."""
        self._used = _BAND * _ROW  # the filtered band comes first
        self._maps = {name: self._reserve(*shape) for name, shape in inputs.items()}
        weights: list[Floats32] = []
        places: list[NDArray[np.int32]] = []
        self._stages = [np.array([self._step(layer, places, weights) for layer in stage], _STEP) for stage in stages]
        self._places, self._memory = np.hstack(places), _aligned_zeros(self._used)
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
        _fill(self.maps[name], image, float(gain), float(offset))

    def run(self, stage: int = 0) -> None:
        _run(self._stages[stage], self._places, self._weights, self._memory)

    def _reserve(self, side: int, channels: int) -> _Map:
        start = self._used
        self._used += _whole((side + 3) * (side + 3) * channels, _LINE)  # a 5 x 5 filter reads a row past the border
        return _Map(start, side, channels)

    def _step(self, layer: Layer, places: list[NDArray[np.int32]], weights: list[Floats32]) -> tuple[float, ...]:
        """Reserve a layer's target, add its places and weights to the lists, and return its _STEP."""
        source, residual = self._maps[layer.source], self._maps[layer.residual or layer.source]
        target = self._reserve(source.side // layer.stride, _whole(len(layer.bias), _LINE))
        self._maps[layer.target] = target
        residuals = residual.channels if layer.residual else 0
        tile = next(i for i, (_, width) in enumerate(_TILES) if math.gcd(target.channels, residuals) % width == 0)
        tile_pixels, tile_width = _TILES[tile]

        first = sum(earlier.shape[1] for earlier in places)
        places.append(_locate(layer, source, residual, target, tile_pixels))
        taps, matrix = _arrange(layer, source.channels)
        depthwise_at = sum(map(len, weights))
        weights += [_grouped(taps, VECTOR), _grouped(matrix, tile_width)]

        side = len(layer.filters)
        return (
            first, first + places[-1].shape[1],
            source.channels, (source.side + 2) * source.channels,
            side, (len(matrix) - 2) // side,
            target.channels, residuals,
            residuals and residual.side > target.side, residuals and residual.side < target.side,
            tile,
            depthwise_at if len(taps) else -1,
            depthwise_at + len(weights[-2]),
            layer.limit / (_INPUT_STEPS * _WEIGHT_STEPS),
        )  # fmt: skip


def _locate(layer: Layer, source: _Map, residual: _Map, target: _Map, tile_pixels: int) -> NDArray[np.int32]:
    """A layer's columns of the table of places. Its last pixel is repeated to fill a tile."""
    pixels = np.arange(_whole(target.side**2, tile_pixels), dtype=np.int32).clip(max=target.side**2 - 1)
    rows, columns = np.divmod(pixels, target.side)
    places = np.zeros((_BELOW + 1, len(pixels)), np.int32)
    places[_WINDOW] = source.offsets(rows * layer.stride - layer.margin, columns * layer.stride - layer.margin)
    places[_INPUT] = places[_WINDOW] if layer.depthwise is None else pixels % _BAND * _ROW
    places[_RESULT] = target.offsets(rows, columns)
    # A resized residual waits in the target.
    places[_RESIDUAL] = residual.offsets(rows, columns) if residual.side == target.side else places[_RESULT]
    if layer.residual and residual.side != target.side:
        both = np.stack([rows, columns])
        near = both * residual.side // target.side
        far = near + 1 if residual.side > target.side else (near + both % 2 * 2 - 1).clip(0, residual.side - 1)
        places[_NEAREST] = residual.offsets(near[0], near[1])
        places[_BESIDE], places[_BELOW] = residual.offsets(near[0], far[1]), residual.offsets(far[0], near[1])
    return places


def _arrange(layer: Layer, channels: int) -> tuple[Floats32, Floats32]:
    """A layer's depthwise taps, and its matrix: a row of biases, the filters, and a row of slopes less one."""
    side, _, inputs, outputs = layer.filters.shape
    bends = np.zeros(outputs, np.float32) if layer.slopes is None else layer.slopes - 1
    filters = _widened(layer.filters.swapaxes(2, 3), channels if side > 1 else _whole(inputs, 2)).swapaxes(2, 3)
    filters = filters.reshape(-1, outputs)
    taps = np.zeros((0, 0), np.float32) if layer.depthwise is None else layer.depthwise.reshape(9, -1)
    taps = _widened(taps, channels)
    if not layer.limit:
        return taps, np.vstack([layer.bias, filters, bends])
    # Each input takes over its largest weight, so that all use the integers' range.
    largest, steps = np.abs(filters).max(1).clip(1e-9), _INPUT_STEPS / layer.limit
    matrix = lanes.packed_matrix(layer.bias * steps * _WEIGHT_STEPS, filters / largest[:, None] * _WEIGHT_STEPS)
    return taps * _widened(largest, channels) * steps, np.vstack([matrix, bends])


def _whole(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _widened(values: Floats32, width: int) -> Floats32:
    """A matrix with zeros after each row, up to this width."""
    if values.shape[-1] == width:
        return values
    return np.concatenate([values, np.zeros((*values.shape[:-1], width - values.shape[-1]), np.float32)], axis=-1)


def _grouped(rows: Floats32, width: int) -> Floats32:
    """The first `width` columns of every row, then the next ones, in the order in which the kernel reads them."""
    columns = _whole(rows.shape[1], width)
    return _widened(rows, columns).reshape(len(rows), columns // width, width).swapaxes(0, 1).ravel()


def _aligned_zeros(count: int) -> Floats32:
    """Zeros that start on a cache line, since a vector that straddles two costs two loads."""
    spare = np.zeros(count + _LINE, np.float32)
    return spare[-spare.ctypes.data // spare.itemsize % _LINE :][:count]


# Kernels


class _Band(NamedTuple):
    step: np.record
    first: int
    end: int
    places: NDArray[np.int32]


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
            band = _Band(step, first, min(first + _BAND, step.end), places)
            if step.depthwise >= 0:
                _filter_depthwise(band, weights, memory)
            if step.pooled or step.enlarged:
                _resize_residual(band, memory)
            if step.tile == 0:
                _multiply_wide(band, weights, memory)
            elif step.tile == 1:
                _multiply_middling(band, weights, memory)
            else:
                _multiply_narrow(band, weights, memory)


@inner_kernel
def _filter_depthwise(band: _Band, weights: Floats32, memory: Floats32) -> None:
    step, windows = band.step, band.places[_WINDOW][band.first : band.end]
    channels, pitch, rounded = step.channels, step.pitch, step.unit > 0
    for channel in range(0, step.length * (PACKED_PER_LANE if rounded else 1), VECTOR):
        taps = step.depthwise + 9 * channel
        for pixel in range(len(windows)):
            corner = windows[pixel] + channel
            total = load(weights, taps, VECTOR) * load(memory, corner, VECTOR)
            for tap in range(1, 9):
                value = load(memory, corner + tap // 3 * pitch + tap % 3 * channels, VECTOR)
                total += load(weights, taps + tap * VECTOR, VECTOR) * value
            if rounded:
                store(memory, pixel * _ROW + channel // PACKED_PER_LANE, lanes.packed(total))
            else:
                store(memory, pixel * _ROW + channel, total)


@inner_kernel
def _resize_residual(band: _Band, memory: Floats32) -> None:
    step, first, end, places = band
    residuals, pooled, quarter = step.residuals, step.pooled, np.float32(0.25)
    for pixel in range(np.uintp(first), np.uintp(end)):
        nearest, beside, below = places[_NEAREST, pixel], places[_BESIDE, pixel], places[_BELOW, pixel]
        for channel in range(0, residuals, VECTOR):
            a, b = load(memory, nearest + channel, VECTOR), load(memory, beside + channel, VECTOR)
            c, d = load(memory, below + channel, VECTOR), load(memory, below + beside - nearest + channel, VECTOR)
            if pooled:
                value = larger(larger(a, b), larger(c, d))
            else:
                near_row, far_row = a + (b - a) * quarter, c + (d - c) * quarter
                value = near_row + (far_row - near_row) * quarter
            store(memory, places[_RESIDUAL, pixel] + channel, value)


@cache
def _multiplier(pixels: int, width: int) -> Callable[[_Band, Floats32, Floats32], None]:
    """The convolution for one shape of tile, which must be constant for the sums to stay in registers."""

    def multiply(band: _Band, weights: Floats32, memory: Floats32) -> None:
        step, first, end, places = band
        side, pitch, length, unit, enlarged = step.side, step.pitch, step.length, step.unit, step.enlarged
        for channel in range(0, step.outputs, width):
            bias, has_residual = step.filters + channel * (side * length + 2), channel < step.residuals
            for pixel in range(first, end, pixels):
                sums, cursor = load(weights, spaced(bias, 0, pixels), width), bias + width
                if unit > 0:
                    for lane in range(length):
                        values = spread(memory, spaced((pixel - first) * _ROW + lane, _ROW, pixels), width)
                        sums = lanes.add_products(sums, values, load(weights, cursor, width))
                        cursor += width
                    sums = lanes.unpacked(sums) * unit
                else:
                    for row in range(side):
                        for offset in range(row * pitch, row * pitch + length):
                            values = spread(memory, listed(places[_INPUT], pixel, offset, pixels), width)
                            sums += values * load(weights, cursor, width)
                            cursor += width
                if has_residual and not enlarged:
                    sums += load(memory, listed(places[_RESIDUAL], pixel, channel, pixels), width)
                sums += smaller(sums, np.float32(0)) * load(weights, cursor, width)
                if has_residual and enlarged:
                    sums += load(memory, listed(places[_RESIDUAL], pixel, channel, pixels), width)
                store(memory, listed(places[_RESULT], pixel, channel, pixels), sums)

    multiply.__qualname__ += f"_{pixels}x{width}"
    return inner_kernel(multiply)


_multiply_wide, _multiply_middling, _multiply_narrow = (_multiplier(*tile) for tile in _TILES)
