"""COR, the latent tree and their fusion, fitted on features that are already fixed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from liveau.choices import METHODS
from liveau.engine.cor import CorParameters
from liveau.engine.features import Evidence
from liveau.engine.model import Fusion, Inputs, Model
from liveau.records import Floats, Integers
from liveau.training.choices import CorVariant
from liveau.training.cor import fit_cor
from liveau.training.featuring import Features
from liveau.training.tree_variants import TreeOptions, fit_forest
from liveau.units import LEVEL_COUNT

NINETY_PERCENT = 1.6449  # standard deviations either side
_LEVEL_SD = 0.4
_FEWEST_ACTIVE = 20  # estimates, to calibrate an interval on
_LEAST_SD_SCALE = 0.05


class HeadOptions(NamedTuple):
    cor: CorVariant
    penalty: float
    tree: TreeOptions


def columns_of(evidence: Evidence, columns: Integers) -> Evidence:
    return Evidence._make(array.take(columns, axis=1) for array in evidence)


def fittable(labels: Floats) -> Floats:
    """A fold may hold no coded row of a unit. One row at rest then stands in, so that the unit is predicted at rest."""
    labels = labels.copy()
    labels[0, np.isnan(labels).all(0)] = 0
    return labels


def fit_calibrated_cor(
    evidence: Evidence, labels: Floats, variant: CorVariant, penalty: float, seed: int
) -> CorParameters:
    """On all rows, without the paper's thinning, which would inflate intensities."""
    features, variances, _ = evidence
    return fit_cor(
        features, fittable(labels), variances=variances, variant=variant, balance=False, penalty=penalty, seed=seed
    )


def fit_heads(
    units: tuple[str, ...],
    features: Features,
    evidence: Evidence,
    labels: Floats,
    homes: Integers,
    options: HeadOptions,
    seed: int,
) -> Model:
    """`homes` are the features whose `seen` is each unit's. The fusion is even and unscaled until `fit_fusion`."""
    transform, (for_cor, for_tree) = features
    cor = fit_calibrated_cor(columns_of(evidence, for_cor), labels, options.cor, options.penalty, seed)
    tree, leaves = fit_forest(evidence.features.take(for_tree, axis=1), labels, options.tree, LEVEL_COUNT, seed)
    inputs = Inputs(for_cor, for_tree[leaves])
    plain = all(np.array_equal(columns, np.arange(transform.feature_count)) for columns in inputs)
    fusion = Fusion(np.full(len(units), 0.5), np.ones((len(METHODS), len(units))), homes)
    return Model(units, transform, cor._replace(level_sd=_LEVEL_SD), tree, fusion, inputs=None if plain else inputs)


def fit_fusion(model: Model, evidence: Evidence, truth: Floats) -> Model:
    """Least squares for the shares, then the scale at which each interval covers 90% of active estimates.

    The rows must be new to COR and the tree. Where they say too little of a unit, it keeps what it has.
    """
    by_cor, by_tree = (model.infer(evidence, "cor")[:, 0], model.infer(evidence, "lt")[:, 0])
    gap = np.where(np.isnan(truth), 0, by_cor - by_tree)
    shares, scales, homes = model.fusion.cor_shares.copy(), model.fusion.sd_scales.copy(), model.fusion.home_features
    size = (gap**2).sum(0)
    np.divide(np.nansum(gap * (truth - by_tree), 0), size, out=shares, where=size > 0)
    unscaled = replace(model, fusion=Fusion(shares.clip(0, 1), np.ones_like(scales), homes))
    for row, method in enumerate(METHODS):
        values = unscaled.infer(evidence, method)
        misses = np.where(values[:, 0] >= 1, np.abs(values[:, 0] - truth) / values[:, 2].clip(1e-6), np.nan)
        enough = (~np.isnan(misses)).sum(0) >= _FEWEST_ACTIVE
        scales[row, enough] = (np.nanquantile(misses[:, enough], 0.9, axis=0) / NINETY_PERCENT).clip(_LEAST_SD_SCALE)
    return replace(model, fusion=unscaled.fusion._replace(sd_scales=scales))
