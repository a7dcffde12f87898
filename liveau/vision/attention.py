"""The steps between the mesh's trunk and its heads: cut patches around the lips and eyes, then put the results back.

They stand in for MediaPipe's three custom operators.
"""

import math

import numpy as np

from liveau.compiled import inner_kernel, kernel
from liveau.compiled.lanes import VECTOR, load, store
from liveau.records import Floats, Floats32, Integers

_PATCH_MARGIN = 1.5
_FEATURE_STRIDE = 4
# Each iris takes its depth from the first points of its eye's subset, which outline the lids.
_LID_POINTS = 16
_FIRST_IRIS, _IRIS_POINTS = 468, 5

Maps = tuple[Floats32, ...]


@inner_kernel
def sample_features(features: Floats32, x: float, y: float, target: Floats32, start: int = 0) -> None:
    """Sample a layer's map bilinearly, with zeros outside it, into a contiguous `target` from its value `start` on."""
    side, _, channels = features.shape
    last = side - 3
    if not (0 <= x <= last and 0 <= y <= last):
        for channel in range(0, channels, VECTOR):
            store(target, start + channel, load(features, channel, VECTOR))  # from the border
        return
    column, row = min(int(x), last - 1), min(int(y), last - 1)
    across, down = np.float32(x - column), np.float32(y - row)
    for channel in range(0, channels, VECTOR):
        top = ((row + 1) * side + column + 1) * channels + channel
        bottom = top + side * channels
        a, b = load(features, top, VECTOR), load(features, top + channels, VECTOR)
        c, d = load(features, bottom, VECTOR), load(features, bottom + channels, VECTOR)
        upper, lower = a + (b - a) * across, c + (d - c) * across
        store(target, start + channel, upper + (lower - upper) * down)


@kernel
def cut_patches(
    mesh: Floats32, features: Floats32, subsets: Integers, levellers: Integers, patches: Maps, placements: Floats
) -> None:
    """Fill `patches` and each part's 2 x 3 map from patch to crop pixels.

    A patch bounds its part's points (`subsets`, padded with -1), turned so that its two `levellers` are level.
    """
    size = len(patches[0]) - 2
    for part in range(len(subsets)):
        left, right = mesh[levellers[part, 0]], mesh[levellers[part, 1]]
        angle = math.atan2(right[1] - left[1], right[0] - left[0])
        cos, sin = math.cos(angle), math.sin(angle)
        low_u = low_v = math.inf
        high_u = high_v = -math.inf
        for point in subsets[part]:
            if point >= 0:
                u, v = cos * mesh[point, 0] + sin * mesh[point, 1], cos * mesh[point, 1] - sin * mesh[point, 0]
                low_u, high_u, low_v, high_v = min(low_u, u), max(high_u, u), min(low_v, v), max(high_v, v)
        step_u, step_v = _PATCH_MARGIN * (high_u - low_u) / size, _PATCH_MARGIN * (high_v - low_v) / size
        first_u, first_v = (low_u + high_u - step_u * size) / 2, (low_v + high_v - step_v * size) / 2
        patch, place = patches[part], placements[part]
        place[0, 0], place[0, 1], place[0, 2] = cos * step_u, -sin * step_v, cos * first_u - sin * first_v
        place[1, 0], place[1, 1], place[1, 2] = sin * step_u, cos * step_v, sin * first_u + cos * first_v
        for row in range(size):
            for column in range(size):
                x = place[0, 0] * (column + 0.5) + place[0, 1] * (row + 0.5) + place[0, 2]
                y = place[1, 0] * (column + 0.5) + place[1, 1] * (row + 0.5) + place[1, 2]
                x, y = x / _FEATURE_STRIDE - 0.5, y / _FEATURE_STRIDE - 0.5  # from pixel edges to pixel centres
                sample_features(features, x, y, patch, ((row + 1) * (size + 2) + column + 1) * patch.shape[2])


@kernel
def merge_parts(mesh: Floats32, parts: Maps, subsets: Integers, placements: Floats, points: Floats32) -> None:
    """Fill `points` (478, 3) with the mesh, then with `parts`, each (n, 2): lips, two eyes, two irises."""
    for point in range(len(mesh)):
        for axis in range(3):
            points[point, axis] = mesh[point, axis]
    for part in range(len(parts)):
        is_iris = part >= len(subsets)
        patch = part - 2 if is_iris else part
        place = placements[patch]
        depth = 0.0
        for i in range(_LID_POINTS):
            depth += mesh[subsets[patch, i], 2] / _LID_POINTS
        for i in range(_IRIS_POINTS if is_iris else subsets.shape[1]):
            point = _FIRST_IRIS + (patch - 1) * _IRIS_POINTS + i if is_iris else subsets[part, i]
            if point >= 0:
                column, row = parts[part][i, 0] / _FEATURE_STRIDE, parts[part][i, 1] / _FEATURE_STRIDE
                for axis in range(2):
                    points[point, axis] = place[axis, 0] * column + place[axis, 1] * row + place[axis, 2]
            if is_iris:
                points[point, 2] = depth
