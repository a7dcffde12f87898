"""COR, the latent tree and their fusion, fitted on features of people whom the feature networks never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge

from liveau.choices import Method
from liveau.engine.features import Evidence, FeatureTransform, RegionView
from liveau.engine.model import Model
from liveau.records import Floats, Integers
from liveau.training import heads
from liveau.training.featuring import Features
from liveau.training.heads import NINETY_PERCENT as NINETY_PERCENT
from liveau.training.tree import unconnected_labels
from liveau.training.tree_variants import TreeOptions
from liveau.units import unit_name
from tools.faces.actor import UNITS
from tools.pretrain.examples import Examples
from tools.pretrain.regions import home_feature

_FUSION_PEOPLE = 0.3
_MOST_ROWS = 50_000
_WIDEST_LABEL = 1.0  # bounds further apart say too little, and count as uncoded
_OPTIONS = heads.HeadOptions("lit", 10.0, TreeOptions("all", state_count=12, min_gain=0.003, structure_rows=8000))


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


def fit_heads(transform: FeatureTransform, rows: Rows, units: Sequence[int], seed: int) -> Model:
    fitting, for_fusion = _split(rows, seed)
    names, homes = tuple(map(unit_name, units)), np.array([home_feature(unit) for unit in units], np.int64)
    levels = labels_of(fitting, units).round()
    model = heads.fit_heads(names, Features.all_of(transform), fitting.evidence, levels, homes, _OPTIONS, seed)
    if loose := unconnected_labels(model.tree):
        raise RuntimeError(f"the tree ties AUs {[units[column] for column in loose]} to no feature")
    return heads.fit_fusion(model, for_fusion.evidence, labels_of(for_fusion, units))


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
    independent = heads.fit_calibrated_cor(fitting.evidence, labels.round(), "sor", _OPTIONS.penalty, seed)
    return {"sor": replace(model, cor=independent), "ridge": plain}
