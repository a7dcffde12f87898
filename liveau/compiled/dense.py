"""Fully connected layers for one face at a time.

Reading the weights takes longer than multiplying them, so they are kept as 16-bit integers, in the order of use.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from liveau.compiled import inner_kernel
from liveau.compiled.lanes import VECTOR, aligned, grouped, larger, load, spaced, spread, store, summed, whole, zeros

Singles = NDArray[np.float32]
# A row for each layer: its inputs, its outputs, and where it starts in the other two arrays. Those hold each layer's
# weights, and the step of each input's weights followed by the biases.
Layers = tuple[NDArray[np.int64], NDArray[np.int16], Singles]

_ROWS = 8  # inputs that are multiplied side by side, so that no sum waits for another
_STEPS = np.iinfo(np.int16).max


def pack_layers(layers: Iterable[Singles]) -> Layers:
    """For `dense`. Each layer is (inputs + 1, outputs), its last row the bias."""
    table, weights, singles, weight_count, single_count = [], [], [], 0, 0
    for layer in layers:
        inputs, outputs = len(layer) - 1, layer.shape[1]
        matrix = np.zeros((whole(inputs, _ROWS) + 1, whole(outputs, VECTOR)), np.float32)
        matrix[:inputs, :outputs], matrix[-1, :outputs] = layer[:-1], layer[-1]
        steps = (np.abs(matrix[:-1]).max(1, initial=0) / _STEPS).clip(np.finfo(np.float32).tiny)
        weights.append(np.rint(grouped(matrix[:-1] / steps[:, None], VECTOR)).astype(np.int16))
        singles.append(np.append(steps, matrix[-1]))
        table.append((inputs, outputs, weight_count, single_count))
        weight_count, single_count = weight_count + len(weights[-1]), single_count + len(singles[-1])
    return np.array(table, np.int64), aligned(np.concatenate(weights)), aligned(np.concatenate(singles))


@inner_kernel
def widest(layers: Layers) -> int:
    """Enough room for the inputs and the outputs of any one layer."""
    table, most = layers[0], 0
    for index in range(len(table)):
        most = max(most, table[index, 0] + table[index, 1])
    return most + _ROWS + VECTOR


@inner_kernel
def dense(layers: Layers, index: int, given: Singles, made: Singles, rectify: bool, work: Singles) -> None:
    """Fill the start of `made` from the start of `given`, which may be the same array. `work` is `widest` long."""
    table, weights, singles = layers
    inputs, outputs, cursor, steps = table[index, 0], table[index, 1], table[index, 2], table[index, 3]
    rows, floor = whole(inputs, _ROWS), np.float32(0 if rectify else -np.inf)
    for i in range(np.uintp(inputs)):
        work[i] = given[i] * singles[np.uintp(steps + np.intp(i))]
    for i in range(np.uintp(inputs), np.uintp(rows)):
        work[i] = 0
    for column in range(0, outputs, VECTOR):
        sums = zeros(_ROWS, VECTOR)
        for row in range(0, rows, _ROWS):
            sums += spread(work, spaced(row, 1, _ROWS), VECTOR) * load(weights, spaced(cursor, VECTOR, _ROWS), VECTOR)
            cursor += _ROWS * VECTOR
        store(work, rows + column, larger(summed(sums) + load(singles, steps + rows + column, VECTOR), floor))
    for i in range(np.uintp(outputs)):
        made[i] = work[np.uintp(rows + np.intp(i))]
