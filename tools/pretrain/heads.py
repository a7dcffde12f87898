"""COR, the latent tree and their fusion, fitted on features of people whom the feature networks never saw."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from liveau.choices import METHODS
from liveau.engine.features import Evidence, FeatureTransform, RegionView
from liveau.engine.model import Fusion, Model
from liveau.records import Floats, Integers
from liveau.training.cor import fit_cor
from liveau.training.tree import fit_tree, unconnected_labels
from tools.pretrain.examples import Examples
from tools.pretrain.regions import home_feature

NINETY_PERCENT = 1.6449  # standard deviations either side
_FUSION_PEOPLE = 0.3
_FITTING_ROWS = 60_000
_WIDEST_LABEL = 1.0  # bounds further apart say too little, and count as uncoded
_STATE_COUNT = 12


class Rows(NamedTuple):
    person: Integers
    features: Floats
    variances: Floats
    seen: Floats
    low: Floats
    high: Floats

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))

    def where(self, chosen: np.ndarray) -> "Rows":
        return Rows._make(array[chosen] for array in self)

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.features, self.variances, self.seen)


def feature_rows(transform: FeatureTransform, examples: Examples) -> Rows:
    """Of five sittings, four are read as recordings and one as single photos."""
    parts = []
    for number, (points, visible) in enumerate(zip(examples.points, examples.visible, strict=True)):
        views: list[RegionView] = transform.view(points, visible)
        neutral = transform.unknown_neutral()
        if number % 5:
            neutral.add(views)
        person = np.full(len(points), examples.person[number])
        parts.append(Rows(person, *transform.evidence(views, neutral), examples.low[number], examples.high[number]))
    rows = Rows.joined(parts)
    return rows.where(rows.seen.max(1) > 0)


def labels_of(rows: Rows, columns: Sequence[int]) -> Floats:
    """NaN where uncoded."""
    low, high = rows.low[:, columns].astype(float), rows.high[:, columns].astype(float)
    return np.where(high - low < _WIDEST_LABEL, np.where(low > 0, (low + high) / 2, 0), np.nan)


def fit_heads(
    transform: FeatureTransform, rows: Rows, units: Sequence[int], columns: Sequence[int], seed: int
) -> Model:
    """`columns` are the units' places among the labels."""
    random = np.random.default_rng(seed)
    people = random.permutation(np.unique(rows.person))
    for_fusion = np.isin(rows.person, people[: round(_FUSION_PEOPLE * len(people))])
    fitting = rows.where(np.sort(random.permutation(np.flatnonzero(~for_fusion))[:_FITTING_ROWS]))
    levels = labels_of(fitting, columns).round()
    cor = fit_cor(fitting.features, levels, variances=fitting.variances, balance=False, penalty=10.0, seed=seed)
    tree = fit_tree(fitting.features, levels, state_count=_STATE_COUNT, seed=seed)
    if loose := unconnected_labels(tree):
        raise RuntimeError(f"the tree ties AUs {[units[column] for column in loose]} to no feature")

    homes = np.array([home_feature(unit) for unit in units], np.int64)
    fusion = Fusion(np.ones(len(units)), np.ones((len(METHODS), len(units))), homes)
    model = Model(tuple(f"AU{unit:02}" for unit in units), transform, cor, tree, fusion)
    _fit_fusion(model, rows.where(for_fusion), columns)
    return model


def _fit_fusion(model: Model, rows: Rows, columns: Sequence[int]) -> None:
    """Least squares for the shares, then the scale at which each interval covers 90% of active estimates."""
    truth = labels_of(rows, columns)
    by_cor, by_tree = (model.infer(rows.evidence, method)[:, 0] for method in ("cor", "lt"))
    gap = np.where(np.isnan(truth), 0, by_cor - by_tree)
    model.fusion.cor_shares[:] = (np.nansum(gap * (truth - by_tree), 0) / (gap**2).sum(0)).clip(0, 1)
    for scales, method in zip(model.fusion.sd_scales, METHODS, strict=True):
        values = model.infer(rows.evidence, method)
        misses = np.where(values[:, 0] >= 1, np.abs(values[:, 0] - truth) / values[:, 2].clip(1e-6), np.nan)
        scales[:] = np.nan_to_num(np.nanquantile(misses, 0.9, axis=0) / NINETY_PERCENT, nan=1.0)
