"""A facial region's visible points become a shape code. Hidden points are integrated out under a Gaussian model."""

import math
from typing import NamedTuple

import numpy as np

from liveau.alignment import align
from liveau.compiled import kernel
from liveau.engine.archive import check_array
from liveau.records import POINT_COUNT, Flags, Floats, Integers, Singles
from liveau.units import SEEN_THRESHOLD

# Aligning on a part of the region leaves a small rotation (3), shift (3) and scaling, which the code absorbs.
MISALIGNMENT_COUNT = 7
VIEW_COUNT = 2
# One side of the face tells most of an AU's story: `seen` is 0.75 with the other side hidden.
_BETTER_SIDE_WEIGHT = 0.75
_LARGEST_CODE, _SMALLEST_PIVOT = 30.0, 1e-6


class ShapeModel(NamedTuple):
    """Aligned points are `template + loadings @ code` plus noise, in units of the noise's standard deviation.

    P points, C code entries (the last seven are the misalignment), F features.
    """

    indices: Integers  # (P,) into the 478 landmarks
    template: Floats  # (P, 3)
    loadings: Singles  # (P, 3, C)
    prior_precision: Floats  # (C,)
    gram: Floats  # (C, C) loadings' loadings; diagonal in its shape part, since the loadings are orthogonal
    whole_solution: Singles  # (3 P, C): offsets to code when nothing is hidden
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


def describe(shape: ShapeModel, points: Singles, visible: Flags) -> tuple[Singles, Floats]:
    """For N faces: the network's inputs (N, I), and the variance (N, F) that hidden points add to each feature."""
    inputs = np.zeros((len(points), shape.input_count), np.float32)
    variances = np.zeros((len(points), len(shape.evidence)))
    _describe(*shape, points, visible, inputs, variances)
    return inputs, variances


@kernel
def _describe(
    indices: Integers,
    template: Floats,
    loadings: Singles,
    prior_precision: Floats,
    gram: Floats,
    whole_solution: Singles,
    readout: Floats,
    evidence: Floats,
    points: Singles,
    visible: Flags,
    inputs: Singles,
    variances: Floats,
) -> None:
    point_count, _, code_count = loadings.shape
    mode_count = code_count - MISALIGNMENT_COUNT
    used, aligned, rotation = np.empty(point_count, np.bool_), np.empty((point_count, 3)), np.empty((3, 3))
    code = np.empty(code_count, np.float32)
    for face in range(len(points)):
        hidden_count = 0
        for i in range(point_count):
            point = points[face, indices[i]]
            used[i] = visible[face, indices[i]] and math.isfinite(point[0] + point[1] + point[2])
            hidden_count += not used[i]
        hidden_shares = inputs[face, mode_count + VIEW_COUNT :]
        most_seen = _hidden_shares(evidence, used, hidden_shares)
        if most_seen < SEEN_THRESHOLD:
            continue
        if not align(points[face], indices, used, template, rotation, aligned):
            for feature in range(len(hidden_shares)):
                hidden_shares[feature] = 1
            continue

        few_hidden = 3 * hidden_count < code_count
        projection = whole_solution if few_hidden else loadings.reshape(-1, code_count)
        for c in range(code_count):
            code[c] = 0
        for i in range(point_count):
            if used[i]:
                for axis in range(3):
                    offset, row = np.float32(aligned[i, axis] - template[i, axis]), projection[3 * i + axis]
                    for c in range(code_count):
                        code[c] += offset * row[c]
        if not few_hidden:
            _solve_for_code(loadings, prior_precision, gram, readout, used, code, variances[face])
        elif hidden_count:
            _solve_for_points(loadings, whole_solution, readout, used, hidden_count, code, variances[face])
        for c in range(mode_count):
            inputs[face, c] = min(max(code[c], -_LARGEST_CODE), _LARGEST_CODE)
        # The camera's axis in the face's frame, less the rotation that the code found.
        turn = code[mode_count:]
        inputs[face, mode_count] = rotation[0, 2] - turn[1] * rotation[2, 2] + turn[2] * rotation[1, 2]
        inputs[face, mode_count + 1] = rotation[1, 2] - turn[2] * rotation[0, 2] + turn[0] * rotation[2, 2]


@kernel
def _hidden_shares(evidence: Floats, used: Flags, shares: Singles) -> float:
    """Fill each feature's 1 - seen, and return the largest seen."""
    most_seen = 0.0
    for feature in range(len(evidence)):
        left = right = 0.0
        for i in range(len(used)):
            hidden = 0.0 if used[i] else 1.0
            left += hidden * evidence[feature, 0, i]
            right += hidden * evidence[feature, 1, i]
        shares[feature] = min(_BETTER_SIDE_WEIGHT * min(left, right) + (1 - _BETTER_SIDE_WEIGHT) * max(left, right), 1)
        most_seen = max(most_seen, 1 - shares[feature])
    return most_seen


@kernel
def _solve_for_code(
    loadings: Singles,
    prior_precision: Floats,
    gram: Floats,
    readout: Floats,
    used: Flags,
    code: Singles,
    variances: Floats,
) -> None:
    """Turn `code` from the visible points' projection into the posterior mean, and fill the features' variances.

    The posterior precision is the whole region's less the hidden points' part.
    """
    count, feature_count = readout.shape
    system, row = np.empty((count, count + 1 + feature_count)), np.empty((3, count))
    for a in range(count):
        for b in range(count):
            system[a, b] = gram[a, b]
        system[a, a] += prior_precision[a]
        system[a, count] = code[a]
        for feature in range(feature_count):
            system[a, count + 1 + feature] = readout[a, feature]
            variances[feature] -= readout[a, feature] ** 2 / system[a, a]  # only what hiding adds counts
    for i in range(len(used)):
        if not used[i]:
            for axis in range(3):
                for c in range(count):
                    row[axis, c] = loadings[i, axis, c]
            for a in range(count):
                x, y, z = row[0, a], row[1, a], row[2, a]
                for b in range(np.uint64(a & -4), np.uint64(count)):  # unsigned, so that the loop vectorises
                    system[a, b] -= x * row[0, b] + y * row[1, b] + z * row[2, b]
    _solve(system, variances)
    for a in range(count):
        code[a] = system[a, count]


@kernel
def _solve_for_points(
    loadings: Singles,
    whole_solution: Singles,
    readout: Floats,
    used: Flags,
    hidden_count: int,
    code: Singles,
    variances: Floats,
) -> None:
    """The same answer by Woodbury's identity, from a system the size of the hidden coordinates.

    `code` comes in as the solution with the hidden points at the template. They go where the final code puts them.
    """
    (code_count, feature_count), count = readout.shape, 3 * hidden_count
    system, rows, filled = np.zeros((count, count + 1 + feature_count)), np.empty(count, np.int64), 0
    for row in range(len(whole_solution)):
        if not used[row // 3]:
            rows[filled], filled = row, filled + 1
    for a in range(count):
        loading, own = loadings[rows[a] // 3, rows[a] % 3], whole_solution[rows[a]]
        system[a, a] = 1
        for b in range(a, count + 1):
            other, total = whole_solution[rows[b]] if b < count else code, np.float32(0)
            for c in range(code_count):
                total += loading[c] * other[c]
            system[a, b] += -total if b < count else total
        for c in range(code_count):
            for feature in range(feature_count):
                system[a, count + 1 + feature] += own[c] * readout[c, feature]
    _solve(system, variances)
    for a in range(count):
        for c in range(code_count):
            code[c] += np.float32(system[a, count]) * whole_solution[rows[a], c]


@kernel
def _solve(system: Floats, variances: Floats) -> None:
    """`system` is [A | b | R], with A positive definite and given by its upper triangle.

    Replaces b by the solution of A x = b, and adds r' inv(A) r for each column r of R to `variances`.
    """
    count, width = system.shape
    for a in range(count):
        pivot = system[a, a] = max(system[a, a], _SMALLEST_PIVOT)
        for below in range(a + 1, count):
            factor, source, target = system[a, below] / pivot, system[a], system[below]
            for b in range(np.uint64(below), np.uint64(width)):
                target[b] -= factor * source[b]
        for feature in range(len(variances)):
            variances[feature] += system[a, count + 1 + feature] ** 2 / pivot
    for a in range(count - 1, -1, -1):
        remainder = system[a, count]
        for b in range(a + 1, count):
            remainder -= system[a, b] * system[b, count]
        system[a, count] = remainder / system[a, a]
    for feature in range(len(variances)):
        variances[feature] = max(variances[feature], 0.0)
