"""Run a convolutional network on one core, a fused layer at a time.

A layer is PReLU(convolution(depthwise(source)) + residual). A general runtime makes five passes over memory for that.
Here a band of pixels goes through all of it while it is in the first-level cache:

1. `_depthwise_filter` filters the band into the start of memory, if the layer has such a filter.
2. `_resize_residual` brings a residual of another size to the target's.
3. `_multiplier` convolves the band, a tile at a time, and finishes each tile in registers.

The filter runs one band ahead of the rest, so a layer can overwrite its source, and the maps stay in the next cache.
`ConvNet` works out every address beforehand, so the kernels have no edge cases.
"""

import json
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from liveau.compiled import inner_kernel, kernel, lanes
from liveau.compiled.lanes import PACKED_PER_LANE, VECTOR, aligned, listed, load, spaced, spread, store, whole, zeros
from liveau.errors import ModelError
from liveau.records import Floats32, Image

GOOGLE_NETWORKS = Path(__file__).with_name("networks")

_LINE = 16  # singles in a cache line. A layer's channels are rounded up to whole lines.
# Tiles of (pixels, channels), whose sums fill most of the registers. A layer takes the widest that fits it.
_TILES = ((4, 64), (8, 32), (12, 16)) if lanes.HAS_AVX512 else ((6, 16),) * 3
_SHORTEST_BAND = 48  # pixels: a whole number of any tile
_RUN = 4  # pixels
_ROW = 25 * _LINE  # room for one filtered pixel. An odd number of lines spreads the band over the cache's sets.
# In a layer with a limit, these 16-bit integers stand for the limit and for the largest weight. Sums have 32 bits.
_INPUT_STEPS, _WEIGHT_STEPS = 2**15, 2**14


class Layer(NamedTuple):
    """One layer of a network.

    `stride` and `margin`, the zeros before the first row and column, belong to the depthwise filter if there is one.

    A residual of twice the target's side is max-pooled. One of half its side is enlarged, and added after the PReLU.

    A `limit` lets the convolution use 16-bit integers. After a depthwise filter, no input times a weight should exceed
    it, and no sum four times it. Without one, the layer takes a picture of whole numbers up to it, at a stride of 2.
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
    "pixels", "band",  # in the target, and in one band
    "channels", "pitch",  # values in a pixel and in a row of the source
    "side", "length",  # rows of the convolution's filter, and lanes in each
    "outputs", "residuals",  # channels of the target, and how many of the first ones get a residual
    "pooled", "enlarged",
    "in_runs",  # whether the depthwise filter's windows lie side by side, a _RUN at a time
    "tile",  # in _TILES
    "depthwise",  # in the weights, or -1: per vector of channels, nine taps
    "filters",  # in the weights: per tile of outputs, the bias, the filters, and PReLU's slope less one
    # Lists in the table of places. Each says, for every pixel, where something starts in memory.
    "window", "input", "residual", "result",
    "nearest", "beside", "below",  # three of the 2 x 2 pixels that make a resized residual
)] + [("unit", np.float32)], align=True)  # fmt: skip  # what an integer sum of 1 stands for, or 0 for singles

Places = NDArray[np.int32]


class _Map(NamedTuple):
    start: int
    side: int
    channels: int
    packed: bool = False  # a picture, for a layer with a limit

    @property
    def per_lane(self) -> int:
        """Values in the room of one single."""
        return PACKED_PER_LANE if self.packed else 1

    def view(self, memory: Floats32) -> NDArray[Any]:
        values = memory[self.start :].view(lanes.PACKED if self.packed else np.float32)
        return values[: (self.side + 2) ** 2 * self.channels].reshape(self.side + 2, self.side + 2, self.channels)

    def places(self, rows: Places, columns: Places) -> Places:
        return np.asarray(self.start + ((rows + 1) * (self.side + 2) + columns + 1) * self.channels // self.per_lane)


class _Table:
    """Arrays laid end to end, each only once."""

    def __init__(self) -> None:
        self._starts: dict[bytes, int] = {}
        self._length = 0

    def add(self, values: NDArray[Any]) -> int:
        """Where they start."""
        start = self._starts.setdefault(values.tobytes(), self._length)
        self._length = max(self._length, start + values.size)
        return start

    def joined(self, dtype: type[np.generic]) -> NDArray[Any]:
        return aligned(np.frombuffer(b"".join(self._starts), dtype))


class ConvNet:
    """Runs a convolutional network.

    Fill the inputs among `maps`, `run` a stage, read its outputs there. The next run overwrites them.

    A map is (side + 2, side + 2, channels): it has a border of zeros, which must stay, and spare channels up to a line.
    """

    def __init__(
        self, stages: Sequence[Sequence[Layer]], inputs: Mapping[str, tuple[int, int]], outputs: Collection[str]
    ) -> None:
        """`inputs` gives the side and the channels of each map that no layer makes."""
        layers, kept = [layer for stage in stages for layer in stage], {*inputs, *outputs}
        maps, size = _lay_out(layers, inputs, kept)
        places, weights = _Table(), _Table()
        self._stages = [np.array([_step(layer, maps, places, weights) for layer in stage], _STEP) for stage in stages]
        self._places, self._weights = places.joined(np.int32), weights.joined(np.float32)
        self._memory = aligned(np.zeros(size, np.float32), writeable=True)
        self.maps = {name: maps[name].view(self._memory) for name in kept}

    def show(self, name: str, image: Image, gain: float = 1.0, offset: float = 0.0) -> None:
        """Fill an input with gain * image + offset."""
        target = self.maps[name]
        side, _, channels = target.shape
        if image.shape != (side - 2, side - 2, channels) or (side - 2) * channels < VECTOR:
            raise ValueError(f"an image of shape {image.shape} does not fit the input {name}")
        _fill(target, np.ascontiguousarray(image), float(gain), float(offset))

    def run(self, stage: int = 0) -> None:
        _run(self._stages[stage], self._places, self._weights, self._memory)


def _lay_out(
    layers: Sequence[Layer], inputs: Mapping[str, tuple[int, int]], kept: Collection[str]
) -> tuple[dict[str, _Map], int]:
    """Where each map lies, and the size of memory. A map takes the place of one of its shape that is read no more."""
    size = 2 * _band(max(side for side, _ in inputs.values())) * _ROW  # two filtered bands come first
    last_readers = {name: layer for layer in layers for name in (layer.source, layer.residual) if name}
    maps: dict[str, _Map] = {}
    spare: list[_Map] = []

    def add(name: str, side: int, channels: int) -> None:
        nonlocal size
        if fitting := [old for old in spare if (old.side, old.channels) == (side, channels)]:
            maps[name] = fitting[-1]  # the one that was used last, and is likeliest to be in the cache
            spare.remove(fitting[-1])
        else:
            maps[name] = _Map(size, side, channels)
            size += whole((side + 3) ** 2 * channels, _LINE)  # a 5 x 5 filter reads a row past the border

    for name, shape in inputs.items():
        add(name, *shape)
        maps[name] = maps[name]._replace(packed=last_readers[name].depthwise is None and last_readers[name].limit > 0)
    for layer in layers:
        ended = [maps[name] for name, reader in last_readers.items() if reader is layer and name not in kept]
        # Without a depthwise filter, the convolution reads the source itself while it writes.
        in_use = [old for old in ended if layer.depthwise is None and old == maps[layer.source]]
        spare += [old for old in ended if old not in in_use]
        add(layer.target, maps[layer.source].side // layer.stride, whole(len(layer.bias), _LINE))
        spare += in_use
    return maps, size


def _band(side: int) -> int:
    """Pixels in a band. It is longer than a row, so the filter reads nothing from before the band before its own."""
    return whole(side + 1, _SHORTEST_BAND)


def _step(layer: Layer, maps: Mapping[str, _Map], places: _Table, weights: _Table) -> tuple[float, ...]:
    """A layer's _STEP, once its places and weights are in their tables."""
    source, residual, target = maps[layer.source], maps[layer.residual or layer.source], maps[layer.target]
    residuals = residual.channels if layer.residual else 0
    tile = next(i for i, (_, width) in enumerate(_TILES) if math.gcd(target.channels, residuals) % width == 0)
    (tile_pixels, tile_width), side = _TILES[tile], len(layer.filters)
    taps, matrix, unit = _arrange(layer, source)
    lists = _locate(layer, source, residual, target, tile_pixels)
    return (
        len(lists[0]), _band(target.side),
        source.channels, (source.side + 2) * source.channels // source.per_lane,
        side, (len(matrix) - 2) // side,
        target.channels, residuals,
        residuals and residual.side > target.side, residuals and residual.side < target.side,
        layer.stride == 1 and target.side % _RUN == 0,
        tile,
        weights.add(_grouped(taps, VECTOR)) if len(taps) else -1,
        weights.add(_grouped(matrix, tile_width)),
        *map(places.add, lists),
        unit,
    )  # fmt: skip


def _locate(layer: Layer, source: _Map, residual: _Map, target: _Map, tile_pixels: int) -> list[Places]:
    """A layer's lists of places, in the order of _STEP. Its last pixel is repeated to fill a tile."""
    pixels = np.arange(whole(target.side**2, tile_pixels), dtype=np.int32).clip(max=target.side**2 - 1)
    cells = np.stack(np.divmod(pixels, target.side))
    windows, results = source.places(*(cells * layer.stride - layer.margin)), target.places(*cells)
    inputs = windows if layer.depthwise is None else pixels % (2 * _band(target.side)) * _ROW
    if not layer.residual or residual.side == target.side:
        return [windows, inputs, residual.places(*cells) if layer.residual else results, *[results] * 4]
    near = cells * residual.side // target.side
    far = near + 1 if residual.side > target.side else (near + cells % 2 * 2 - 1).clip(0, residual.side - 1)
    corners = residual.places(*near), residual.places(near[0], far[1]), residual.places(far[0], near[1])
    return [windows, inputs, results, results, *corners]  # a resized residual waits in the target


def _arrange(layer: Layer, source: _Map) -> tuple[Floats32, Floats32, float]:
    """A layer's depthwise taps, its matrix and its unit. The rows are the biases, the filters, and slopes less one."""
    side, _, inputs, outputs = layer.filters.shape
    bends = np.zeros(outputs, np.float32) if layer.slopes is None else layer.slopes - 1
    taps = np.zeros((0, 0), np.float32) if layer.depthwise is None else layer.depthwise.reshape(9, -1)
    taps, filters = _widened(taps, source.channels), layer.filters.transpose(3, 0, 1, 2)
    filters = _widened(filters, source.channels if side > 1 else whole(inputs, 2))
    if source.packed:
        rows, unit = filters[..., :inputs].reshape(outputs, side, -1), _picture_unit(layer)
        early = (1 - layer.margin) % source.per_lane  # a window may begin in the middle of a lane
        rows = _widened(np.pad(rows, [(0, 0), (0, 0), (early, 0)]), whole(early + side * inputs, source.per_lane))
        matrix = lanes.packed_matrix(layer.bias / unit, rows.reshape(outputs, -1).T / unit)
        return taps, np.vstack([matrix, bends]), unit
    filters = filters.reshape(outputs, -1).T
    if not layer.limit:
        return taps, np.vstack([layer.bias, filters, bends]), 0.0
    # Each input takes over its largest weight, so that all use the integers' range.
    largest, steps = np.abs(filters).max(1).clip(1e-9), _INPUT_STEPS / layer.limit
    matrix = lanes.packed_matrix(layer.bias * steps * _WEIGHT_STEPS, filters / largest[:, None] * _WEIGHT_STEPS)
    taps = taps * _widened(largest, source.channels) * steps
    return taps, np.vstack([matrix, bends]), 1 / (steps * _WEIGHT_STEPS)


def _picture_unit(layer: Layer) -> float:
    """The finest step for the weights of a picture's layer at which they fit 16 bits, and their sums 32."""
    sizes = np.abs(layer.filters)
    largest_sum = (layer.limit * sizes.sum((0, 1, 2)) + np.abs(layer.bias)).max()
    return float(max(sizes.max() / lanes.LARGEST_PACKED, 1.01 * largest_sum / 2**31))


def _widened(values: Floats32, width: int) -> Floats32:
    """A matrix with zeros after each row, up to this width."""
    if values.shape[-1] == width:
        return values
    return np.concatenate([values, np.zeros((*values.shape[:-1], width - values.shape[-1]), np.float32)], axis=-1)


def _grouped(rows: Floats32, width: int) -> Floats32:
    """The first `width` columns of every row, then the next ones, in the order in which the kernel reads them."""
    columns = whole(rows.shape[1], width)
    return _widened(rows, columns).reshape(len(rows), columns // width, width).swapaxes(0, 1).ravel()


# Kernels


# A step, the first pixel of a band, the table of places, the weights and the memory.
_Pass = Callable[[np.record, int, Places, Floats32, Floats32], None]


@kernel
def _fill(target: NDArray[Any], image: Image, gain: float, offset: float) -> None:
    rows, columns, channels = image.shape
    length, pitch = columns * channels, (columns + 2) * channels
    for row in range(rows):
        for first in range(0, length, VECTOR):
            at = min(first, length - VECTOR)  # the last vector overlaps the one before
            values = load(image, row * length + at, VECTOR) * np.float32(gain) + np.float32(offset)
            store(target, (row + 1) * pitch + channels + at, values)


@kernel
def _run(steps: NDArray[np.void], places: Places, weights: Floats32, memory: Floats32) -> None:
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
                    store(memory, spaced(filtered + channel // PACKED_PER_LANE, _ROW, run), lanes.packed(sums))
                else:
                    store(memory, spaced(filtered + channel, _ROW, run), sums)

    filter_band.__qualname__ += f"_{run}"
    return inner_kernel(filter_band)


_filter_runs, _filter_pixels = _depthwise_filter(_RUN), _depthwise_filter(1)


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


_multiply_wide, _multiply_middling, _multiply_narrow = (_multiplier(*tile) for tile in _TILES)
