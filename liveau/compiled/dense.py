"""A fully connected layer for one face at a time."""

import numpy as np
from numpy.typing import NDArray

from liveau.compiled import inner_kernel
from liveau.compiled.lanes import larger, load, spread, store

_WIDE, _NARROW = 64, 16  # outputs that stay in registers


@inner_kernel
def dense(
    given: NDArray[np.float32],
    layer: NDArray[np.float32],
    made: NDArray[np.float32],
    rectify: bool,
    rows: NDArray[np.int64],
) -> None:
    """Fill `made` from `given` and a `layer` of (inputs + 1, outputs), whose last row, the bias, may be absent.

    Zero inputs, half of all after a rectifier, are skipped. `rows` is room for the numbers of the others.
    """
    count, width, floor = np.uintp(0), len(made), np.float32(0 if rectify else -np.inf)
    for i in range(len(given)):
        rows[count] = i
        count += np.uintp(given[i] != 0)
    bias, has_bias = (len(layer) - 1) * width, np.float32(len(layer) > len(given))
    wide = width & -_WIDE
    for column in range(0, wide, _WIDE):
        sums = load(layer, bias + column, _WIDE) * has_bias
        for k in range(count):
            sums += spread(given, rows[k], _WIDE) * load(layer, rows[k] * width + column, _WIDE)
        store(made, column, larger(sums, floor))
    for first in range(wide, width if width >= _NARROW else 0, _NARROW):
        column = min(first, width - _NARROW)  # the last vector overlaps the one before
        rest = load(layer, bias + column, _NARROW) * has_bias
        for k in range(count):
            rest += spread(given, rows[k], _NARROW) * load(layer, rows[k] * width + column, _NARROW)
        store(made, column, larger(rest, floor))
    for column in range(width if width < _NARROW else 0):
        last = layer[-1, column] * has_bias
        for k in range(count):
            last += given[rows[k]] * layer[rows[k], column]
        made[column] = max(last, floor)
