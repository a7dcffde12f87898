"""A facial region's visible points become a shape code. Hidden points are integrated out under a Gaussian model."""

import math
from typing import NamedTuple

import numpy as np

from liveau.alignment import align
from liveau.compiled import inner_kernel, kernel
from liveau.compiled.lanes import load, spaced, spread, store, whole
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


# What `describe_into` reads of a ShapeModel: its indices, template and evidence, its whole solution, the precision
# (3 P, 3 P) of the points' offsets, and each feature's dependence (3 P, F) on them.
Describer = tuple[Integers, Floats, Floats, Floats32, Floats32, Floats32]


def describer(shape: ShapeModel) -> Describer:
    solution = shape.whole_solution.astype(float)
    with np.errstate(over="ignore"):  # odd values in a model file end as features that are missing
        precision = np.eye(len(solution)) - shape.loadings.reshape(solution.shape) @ solution.T
        precision, dependence = (matrix.astype(np.float32) for matrix in (precision, solution @ shape.readout))
    return shape.indices, shape.template, shape.evidence, shape.whole_solution, precision, dependence


def describe(shape: ShapeModel, points: Floats32, visible: Flags) -> tuple[Floats32, Floats]:
    """For N faces: the network's inputs (N, I), and the variance (N, F) that hidden points add to each feature."""
    inputs = np.zeros((len(points), shape.input_count), np.float32)
    variances = np.zeros((len(points), len(shape.evidence)))
    describe_into(describer(shape), points, visible, inputs, 0, variances, 0)
    return inputs, variances


@kernel
def describe_into(
    shape: Describer,
    points: Floats32,
    visible: Flags,
    all_inputs: Floats32,
    first_input: int,
    all_variances: Floats,
    first_feature: int,
) -> None:
    """`describe`, into two arrays of zeros, each from a given column on."""
    indices, template, evidence, solution, precision, dependence = shape
    point_count, code_count = len(indices), solution.shape[1]
    mode_count = code_count - MISALIGNMENT_COUNT
    used, aligned, rotation = np.empty(point_count, np.bool_), np.empty((point_count, 3)), np.empty((3, 3))
    code, offsets = np.empty(code_count, np.float32), np.empty(3 * point_count, np.float32)
    for face in range(len(points)):
        inputs, variances, hidden_count = all_inputs[face, first_input:], all_variances[face, first_feature:], 0
        for i in range(point_count):
            at = np.uintp(indices[i])
            total = points[face, at, 0] + points[face, at, 1] + points[face, at, 2]
            used[i] = visible[face, at] and math.isfinite(total)
            hidden_count += not used[i]
        hidden_shares = inputs[mode_count + VIEW_COUNT :][: len(evidence)]
        most_seen = _hidden_shares(evidence, used, hidden_shares) if hidden_count else 1.0
        if most_seen < SEEN_THRESHOLD:
            continue
        if not align(points[face], indices, used, template, rotation, aligned):
            hidden_shares[:] = 1
            continue

        for i in range(point_count):
            for axis in range(3):
                offsets[3 * i + axis] = aligned[i, axis] - template[i, axis] if used[i] else 0
        if hidden_count:
            fill_in(precision, dependence, used, offsets, variances)
        code[:] = 0
        for i in range(point_count):
            x, y, z = offsets[3 * i], offsets[3 * i + 1], offsets[3 * i + 2]
            for c in range(code_count):
                code[c] += x * solution[3 * i, c] + y * solution[3 * i + 1, c] + z * solution[3 * i + 2, c]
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
def fill_in(precision: Floats32, dependence: Floats32, used: Flags, offsets: Floats32, variances: Floats) -> None:
    """Replace the hidden points' offsets, which are zero, by their means given the rest. Add up features' variances.

    Given the visible points, the hidden ones are Gaussian, and their precision is their own part of the whole one.
    Cholesky's method factors that part, and the right-hand sides ride along as further columns.
    """
    hidden, count, feature_count = np.empty(len(offsets), np.uint32), 0, dependence.shape[1]
    for row in range(len(offsets)):
        hidden[count] = row
        count += not used[row // 3]
    width = whole(count + 1 + feature_count, _COLUMNS)
    work, means = np.zeros((count + _ROWS, width), np.float32), np.empty(count, np.float32)
    for a in range(count):
        row, pull = hidden[a], np.float32(0)
        for b in range(np.uintp(a), np.uintp(count)):
            work[a, b] = precision[row, hidden[b]]
        for i in range(len(offsets)):
            pull -= precision[row, i] * offsets[i]
        work[a, count] = pull
        for feature in range(feature_count):
            work[a, count + 1 + feature] = dependence[row, feature]
    _factorise(work.ravel(), count, width)
    for a in range(count - 1, -1, -1):
        remainder = work[a, count]
        for b in range(np.uintp(a + 1), np.uintp(count)):
            remainder -= work[a, b] * means[b]
        offsets[hidden[a]] = means[a] = remainder / work[a, a]
        for feature in range(feature_count):
            variances[feature] += work[a, count + 1 + feature] ** 2


@inner_kernel
def _factorise(work: Floats32, count: int, width: int) -> None:
    """Each of the first `count` rows loses the outer products of all rows above, and is scaled."""
    for first in range(0, count, _ROWS):
        top, columns = first * width, range(first & -_COLUMNS, width, _COLUMNS)
        for column in columns:
            rows = spaced(top + column, width, _ROWS)
            tile = load(work, rows, _COLUMNS)
            for above in range(0, top, width):
                tile -= load(work, above + column, _COLUMNS) * spread(work, spaced(above + first, 1, _ROWS), _COLUMNS)
            store(work, rows, tile)
        for diagonal in range(first, min(first + _ROWS, count)):
            row = diagonal * width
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
