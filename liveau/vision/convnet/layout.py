"""Where a network's maps lie in memory, where each pixel is read and written, and the order of the weights."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from liveau.compiled import lanes
from liveau.compiled.lanes import PACKED_PER_LANE, VECTOR, aligned, grouped, whole, widened
from liveau.records import Floats32
from liveau.vision.convnet.kernels import FILTERED_SIZE, RUN, STEP, TILES, Places
from liveau.vision.convnet.layers import Layer

_LINE = 16  # singles in a cache line. A layer's channels are rounded up to whole lines.
_SHORTEST_BAND = 48  # pixels: a whole number of any tile
# After a depthwise filter, these 16-bit integers stand for the limit and for the largest weight. Sums have 32 bits.
_INPUT_STEPS, _WEIGHT_STEPS = 2**15, 2**14


class Map(NamedTuple):
    """A square of pixels in memory, inside a border of zeros."""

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


class Table:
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


def place_maps(
    layers: Sequence[Layer], inputs: Mapping[str, tuple[int, int]], kept: Collection[str]
) -> tuple[dict[str, Map], int]:
    """Where each map lies, and the size of memory. A map takes the place of one of its shape that is read no more."""
    size = 2 * _band(max(side for side, _ in inputs.values())) * FILTERED_SIZE  # two filtered bands come first
    last_readers = {name: layer for layer in layers for name in (layer.source, layer.residual) if name}
    maps: dict[str, Map] = {}
    spare: list[Map] = []

    def add(name: str, side: int, channels: int) -> None:
        nonlocal size
        if fitting := [old for old in spare if (old.side, old.channels) == (side, channels)]:
            maps[name] = fitting[-1]  # the one that was used last, and is likeliest to be in the cache
            spare.remove(fitting[-1])
        else:
            maps[name] = Map(size, side, channels)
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


def make_step(layer: Layer, maps: Mapping[str, Map], places: Table, weights: Table) -> tuple[float, ...]:
    """A layer's STEP, once its places and weights are in their tables."""
    source, target, residual = maps[layer.source], maps[layer.target], maps.get(layer.residual or "")
    residuals, side = residual.channels if residual else 0, len(layer.filters)
    tile = next(at for at, (_, width) in enumerate(TILES) if math.gcd(target.channels, residuals) % width == 0)
    tile_pixels, tile_width = TILES[tile]
    arrange = _picture_weights if source.packed else _rounded_weights if layer.limit else _single_weights
    taps, matrix, unit = arrange(layer, source)
    bends = np.zeros_like(layer.bias) if layer.slopes is None else layer.slopes - 1
    lists = _list_places(layer, source, residual or target, target, tile_pixels)
    fields = {
        "pixels": len(lists["result"]),
        "band": _band(target.side),
        "channels": source.channels,
        "pitch": (source.side + 2) * source.channels // source.per_lane,
        "side": side,
        "length": (len(matrix) - 1) // side,
        "outputs": target.channels,
        "residuals": residuals,
        "tile": tile,
        "unit": unit,
        "pooled": (residual or target).side > target.side,
        "enlarged": (residual or target).side < target.side,
        "in_runs": layer.stride == 1 and target.side % RUN == 0,
        "depthwise": -1 if taps is None else weights.add(grouped(taps, VECTOR)),
        "filters": weights.add(grouped(np.vstack([matrix, bends]), tile_width)),
    } | {name: places.add(listed) for name, listed in lists.items()}
    return tuple(fields.get(name, 0) for name in STEP.names or ())


def _list_places(layer: Layer, source: Map, residual: Map, target: Map, tile_pixels: int) -> dict[str, Places]:
    """A layer's lists of places, by their names in STEP. Its last pixel is repeated to fill a tile."""
    pixels = np.arange(whole(target.side**2, tile_pixels), dtype=np.int32).clip(max=target.side**2 - 1)
    cells = np.stack(np.divmod(pixels, target.side))
    lists = {"window": source.places(*(cells * layer.stride - layer.margin)), "result": target.places(*cells)}
    filtered = pixels % (2 * _band(target.side)) * FILTERED_SIZE
    lists["input"] = lists["window"] if layer.depthwise is None else filtered
    if residual.side == target.side:
        return lists | {"residual": residual.places(*cells)}
    near = cells * residual.side // target.side
    far = near + 1 if residual.side > target.side else (near + cells % 2 * 2 - 1).clip(0, residual.side - 1)
    return lists | {
        "residual": lists["result"],  # once it is resized, it waits in the target
        "nearest": residual.places(*near),
        "beside": residual.places(near[0], far[1]),
        "below": residual.places(far[0], near[1]),
    }


class _Weights(NamedTuple):
    taps: Floats32 | None  # (9, channels) of the depthwise filter
    matrix: Floats32  # a row of biases, then a row for each lane of the convolution's input
    unit: float = 0.0  # as in STEP


def _single_weights(layer: Layer, source: Map) -> _Weights:
    side, _, inputs, outputs = layer.filters.shape
    # A larger filter runs over whole pixels, with their spare channels. Packing needs an even number.
    filters = widened(layer.filters.transpose(3, 0, 1, 2), source.channels if side > 1 else whole(inputs, 2))
    taps = None if layer.depthwise is None else widened(layer.depthwise.reshape(9, -1), source.channels)
    return _Weights(taps, np.vstack([layer.bias, filters.reshape(outputs, -1).T]))


def _rounded_weights(layer: Layer, source: Map) -> _Weights:
    """The depthwise filter scales each input by its largest weight, so that all use the integers' range."""
    taps, matrix, _ = _single_weights(layer, source)
    largest, steps = np.abs(matrix[1:]).max(1).clip(1e-9), _INPUT_STEPS / layer.limit
    matrix = lanes.packed_matrix(layer.bias * steps * _WEIGHT_STEPS, matrix[1:] / largest[:, None] * _WEIGHT_STEPS)
    return _Weights(
        cast(Floats32, taps) * widened(largest, source.channels) * steps, matrix, 1 / (steps * _WEIGHT_STEPS)
    )


def _picture_weights(layer: Layer, source: Map) -> _Weights:
    """The weights get the finest step at which they fit 16 bits, and their sums 32."""
    (side, _, inputs, outputs), sizes = layer.filters.shape, np.abs(layer.filters)
    largest_sum = (layer.limit * sizes.sum((0, 1, 2)) + np.abs(layer.bias)).max()
    unit = float(max(sizes.max() / lanes.LARGEST_PACKED, 1.01 * largest_sum / 2**31))
    early = (1 - layer.margin) % source.per_lane  # a window may begin in the middle of a lane
    rows = np.zeros((side, whole(early + side * inputs, source.per_lane), outputs), np.float32)
    rows[:, early : early + side * inputs] = layer.filters.reshape(side, -1, outputs)
    return _Weights(None, lanes.packed_matrix(layer.bias / unit, rows.reshape(-1, outputs) / unit), unit)
