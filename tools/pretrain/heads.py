"""COR, the latent tree and their fusion, fitted on features of people whom the feature networks never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge

from liveau.choices import METHODS, Method
from liveau.engine.cor import CorParameters
from liveau.engine.features import Evidence, FeatureTransform, RegionView
from liveau.engine.model import Fusion, Model
from liveau.records import Floats, Integers
from liveau.training.cor.fitting import Variant, fit_cor
from liveau.training.tree import fit_tree, unconnected_labels
from tools.faces.actor import UNITS
from tools.pretrain.examples import Examples
from tools.pretrain.regions import home_feature

NINETY_PERCENT = 1.6449  # standard deviations either side
_FUSION_PEOPLE = 0.3
_MOST_ROWS = 50_000
_PENALTY = 10.0
_LEVEL_SD = 0.4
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


def labels_of(rows: Rows, units: Sequence[int]) -> Floats:
    """NaN where uncoded."""
    columns = [UNITS.index(unit) for unit in units]
    low, high = rows.low[:, columns].astype(float), rows.high[:, columns].astype(float)
    return np.where(high - low < _WIDEST_LABEL, np.where(low > 0, (low + high) / 2, 0), np.nan)


def _split(rows: Rows, seed: int) -> tuple[Rows, Rows]:
    """Rows for COR and the tree, and other people's rows for their fusion."""
    random = np.random.default_rng(seed)
    people = random.permutation(np.unique(rows.person))
    for_fusion = np.isin(rows.person, people[: round(_FUSION_PEOPLE * len(people))])
    return tuple(
        rows.where(random.permutation(np.flatnonzero(part))[:_MOST_ROWS]) for part in (~for_fusion, for_fusion)
    )


def _fit_cor(rows: Rows, units: Sequence[int], variant: Variant, seed: int) -> CorParameters:
    levels = labels_of(rows, units).round()
    return fit_cor(
        rows.features, levels, variances=rows.variances, variant=variant, balance=False, penalty=_PENALTY, seed=seed
    )


def fit_heads(transform: FeatureTransform, rows: Rows, units: Sequence[int], seed: int) -> Model:
    fitting, for_fusion = _split(rows, seed)
    cor = _fit_cor(fitting, units, "lit", seed)
    cor = cor._replace(level_sd=_LEVEL_SD)
    tree = fit_tree(
        fitting.features,
        labels_of(fitting, units).round(),
        state_count=_STATE_COUNT,
        min_gain=0.003,
        structure_rows=8000,
        seed=seed,
    )
    if loose := unconnected_labels(tree):
        raise RuntimeError(f"the tree ties AUs {[units[column] for column in loose]} to no feature")

    homes = np.array([home_feature(unit) for unit in units], np.int64)
    fusion = Fusion(np.ones(len(units)), np.ones((len(METHODS), len(units))), homes)
    model = Model(tuple(f"AU{unit:02}" for unit in units), transform, cor, tree, fusion)
    _fit_fusion(model, for_fusion, units)
    return model


def _fit_fusion(model: Model, rows: Rows, units: Sequence[int]) -> None:
    """Least squares for the shares, then the scale at which each interval covers 90% of active estimates."""
    truth = labels_of(rows, units)
    by_cor, by_tree = (model.infer(rows.evidence, method)[:, 0] for method in ("cor", "lt"))
    gap = np.where(np.isnan(truth), 0, by_cor - by_tree)
    model.fusion.cor_shares[:] = (np.nansum(gap * (truth - by_tree), 0) / (gap**2).sum(0)).clip(0, 1)
    for scales, method in zip(model.fusion.sd_scales, METHODS, strict=True):
        values = model.infer(rows.evidence, method)
        misses = np.where(values[:, 0] >= 1, np.abs(values[:, 0] - truth) / values[:, 2].clip(1e-6), np.nan)
        scales[:] = np.nan_to_num(np.nanquantile(misses, 0.9, axis=0) / NINETY_PERCENT, nan=1.0)


@dataclass(frozen=True, eq=False)
class RidgeModel(Model):
    """A plain regressor on the same features, to compare with. It gives intensities only."""

    ridge: Ridge = field(default_factory=Ridge)

    def infer(self, evidence: Evidence, method: Method) -> Floats:
        values = np.zeros((len(evidence.features), 4, len(self.units)))
        filled = np.where(np.isnan(evidence.features), self.cor.feature_mean, evidence.features)
        values[:, 0] = self.ridge.predict(filled).clip(0, 5)
        return values


def fit_rivals(model: Model, rows: Rows, seed: int) -> dict[str, Model]:
    """Independent ordinal regressions (SOR) and ridge regression, fitted on the rows that COR was."""
    fitting, _ = _split(rows, seed)
    labels, plain = labels_of(fitting, UNITS), RidgeModel(**vars(model))
    complete = np.isfinite(np.c_[fitting.features, labels]).all(1)
    plain.ridge.fit(fitting.features[complete], labels[complete])
    return {"sor": replace(model, cor=_fit_cor(fitting, UNITS, "sor", seed)), "ridge": plain}
