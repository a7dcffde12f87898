"""A facial region's visible points become a shape code. Hidden points are integrated out under a Gaussian model."""

import math
from typing import NamedTuple

import numpy as np

from liveau.alignment import align
from liveau.compiled import inner_kernel, kernel
from liveau.compiled.lanes import load, spaced, spread, store
from liveau.engine.archive import check_array
from liveau.records import POINT_COUNT, Flags, Floats, Floats32, Integers
from liveau.units import SEEN_THRESHOLD

# Aligning on a part of the region leaves a small rotation (3), shift (3) and scaling, which the code absorbs.
MISALIGNMENT_COUNT = 7
VIEW_COUNT = 2
# One side of the face tells most of an AU's story: `seen` is 0.75 with the other side hidden.
BETTER_SIDE_WEIGHT = 0.75
_LARGEST_CODE = 30.0
_ROWS, _COLUMNS = 4, 16  # of a tile that stays in registers
_SMALLEST_PIVOT = 1e-6


class ShapeModel(NamedTuple):
    """Aligned points are `template + loadings @ code` plus noise, in units of the noise's standard deviation.

    P points, C code entries (the last seven are the misalignment), F features.
    """

    indices: Integers  # (P,) into the 478 landmarks
    template: Floats  # (P, 3)
    loadings: Floats32  # (P, 3, C)
    prior_precision: Floats  # (C,)
    gram: Floats  # (C, C) loadings' loadings; diagonal in its shape part, since the loadings are orthogonal
    whole_solution: Floats32  # (3 P, C): offsets to code when nothing is hidden
    readout: Floats  # (C, F) each feature's linear dependence on the code
    evidence: Floats  # (F, 2, P) each point's share in a feature's evidence, left and right

    @property
    def input_count(self) -> int:
        """Per face: the shape code, the camera's direction, and each feature's hidden share."""
        return len(self.prior_precision) - MISALIGNMENT_COUNT + VIEW_COUNT + len(self.evidence)


def validate(shape: ShapeModel) -> None:
    check_array("region indices", shape.indices, np.int64, None)
    check_array("region prior_precision", shape.prior_precision, np.float64, None)
    points, codes = len(shape.indices), len(shape.prior_precision)
    check_array("region template", shape.template, np.float64, points, 3)
    check_array("region loadings", shape.loadings, np.float32, points, 3, codes)
    check_array("region gram", shape.gram, np.float64, codes, codes)
    check_array("region whole_solution", shape.whole_solution, np.float32, 3 * points, codes)
    check_array("region evidence", shape.evidence, np.float64, None, 2, points)
    check_array("region readout", shape.readout, np.float64, codes, len(shape.evidence))
    if ((shape.indices < 0) | (shape.indices >= POINT_COUNT)).any():
        raise ValueError(f"region indices must lie between 0 and {POINT_COUNT - 1}")
    if codes <= MISALIGNMENT_COUNT or (shape.prior_precision <= 0).any():
        raise ValueError("region prior_precision must be positive, with an entry for at least one shape mode")
    if (shape.evidence < 0).any() or not np.allclose(shape.evidence.sum(2), 1):
        raise ValueError("region evidence must be shares that sum to 1")


def describe(shape: ShapeModel, points: Floats32, visible: Flags) -> tuple[Floats32, Floats]:
    """For N faces: the network's inputs (N, I), and the variance (N, F) that hidden points add to each feature."""
    inputs = np.zeros((len(points), shape.input_count), np.float32)
    variances = np.zeros((len(points), len(shape.evidence)))
    describe_into(*shape, points, visible, inputs, 0, variances, 0)
    return inputs, variances


@kernel
def describe_into(
    indices: Integers,
    template: Floats,
    loadings: Floats32,
    prior_precision: Floats,
    gram: Floats,
    whole_solution: Floats32,
    readout: Floats,
    evidence: Floats,
    points: Floats32,
    visible: Flags,
    all_inputs: Floats32,
    first_input: int,
    all_variances: Floats,
    first_feature: int,
) -> None:
    """`describe` for a ShapeModel's fields, into two arrays of zeros from a given column on."""
    point_count, code_count, by_coordinate = len(indices), len(gram), loadings.reshape(whole_solution.shape)
    mode_count = code_count - MISALIGNMENT_COUNT
    used, aligned, rotation = np.empty(point_count, np.bool_), np.empty((point_count, 3)), np.empty((3, 3))
    code, work = np.empty(code_count, np.float32), np.empty(work_size(by_coordinate, readout), np.float32)
    for face in range(len(points)):
        inputs, variances, hidden_count = all_inputs[face, first_input:], all_variances[face, first_feature:], 0
        for i in range(point_count):
            at = indices[i]
            used[i] = visible[face, at] and math.isfinite(
                points[face, at, 0] + points[face, at, 1] + points[face, at, 2]
            )
            hidden_count += not used[i]
        hidden_shares = inputs[mode_count + VIEW_COUNT :][: len(evidence)]
        most_seen = _hidden_shares(evidence, used, hidden_shares) if hidden_count else 1.0
        if most_seen < SEEN_THRESHOLD:
            continue
        if not align(points[face], indices, used, template, rotation, aligned):
            for feature in range(len(hidden_shares)):
                hidden_shares[feature] = 1
            continue

        projection = by_coordinate if hidden_count else whole_solution
        code[:] = 0
        for i in range(point_count):
            if used[i]:
                x, y = np.float32(aligned[i, 0] - template[i, 0]), np.float32(aligned[i, 1] - template[i, 1])
                z = np.float32(aligned[i, 2] - template[i, 2])
                for c in range(code_count):
                    code[c] += x * projection[3 * i, c] + y * projection[3 * i + 1, c] + z * projection[3 * i + 2, c]
        if hidden_count:
            condition(by_coordinate, prior_precision, gram, readout, used, code, variances, work)
        for c in range(mode_count):
            inputs[c] = min(max(code[c], -_LARGEST_CODE), _LARGEST_CODE)
        # The camera's axis in the face's frame, less the rotation that the code found.
        turn = code[mode_count:]
        inputs[mode_count] = rotation[0, 2] - turn[1] * rotation[2, 2] + turn[2] * rotation[1, 2]
        inputs[mode_count + 1] = rotation[1, 2] - turn[2] * rotation[0, 2] + turn[0] * rotation[2, 2]


@inner_kernel
def _hidden_shares(evidence: Floats, used: Flags, shares: Floats32) -> float:
    """Fill each feature's 1 - seen, and return the largest seen."""
    most_seen = 0.0
    for feature in range(len(evidence)):
        left = right = 0.0
        for i in range(len(used)):
            hidden = 0.0 if used[i] else 1.0
            left += hidden * evidence[feature, 0, i]
            right += hidden * evidence[feature, 1, i]
        shares[feature] = min(led_mean(left, right, 1 - BETTER_SIDE_WEIGHT), 1)
        most_seen = max(most_seen, 1 - shares[feature])
    return most_seen


@inner_kernel
def led_mean(first: float, second: float, lead_share: float) -> float:
    """A weighted mean in which the larger of the two has this share."""
    return min(first, second) + lead_share * abs(first - second)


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
    """Turn `code` from the visible points' projection into the posterior mean, and fill the features' variances.

    The posterior's precision is the whole region's less the hidden points' part: A = gram + prior - H' H, where H holds
    the hidden rows of the loadings. Cholesky's method subtracts each finished row of the factor in just the same way,
    so H is stacked on top of the factor, and one loop does both. The right-hand sides ride along as further columns.
    """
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
            rows = spaced(top + column, width, _ROWS)
            tile = load(work, rows, _COLUMNS)
            for above in range(0, top, width):
                tile -= load(work, above + column, _COLUMNS) * spread(work, spaced(above + first, 1, _ROWS), _COLUMNS)
            store(work, rows, tile)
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
