"""The papers' geometric features: their 66 or 49 points, registered to a mean shape in the picture's plane."""

from typing import NamedTuple

import numpy as np

from liveau.engine.archive import check_array
from liveau.landmarks import LANDMARKS_68
from liveau.records import Flags, Floats, Floats32, Integers

# The 66 points are the 68 without the inner corners of the lips. The 49 are the 66 without the jaw.
MESH_66: Integers = np.delete(np.array(LANDMARKS_68, np.int64), [60, 64])
INNER_COUNT = 49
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
