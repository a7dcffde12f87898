"""The features of the two papers: registered points, their principal components, and local binary patterns.

As in the papers, they know no neutral face.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from liveau.compiled import kernel
from liveau.engine.archive import LANDMARK_SCHEME, check_array
from liveau.engine.features import Evidence, Neutral
from liveau.engine.region import View
from liveau.landmarks import LANDMARKS_68
from liveau.records import (
    POINT_COUNT,
    TEXTURE_SHAPE,
    Flags,
    Floats,
    Floats32,
    Image,
    Integers,
    Textures,
    Track,
    copy_column,
)

# The 66 points are the 68 without the inner corners of the lips. The 49 are the 66 without the jaw.
MESH_66: Integers = np.delete(np.array(LANDMARKS_68, np.int64), [60, 64])
INNER_COUNT = 49
# The points that come with data sets. Our tracker does not reproduce them, so their models cannot read video.
AAM_SCHEME, DISFA_PLUS_SCHEME = "aam-66", "disfa-plus-49"
POINT_SHAPES = {LANDMARK_SCHEME: (POINT_COUNT, 3), AAM_SCHEME: (len(MESH_66), 2), DISFA_PLUS_SCHEME: (INNER_COUNT, 2)}
# Which part of the face each of the 66 lies in: jaw, brows, nose, eyes, mouth.
_PARTS = np.repeat(np.arange(5), [17, 10, 9, 12, 18])
_FEWEST_POINTS = 6
_LARGEST_FEATURE = 30.0  # standard deviations


class Coordinates(NamedTuple):
    """The LT paper's features: x and y of P points after Procrustes alignment, as z-scores."""

    template: Floats  # (P, 2)
    mean: Floats  # (2 P,)
    scale: Floats  # (2 P,)

    @property
    def feature_count(self) -> int:
        return len(self.mean)

    def read(self, points: Floats32, visible: Flags) -> Floats:
        """(3, N, features): values, variances and seen. Both coordinates of a hidden point are NaN."""
        values = (procrustes(points, visible, self.template).reshape(len(points), -1) - self.mean) / self.scale
        seen = np.repeat(_seen_of_parts(~np.isnan(values[:, ::2])), 2, axis=1)
        return np.stack([values.clip(-_LARGEST_FEATURE, _LARGEST_FEATURE), np.zeros_like(values), seen])

    def validate(self, point_count: int) -> None:
        check_array("coordinates template", self.template, np.float64, point_count, 2)
        check_array("coordinates mean", self.mean, np.float64, 2 * point_count)
        check_array("coordinates scale", self.scale, np.float64, 2 * point_count)
        if (self.scale <= 0).any():
            raise ValueError("coordinates scale must be positive")


class Components(NamedTuple):
    """The COR paper's features: principal components of the 49 inner points after affine registration."""

    template: Floats  # (49, 2)
    mean: Floats  # (98,)
    precision: Floats  # (98, 98) of the registered points, to integrate hidden ones out
    axes: Floats  # (98, C)

    @property
    def feature_count(self) -> int:
        return int(self.axes.shape[1])

    def read(self, points: Floats32, visible: Flags) -> Floats:
        """(3, N, features): each component's mean and variance given the visible points, and seen."""
        registered = affine(points[:, -INNER_COUNT:], visible[:, -INNER_COUNT:], self.template)
        offsets = registered.reshape(len(points), -1) - self.mean
        shown, shares = ~np.isnan(offsets), self.axes**2
        filled, variances = condition(offsets, self.precision, self.axes)
        values = np.where(shown.any(1, keepdims=True), filled @ self.axes, np.nan)
        return np.stack([values, variances, (1 - ~shown @ shares / shares.sum(0)).clip(0, 1)])

    def validate(self, point_count: int) -> None:
        check_array("components template", self.template, np.float64, INNER_COUNT, 2)
        check_array("components mean", self.mean, np.float64, 2 * INNER_COUNT)
        check_array("components precision", self.precision, np.float64, 2 * INNER_COUNT, 2 * INNER_COUNT)
        check_array("components axes", self.axes, np.float64, 2 * INNER_COUNT, None)
        if np.linalg.eigvalsh(self.precision + self.precision.T)[0] <= 0 or not self.axes.any(0).all():
            raise ValueError("components precision must be positive definite, and no axis zero")


def procrustes(points: Floats32, visible: Flags, template: Floats) -> Floats:
    """(N, P, 2) points, shifted, turned and scaled so that the visible ones best meet `template`. The rest are NaN."""
    source, target, used = _centred(points, visible, template)
    flat, goal = source @ [1, 1j], (template - target) @ [1, 1j]
    size = (np.abs(flat) ** 2).sum(1, keepdims=True)
    turned = flat * (flat.conj() * goal).sum(1, keepdims=True) / np.where(size > 0, size, 1)
    return np.where(used & (size > 0)[..., None], np.stack([turned.real, turned.imag], axis=2) + target, np.nan)


def affine(points: Floats32, visible: Flags, template: Floats) -> Floats:
    """Like `procrustes`, with stretch and shear as well."""
    source, target, used = _centred(points, visible, template)
    gram = source.mT @ source
    spans = (np.linalg.det(gram) > 1e-9 * gram.trace(axis1=1, axis2=2) ** 2)[:, None, None]
    matrix = np.linalg.solve(np.where(spans, gram, np.eye(2)), source.mT @ (template - target))
    return np.where(used & spans, source @ matrix + target, np.nan)


def condition(offsets: Floats, precision: Floats, axes: Floats) -> tuple[Floats, Floats]:
    """Centred Gaussian rows (N, D) with NaN replaced by its conditional mean, and the variance left along `axes`."""
    missing = np.isnan(offsets)
    filled, variances = np.where(missing, 0.0, offsets), np.zeros((len(offsets), axes.shape[1]))
    for row in np.flatnonzero(missing.any(1) & ~missing.all(1)):
        hidden = missing[row]
        rows = precision[hidden]
        solved = np.linalg.solve(rows[:, hidden], np.column_stack([rows @ filled[row], axes[hidden]]))
        filled[row, hidden], variances[row] = -solved[:, 0], (axes[hidden] * solved[:, 1:]).sum(0)
    return filled, variances.clip(0)


def _centred(points: Floats32, visible: Flags, template: Floats) -> tuple[Floats, Floats, Flags]:
    """The usable points about their centre and zero elsewhere, the template's centre over them, and which they are."""
    usable = visible & np.isfinite(points).all(2)
    used = (usable & (usable.sum(1, keepdims=True) >= _FEWEST_POINTS))[..., None]
    count, kept = np.maximum(used.sum(1, keepdims=True), 1), np.where(used, points, 0).astype(np.float64)
    return (kept - kept.sum(1, keepdims=True) / count) * used, (used * template).sum(1, keepdims=True) / count, used


def _seen_of_parts(visible: Flags) -> Floats:
    """For each point, the visible share of its part of the face."""
    parts = _PARTS[-visible.shape[1] :]
    alike = parts[:, None] == parts
    return np.asarray(visible.astype(np.float64) @ alike / alike.sum(0))


GRID, PATCH_SIDE, BIN_COUNT = 6, 15, 59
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
    """The LT paper's appearance features: local binary patterns in 6 x 6 patches of the face, warped to one shape.

    Each patch's histogram becomes a few principal components of its square roots, which suit Gaussian leaves.
    """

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


Block = Components | Coordinates | Patterns


class PaperTransform:
    """The FeatureTransform that gives the features of its `blocks`, side by side."""

    takes_neutral = False

    def __init__(self, blocks: Sequence[Block], scheme: str) -> None:
        self.blocks, self.scheme, self.point_shape = tuple(blocks), scheme, POINT_SHAPES[scheme]
        self.feature_count = sum(block.feature_count for block in blocks)
        self.reads_texture = any(isinstance(block, Patterns) for block in blocks)

    def unknown_neutral(self) -> Neutral:
        return Neutral(np.zeros(0), np.zeros(0))

    def given_neutral(self, rows: Track) -> Neutral:
        return self.unknown_neutral()

    def distance(self, first: Neutral, second: Neutral) -> float:
        return np.inf

    def view(self, rows: Track) -> View:
        """A face's encoding is the features themselves."""
        points, visible = flat_points(copy_column(rows, "points"), copy_column(rows, "visible"))
        features, variances, seen = self.read(points, visible, rows["texture"])
        return View(features.astype(np.float32), (1 - seen).astype(np.float32), variances)

    def learn(self, view: View, neutral: Neutral) -> None:
        """These features use no neutral face."""

    def evidence(self, view: View, neutral: Neutral) -> Evidence:
        features, hidden_shares, variances = view
        return Evidence(features.astype(np.float64), variances.copy(), 1 - hidden_shares.astype(np.float64))

    def read(self, points: Floats32, visible: Flags, textures: Textures | None = None) -> Evidence:
        """The features of (N, 66, 2) or (N, 49, 2) points. Without `textures`, those of the patterns are missing."""
        if textures is None or not textures.size:
            textures = np.zeros((len(points), *TEXTURE_SHAPE), np.uint8)
        parts = [b.read(textures, visible) if isinstance(b, Patterns) else b.read(points, visible) for b in self.blocks]
        return Evidence(*np.ascontiguousarray(np.concatenate(parts, axis=2)))


def flat_points(points: Floats32, visible: Flags) -> tuple[Floats32, Flags]:
    """The papers' points among a mesh's, without depth. A data set's own points stay as they are."""
    return (points[:, MESH_66, :2], visible[:, MESH_66]) if points.shape[1] == POINT_COUNT else (points, visible)
