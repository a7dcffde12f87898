"""Fitting the papers' features to training rows: the mean shape, the z-scores and the principal components."""

from typing import NamedTuple

import numpy as np

from liveau.engine.features import Evidence, FeatureTransform
from liveau.engine.model import Inputs
from liveau.engine.paper_features import (
    INNER_COUNT,
    Block,
    Components,
    Coordinates,
    PaperTransform,
    Patterns,
    affine,
    condition,
    procrustes,
    shown_patches,
)
from liveau.errors import InputError
from liveau.records import Flags, Floats, Floats32
from liveau.training.choices import FeatureKind
from liveau.training.data.dataset import Rows
from liveau.training.metrics import mean_of_known

KEPT_ENERGY = 0.97
_PATCH_COMPONENTS = 3
_ROUNDS = 3  # of alignment to the mean shape, and of filling in hidden points
_BLOCK_ROWS = 4096
_MOST_ROWS = 30_000  # more would cost memory, and change no mean or axis that matters
_LEAST_SCALE = 1e-6
_POINT_NOISE = 1e-3  # as a share of the points' mean variance


class Features(NamedTuple):
    """A fitted transform, and which of its features are for COR and which for the tree."""

    transform: FeatureTransform
    inputs: Inputs

    @classmethod
    def all_of(cls, transform: FeatureTransform) -> "Features":
        return cls(transform, Inputs(np.arange(transform.feature_count), np.arange(transform.feature_count)))

    def read(self, rows: Rows) -> Evidence:
        """The rows carry learned features with them, since no label or other subject has a part in those."""
        if not isinstance(self.transform, PaperTransform):
            return rows.evidence
        blocks = (slice(start, start + _BLOCK_ROWS) for start in range(0, len(rows), _BLOCK_ROWS))
        parts = [self.transform.read(rows.points[at], rows.visible[at], rows.textures[at]) for at in blocks]
        return Evidence(*np.concatenate(parts, axis=1))


def needs_textures(kind: FeatureKind) -> bool:
    return "lbp" in kind


def fit_paper_features(kind: FeatureKind, rows: Rows) -> Features:
    """Fit the papers' features to these rows. With "papers", COR and the tree each get their own paper's features."""
    rows, blocks = rows.at_most(_MOST_ROWS, seed=0), list[Block]()
    if kind in ("papers", "points49"):
        blocks.append(fit_components(rows.points[:, -INNER_COUNT:], rows.visible[:, -INNER_COUNT:]))
    if kind in ("papers", "points66", "points66+lbp"):
        blocks.append(fit_coordinates(rows.points, rows.visible))
    if needs_textures(kind):
        blocks.append(fit_patterns(rows))
    features = Features.all_of(PaperTransform(blocks, rows.scheme))
    if kind == "papers":
        return features._replace(inputs=Inputs(*np.split(features.inputs.cor, [blocks[0].feature_count])))
    return features


def mean_shape(points: Floats32, visible: Flags) -> Floats:
    """Generalised Procrustes analysis. The result is centred, of unit size and as upright as the average face."""
    whole = points[visible.sum(1) >= visible.sum(1).max()].astype(np.float64)  # a hidden point's place is a fair start
    whole -= whole.mean(1, keepdims=True)
    shape: Floats = (whole / whole.std(axis=(1, 2), keepdims=True).clip(_LEAST_SCALE)).mean(0)
    for _ in range(_ROUNDS):
        average = mean_of_known(procrustes(points, visible, shape), 0)
        if np.isnan(average).all():
            raise InputError("too little of the training faces is visible to find their mean shape")
        shape = np.where(np.isnan(average), shape, average)
        shape = (shape - shape.mean(0)) / (shape - shape.mean(0)).std()
    return shape


def fit_coordinates(points: Floats32, visible: Flags) -> Coordinates:
    template = mean_shape(points, visible)
    mean, offsets = _centred(procrustes(points, visible, template), template)
    scale = np.sqrt(mean_of_known(offsets**2, 0))
    return Coordinates(template, mean, np.where(scale > _LEAST_SCALE, scale, 1.0))


def fit_components(points: Floats32, visible: Flags) -> Components:
    template = mean_shape(points, visible)
    mean, offsets = _centred(affine(points, visible, template), template)
    offsets = offsets[~np.isnan(offsets).all(1)]
    # Registering on a part of the face leaves an affine error, which a whole face never shows.
    errors = np.kron(np.column_stack([template, np.ones(len(template))]), np.eye(2))
    filled = np.nan_to_num(offsets)
    for _ in range(_ROUNDS):
        covariance = filled.T @ filled / len(filled)
        level = max(np.trace(covariance) / len(covariance), _LEAST_SCALE**2)
        precision = np.linalg.inv(covariance + level * (errors @ errors.T + _POINT_NOISE * np.eye(len(mean))))
        filled = condition(offsets, precision, np.empty((len(mean), 0)))[0]
    variances, axes = _principal_axes(covariance)
    count = int(np.searchsorted(variances.cumsum(), KEPT_ENERGY * variances.sum())) + 1
    # One scale for all keeps the components' proportions, and gives them a mean variance of 1.
    scale = max(np.sqrt(variances[:count].mean()), _LEAST_SCALE)
    return Components(template, mean, (precision + precision.T) / 2, np.ascontiguousarray(axes[:, :count] / scale))


def fit_patterns(rows: Rows) -> Patterns:
    _, patch_count, bin_count = rows.textures.shape
    means, axes = np.zeros((patch_count, bin_count)), np.zeros((patch_count, bin_count, _PATCH_COMPONENTS))
    for patch, shown in enumerate(shown_patches(rows.textures, rows.visible).T):
        if shown.sum() > 1:
            roots = np.sqrt(rows.textures[shown, patch], dtype=np.float64)
            variances, found = (part[..., :_PATCH_COMPONENTS] for part in _principal_axes(np.cov(roots.T)))
            means[patch], axes[patch] = roots.mean(0), found / np.sqrt(np.where(variances > _LEAST_SCALE, variances, 1))
    return Patterns(means, axes)


def _centred(aligned: Floats, template: Floats) -> tuple[Floats, Floats]:
    """The mean of each coordinate, and the rows' offsets from it. A point that is never seen keeps its place."""
    mean = mean_of_known(aligned, 0)
    mean = np.where(np.isnan(mean), template, mean)
    return mean.ravel(), (aligned - mean).reshape(len(aligned), -1)


def _principal_axes(covariance: Floats) -> tuple[Floats, Floats]:
    """Variances and axes, the largest first, with signs that do not depend on the solver."""
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(covariance))
    return variances.clip(0), axes * np.sign(axes[np.abs(axes).argmax(0), np.arange(len(axes))])
