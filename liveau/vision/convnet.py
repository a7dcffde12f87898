"""A network of fused layers, laid out in memory for the kernel in liveau.vision.convolution."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from liveau.records import Floats32
from liveau.vision.convolution import BAND, DEPTHWISE_CHANNELS, PLACE, STEP, TILE_CHANNELS, TILE_PIXELS, run_steps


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

    A map is (side + 2, side + 2, channels): it has a border of zeros, which must stay, and spare channels up to a tile.
    """

    def __init__(self, stages: Sequence[Sequence[Layer]], inputs: Mapping[str, tuple[int, int]]) -> None:
        """`inputs` gives the side and the channels of each map that no layer makes."""
        self._widest = max(layer.filters.shape[2] for stage in stages for layer in stage)
        self._used = 2 * BAND * _whole(self._widest, TILE_CHANNELS)  # a band's filtered and pooled pixels come first
        self._maps = {name: self._reserve(*shape) for name, shape in inputs.items()}
        weights: list[Floats32] = []
        places: list[NDArray[np.void]] = []
        self._stages = [np.array([self._step(layer, places, weights) for layer in stage], STEP) for stage in stages]
        self._places, self._memory = np.concatenate(places), _aligned_zeros(self._used)
        self._weights = np.concatenate(weights, out=_aligned_zeros(sum(map(len, weights))))
        self._weights.flags.writeable = False
        self.maps = {
            name: self._memory[start : start + (side + 2) ** 2 * channels].reshape(side + 2, side + 2, channels)
            for name, (start, side, channels) in self._maps.items()
        }

    def run(self, stage: int) -> None:
        run_steps(self._stages[stage], self._places, self._weights, self._memory)

    def _reserve(self, side: int, channels: int) -> _Map:
        start = self._used
        self._used += _whole((side + 2) ** 2 * channels, TILE_CHANNELS)
        return _Map(start, side, channels)

    def _step(self, layer: Layer, places: list[NDArray[np.void]], weights: list[Floats32]) -> tuple[int, ...]:
        source, filter_side = self._maps[layer.source], len(layer.filters)
        side = source.side // layer.stride
        target = self._maps[layer.target] = self._reserve(side, _whole(len(layer.bias), TILE_CHANNELS))
        first, pooled = sum(map(len, places)), layer.residual and layer.stride == 2
        places.append(self._locate(layer, source, target, pooled))
        depthwise = -1
        if layer.depthwise is not None:
            depthwise = sum(map(len, weights))
            weights.append(_grouped(layer.depthwise.reshape(9, -1), DEPTHWISE_CHANNELS))
        filters, bends = sum(map(len, weights)), 0 * layer.bias if layer.slopes is None else layer.slopes - 1
        weights.append(_grouped(np.vstack([layer.bias, layer.filters.reshape(-1, len(bends)), bends]), TILE_CHANNELS))
        shape = source.channels, target.channels, (source.side + 2) * source.channels, filter_side
        return first, first + len(places[-1]), *shape, source.channels * layer.residual, pooled, depthwise, filters

    def _locate(self, layer: Layer, source: _Map, target: _Map, pooled: bool) -> NDArray[np.void]:
        pixels = np.arange(_whole(target.side**2, TILE_PIXELS)).clip(max=target.side**2 - 1)  # the last fills its tile
        rows, columns = np.divmod(pixels, target.side)
        before = int(layer.padded and layer.stride == 1)  # a strided filter is padded at its far edges only
        in_band = pixels % BAND * source.channels
        places = np.empty(len(pixels), PLACE)
        places["corner"] = source.offsets(rows * layer.stride - before, columns * layer.stride - before)
        places["input"] = places["corner"] if layer.depthwise is None else in_band
        places["residual"] = in_band + BAND * self._widest if pooled else source.offsets(rows, columns)
        places["output"] = target.offsets(rows, columns)
        return places


def _whole(count: int, unit: int) -> int:
    return -(-count // unit) * unit


def _grouped(rows: Floats32, width: int) -> Floats32:
    """The first `width` columns of every row, then the next ones, in the order in which the kernel reads them."""
    padded = np.zeros((len(rows), _whole(rows.shape[1], width)), np.float32)
    padded[:, : rows.shape[1]] = rows
    return padded.reshape(len(rows), -1, width).transpose(1, 0, 2).ravel()


def _aligned_zeros(count: int) -> Floats32:
    """A vector that straddles two cache lines costs two loads."""
    spare = np.zeros(count + TILE_CHANNELS, np.float32)
    return spare[-spare.ctypes.data // spare.itemsize % TILE_CHANNELS :][:count]
