"""The LT paper's appearance features: local binary patterns in 6 x 6 patches of the face, warped to one shape."""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liveau.compiled import kernel
from liveau.engine.archive import check_array
from liveau.records import Flags, Floats, Floats32, Image, Integers

Textures = NDArray[np.uint8]  # (..., patches, bins) counts of pixels

GRID, PATCH_SIDE, BIN_COUNT = 6, 15, 59
TEXTURE_SHAPE = GRID * GRID, BIN_COUNT
SIDE = GRID * PATCH_SIDE + 2  # every pixel of a patch has eight neighbours

# The 66 points of the demo clip's average face with its lips just parted, in pixels of the warped picture. It is
# fixed, so that textures can be cached and depend on no subject of a data set.
REFERENCE_SHAPE = np.array([
    0.0, 21.6, 0.5, 31.4, 1.5, 41.2, 3.3, 51.6, 6.4, 62.2, 10.4, 70.4, 20.8, 81.7, 31.1, 88.2, 45.3, 91.0, 59.6, 88.2,
    70.2, 81.6, 80.7, 70.4, 84.8, 62.2, 87.8, 51.6, 89.6, 41.2, 90.6, 31.4, 91.0, 21.5,
    7.3, 6.8, 11.0, 2.6, 17.2, 0.3, 25.5, 0.5, 35.1, 1.5, 55.7, 1.3, 65.3, 0.2, 73.6, 0.0, 80.0, 2.3, 83.9, 6.6,
    45.5, 13.0, 45.5, 22.3, 45.5, 30.8, 45.5, 36.3, 34.3, 44.7, 40.5, 45.5, 45.3, 45.6, 50.3, 45.5, 56.4, 44.8,
    15.5, 16.7, 19.7, 13.9, 26.9, 13.5, 34.4, 18.0, 27.2, 19.8, 20.2, 19.6,
    57.1, 17.8, 64.5, 13.2, 71.7, 13.7, 76.1, 16.9, 71.0, 19.8, 64.1, 19.6,
    28.8, 61.4, 32.7, 58.6, 40.6, 55.5, 45.6, 56.4, 50.5, 55.5, 58.4, 58.5, 62.2, 61.1, 58.5, 64.1, 50.8, 67.2,
    45.7, 67.5, 40.6, 67.2, 32.7, 64.2, 41.6, 59.5, 45.6, 59.8, 49.7, 59.6, 49.5, 62.0, 45.5, 62.3, 41.7, 62.1,
]).reshape(-1, 2)  # fmt: skip

_AROUND = np.array([(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)])
# The 58 patterns with at most two changes around the circle have a bin each, and all others share the last.
_UNIFORM = [code for code in range(256) if (code ^ (code >> 1 | (code & 1) << 7)).bit_count() <= 2]
_BINS = np.array([_UNIFORM.index(code) if code in _UNIFORM else BIN_COUNT - 1 for code in range(256)])

_CENTRES = (np.mgrid[:GRID, :GRID][::-1].reshape(2, -1).T + 0.5) * PATCH_SIDE
_NEAREST_POINTS = np.linalg.norm(_CENTRES[:, None] - REFERENCE_SHAPE, axis=2).argmin(1)


class Patterns(NamedTuple):
    """Each patch's histogram as a few principal components of its square roots, which suit Gaussian leaves."""

    mean: Floats  # (patches, bins)
    axes: Floats  # (patches, bins, C), scaled to give z-scores

    @property
    def feature_count(self) -> int:
        return len(self.axes) * int(self.axes.shape[2])

    def read(self, textures: Textures, visible: Flags) -> Floats:
        """(3, N, features): values, variances and seen. A patch is hidden with the nearest of the 66 points."""
        values = ((np.sqrt(textures, dtype=np.float64) - self.mean).swapaxes(0, 1) @ self.axes).swapaxes(0, 1)
        shown = np.broadcast_to(shown_patches(textures, visible)[..., None], values.shape)
        return np.stack([np.where(shown, values, np.nan), np.zeros_like(values), shown]).reshape(3, len(values), -1)

    def validate(self, point_count: int) -> None:
        check_array("patterns mean", self.mean, np.float64, *TEXTURE_SHAPE)
        check_array("patterns axes", self.axes, np.float64, *TEXTURE_SHAPE, None)
        if point_count != len(REFERENCE_SHAPE):
            raise ValueError(f"patterns need {len(REFERENCE_SHAPE)} points, not {point_count}")


def shown_patches(textures: Textures, visible: Flags) -> Flags:
    """(N, patches). A texture of zeros stands for no picture."""
    return np.asarray(visible[:, _NEAREST_POINTS] & textures.any(axis=(1, 2), keepdims=True).reshape(-1, 1))


def read_texture(bgr: Image, points: Floats32) -> Textures:
    """The (36, 59) histograms of the face whose 66 points are `points` (66, 2). Pixels outside them do not count."""
    corners, weights = _warp()
    counts = np.zeros(TEXTURE_SHAPE, np.uint8)
    if np.isfinite(points).all():
        _count_patterns(_warped(bgr, points.astype(np.float64), corners, weights), _AROUND, _BINS, counts)
    return counts


@cache
def _warp() -> tuple[Integers, Floats]:
    """For each warped pixel, the corners of its Delaunay triangle and its weights for them, NaN outside the face."""
    shape = REFERENCE_SHAPE
    triples = np.array(list(combinations(range(len(shape)), 3)))
    planes = np.column_stack([shape, np.ones(len(shape))])
    triples = triples[np.abs(np.linalg.det(planes[triples])) > 1e-6]
    # Lifted onto a paraboloid, a Delaunay triangle has no point below its plane.
    heights, inverses = (shape**2).sum(1), np.linalg.inv(planes[triples])
    is_lowest = (planes @ (inverses @ heights[triples, None]) <= heights[:, None] + 1e-6).all(axis=(1, 2))
    pixels = np.column_stack([np.mgrid[:SIDE, :SIDE][::-1].reshape(2, -1).T, np.ones(SIDE * SIDE)])
    shares = pixels @ inverses[is_lowest]
    chosen = shares.min(2).argmax(0)
    weights = shares[chosen, np.arange(len(pixels))]
    weights[weights.min(1) < -1e-9] = np.nan
    return triples[is_lowest][chosen].reshape(SIDE, SIDE, 3), weights.reshape(SIDE, SIDE, 3)


@kernel
def _warped(bgr: Image, points: Floats, corners: Integers, weights: Floats) -> Floats:
    """Whole grey values by bilinear sampling. The picture's edge repeats outwards."""
    height, width, _ = bgr.shape
    grey = np.full((SIDE, SIDE), np.nan)
    for row in range(SIDE):
        for column in range(SIDE):
            x = y = 0.0
            for k in range(3):
                x += weights[row, column, k] * points[corners[row, column, k], 0]
                y += weights[row, column, k] * points[corners[row, column, k], 1]
            if np.isnan(x):
                continue
            x, y, total = min(max(x, 0.0), width - 1.0), min(max(y, 0.0), height - 1.0), 0.0
            for down in range(int(y), min(int(y) + 2, height)):
                for across in range(int(x), min(int(x) + 2, width)):
                    value = 0.114 * bgr[down, across, 0] + 0.587 * bgr[down, across, 1] + 0.299 * bgr[down, across, 2]
                    total += (1 - abs(y - down)) * (1 - abs(x - across)) * value
            grey[row, column] = np.rint(total)
    return grey


@kernel
def _count_patterns(grey: Floats, around: Integers, bins: Integers, counts: Textures) -> None:
    for row in range(1, SIDE - 1):
        for column in range(1, SIDE - 1):
            code, inside = 0, not np.isnan(grey[row, column])
            for bit in range(8):
                neighbour = grey[row + around[bit, 0], column + around[bit, 1]]
                inside &= not np.isnan(neighbour)
                code += (neighbour >= grey[row, column]) << bit
            if inside:
                counts[(row - 1) // PATCH_SIDE * GRID + (column - 1) // PATCH_SIDE, bins[code]] += 1
