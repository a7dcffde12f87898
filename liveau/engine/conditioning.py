"""The posterior of a region's shape code when some of its points are hidden.

Its precision is the whole region's less the hidden points' part: A = gram + prior - H' H, where H holds the hidden
rows of the loadings. Cholesky's method subtracts each finished row of the factor in just the same way, so H is stacked
on top of the factor, and one loop does both. The right-hand sides ride along as further columns.
"""

import math

import numpy as np

from liveau.compiled import inner_kernel
from liveau.compiled.lanes import load, spread, store
from liveau.records import Flags, Floats, Floats32

_ROWS, _COLUMNS = 4, 16  # of a tile that stays in registers
_SMALLEST_PIVOT = 1e-6


@inner_kernel
def _width(readout: Floats) -> int:
    return int(readout.shape[0] + readout.shape[1] + _COLUMNS) & -_COLUMNS


@inner_kernel
def work_size(loadings: Floats32, readout: Floats) -> int:
    return (len(loadings) + len(readout) + _ROWS) * _width(readout)


@inner_kernel
def condition(
    loadings: Floats32,
    prior_precision: Floats,
    gram: Floats,
    readout: Floats,
    used: Flags,
    code: Floats32,
    variances: Floats,
    work: Floats32,
) -> None:
    """Turn `code` from the visible points' projection into the posterior mean, and fill the features' variances."""
    (count, feature_count), width, factor = readout.shape, _width(readout), 0
    for row in range(len(loadings)):
        if not used[row // 3]:
            target = work[factor : factor + width]
            for b in range(count):
                target[b] = loadings[row, b]
            for b in range(width - count):
                target[count + b] = 0
            factor += width
    rest = work[factor : factor + (count + _ROWS) * width]
    for i in range(len(rest)):
        rest[i] = 0
    for a in range(count):
        target = rest[a * width :]
        for b in range(np.uint64(a & -8), np.uint64(count)):  # the upper triangle; unsigned, so that it vectorises
            target[b] = gram[a, b]
        target[a] += prior_precision[a]
        target[count] = code[a]
        for feature in range(feature_count):
            target[count + 1 + feature] = readout[a, feature]
            variances[feature] -= readout[a, feature] ** 2 / target[a]  # only what hiding adds counts
    _factorise(work, factor, count, width)
    for a in range(count - 1, -1, -1):
        finished = rest[a * width :]
        remainder, later, solved = finished[count], finished[a + 1 : count], code[a + 1 :]
        for b in range(len(later)):
            remainder -= later[b] * solved[b]
        code[a] = remainder / finished[a]
        for feature in range(feature_count):
            variances[feature] += finished[count + 1 + feature] ** 2
    for feature in range(feature_count):
        variances[feature] = max(variances[feature], 0.0)


@inner_kernel
def _factorise(work: Floats32, factor: int, count: int, width: int) -> None:
    """The `count` rows that begin at `factor` each lose the outer products of all rows above, and are scaled."""
    for first in range(0, count, _ROWS):
        top, columns = factor + first * width, range(first & -_COLUMNS, width, _COLUMNS)
        for column in columns:
            at = top + column
            a, b = load(work, at, _COLUMNS), load(work, at + width, _COLUMNS)
            c, d = load(work, at + 2 * width, _COLUMNS), load(work, at + 3 * width, _COLUMNS)
            for above in range(0, top, width):
                values = load(work, above + column, _COLUMNS)
                a -= values * spread(work, above + first, _COLUMNS)
                b -= values * spread(work, above + first + 1, _COLUMNS)
                c -= values * spread(work, above + first + 2, _COLUMNS)
                d -= values * spread(work, above + first + 3, _COLUMNS)
            store(work, at, a)
            store(work, at + width, b)
            store(work, at + 2 * width, c)
            store(work, at + 3 * width, d)
        for diagonal in range(first, min(first + _ROWS, count)):
            row = factor + diagonal * width
            pivot = work[row + diagonal]
            for above in range(top, row, width):
                pivot -= work[above + diagonal] ** 2
            root = math.sqrt(max(pivot, _SMALLEST_PIVOT))
            for column in columns:
                values = load(work, row + column, _COLUMNS)
                for above in range(top, row, width):
                    values -= load(work, above + column, _COLUMNS) * spread(work, above + diagonal, _COLUMNS)
                store(work, row + column, values * np.float32(1 / root))
            work[row + diagonal] = root
