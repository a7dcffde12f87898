"""COR, the latent tree and their fusion, fitted on features that are already fixed."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from liveau.choices import METHODS
from liveau.engine.cor import CorParameters
from liveau.engine.features import Evidence
from liveau.engine.model import Fusion, Homes, Inputs, Model, fitted_units
from liveau.records import Floats, Integers
from liveau.training.choices import CorVariant
from liveau.training.cor import fit_cor
from liveau.training.featuring import Features
from liveau.training.tree_variants import TreeOptions, fit_forest
from liveau.units import LEVEL_COUNT, SIDES

NINETY_PERCENT = 1.6449  # standard deviations either side
_LEVEL_SD = 0.4
_FEWEST_ACTIVE = 20  # estimates, to calibrate an interval on
_SD_SCALES = 0.05, 2.0
# A missed expression has a small deviation and a large error. The scale that covers it would blur every found one.
_SD_LIMIT = 1.3


class HeadOptions(NamedTuple):
    cor: CorVariant
    penalty: float
    tree: TreeOptions


def columns_of(evidence: Evidence, columns: Integers) -> Evidence:
    return Evidence._make(array.take(columns, axis=1) for array in evidence)


def fitted_labels(units: tuple[str, ...], labels: Floats) -> Floats:
    """The columns of `fitted_units`. Where neither side of a unit is coded, its own code holds for both."""
    filled = labels.copy()
    for whole in set(units) - set(fitted_units(units)):
        sides = [units.index(f"{whole}_{side}") for side in SIDES]
        uncoded = np.isnan(labels[:, sides]).all(1, keepdims=True)
        filled[:, sides] = np.where(uncoded, labels[:, units.index(whole), None], labels[:, sides])
    return filled[:, [units.index(unit) for unit in fitted_units(units)]]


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
    homes: Homes,
    options: HeadOptions,
    seed: int,
) -> Model:
    """`labels` and `homes` are for all of `units`. The fusion is even and unscaled until `fit_fusion`."""
    transform, (for_cor, for_tree) = features
    labels, places = fitted_labels(units, labels), [units.index(unit) for unit in fitted_units(units)]
    cor = fit_calibrated_cor(columns_of(evidence, for_cor), labels, options.cor, options.penalty, seed)
    tree, leaves = fit_forest(evidence.features.take(for_tree, axis=1), labels, options.tree, LEVEL_COUNT, seed)
    inputs = Inputs(for_cor, for_tree[leaves])
    plain = all(np.array_equal(columns, np.arange(transform.feature_count)) for columns in inputs)
    fusion = Fusion(np.full(len(places), 0.5), np.ones((len(METHODS), len(places))))
    parts = cor._replace(level_sd=_LEVEL_SD), tree, fusion, Homes._make(array[places] for array in homes)
    return Model(units, transform, *parts, inputs=None if plain else inputs)


def fit_fusion(model: Model, evidence: Evidence, truth: Floats) -> Model:
    """Least squares for the shares, then the scale at which each interval covers 90% of the active values.

    A value is active where the code or the estimate is 1 or more, so a missed expression counts too. The rows must be
    new to COR and the tree. Where they say too little of a unit, it keeps what it has.
    """
    truth, places = fitted_labels(model.units, truth), [model.units.index(unit) for unit in model.fitted_units]
    by_cor, by_tree = (model.infer(evidence, "cor")[:, 0, places], model.infer(evidence, "lt")[:, 0, places])
    gap = np.where(np.isnan(truth), 0, by_cor - by_tree)
    shares, scales = model.fusion.cor_shares.copy(), model.fusion.sd_scales.copy()
    size = (gap**2).sum(0)
    np.divide(np.nansum(gap * (truth - by_tree), 0), size, out=shares, where=size > 0)
    unscaled = replace(model, fusion=Fusion(shares.clip(0, 1), np.ones_like(scales)))
    for row, method in enumerate(METHODS):
        intensity, _, sd, _ = unscaled.infer(evidence, method)[..., places].swapaxes(0, 1)
        wanted = np.where(np.maximum(intensity, truth) >= 1, np.abs(intensity - truth) / NINETY_PERCENT, np.nan)
        needed = np.where(wanted > np.maximum(sd, _SD_LIMIT), _SD_SCALES[1], wanted / sd.clip(1e-6))
        enough = (~np.isnan(needed)).sum(0) >= _FEWEST_ACTIVE
        scales[row, enough] = np.nanquantile(needed[:, enough], 0.9, axis=0).clip(*_SD_SCALES)
    return replace(model, fusion=Fusion(unscaled.fusion.cor_shares, scales, _SD_LIMIT))
