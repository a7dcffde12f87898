"""COR, the latent tree and their fusion, fitted on features of people whom the feature networks never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple

import numpy as np
import torch
from sklearn.linear_model import Ridge

from liveau.choices import Method
from liveau.engine.features import Evidence, RegionTransform
from liveau.engine.model import Homes, Model
from liveau.engine.region import HIGHEST_FEATURE, LOG_VARIANCE_LIMIT
from liveau.engine.shape import BETTER_SIDE_WEIGHT
from liveau.records import Flags, Floats
from liveau.training import heads
from liveau.training.featuring import Features
from liveau.training.tree import unconnected_labels
from liveau.training.tree_variants import TreeOptions
from liveau.units import SEEN_THRESHOLD, SIDES, Unit
from tools.pretrain.batches import Batches, RegionData
from tools.pretrain.examples import Examples
from tools.pretrain.region_training import TrainableRegion
from tools.pretrain.regions import FEATURES, bounds_of

# Later units stand after those of earlier releases, and sides after all of them.
_WHOLE_UNITS = 1, 2, 4, 5, 6, 7, 9, 10, 12, 15, 17, 18, 20, 24, 25, 26, 28, 43, 14, 23
# The sides of AU 4, 5, 7, 10 and 20 stay features: on held-out puppets, their difference has an ICC under 0.6.
_SHIPPED_SIDES = 1, 2, 6, 12, 14, 15, 43
MODEL_UNITS = [*map(Unit, _WHOLE_UNITS), *(Unit(number, side) for number in _SHIPPED_SIDES for side in SIDES)]

_BATCHES = 60  # of each fold
_WITHOUT_APPEARANCE = 0.15  # of the rows
_KEPT_AT_REST = 0.35
_WIDEST_LABEL = 1.0  # bounds further apart say too little, and count as uncoded
_BOTH_REGIONS = 0.45  # the lead share at which a unit is unseen once either region's evidence is gone
_FEWEST_REAL = 150  # active rows, for a unit's interval to be set by real faces alone
_OPTIONS = heads.HeadOptions("lit", 10.0, TreeOptions("all", state_count=12, min_gain=0.003, structure_rows=6000))


class Rows(NamedTuple):
    features: Floats
    variances: Floats
    seen: Floats
    labels: Floats  # of MODEL_UNITS; NaN where uncoded
    is_real: Flags  # a coded picture, with nothing grafted on or taken away

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))

    def where(self, chosen: Flags) -> "Rows":
        return Rows._make(array[chosen] for array in self)

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.features, self.variances, self.seen)


@torch.no_grad()
def feature_rows(
    regions: Sequence[RegionData], networks: Sequence[TrainableRegion], examples: Examples, chosen: Flags, seed: int
) -> Rows:
    """What `networks`, those of shape and then those of skin, read in batches of the `chosen` frames."""
    random, parts = np.random.default_rng(seed), []
    batches = Batches(regions, examples, chosen, random)
    for _ in range(_BATCHES):
        batch, read = batches.draw(), []
        for network, data in zip(networks, batch.regions * 2, strict=True):
            features, log_variances = network(data, batch.pool_weights, batch.given)
            variances = log_variances.clamp(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT).exp() + data.variances
            read.append(torch.stack([features.clamp(0, HIGHEST_FEATURE), variances, 1 - data.hidden_shares]))
        features, variances, seen = torch.cat(read, -1).flatten(1, 2).double().numpy()
        seen[random.random(len(seen)) < _WITHOUT_APPEARANCE, len(FEATURES) :] = 0
        features[seen < SEEN_THRESHOLD] = np.nan
        low, high = bounds_of(batch.levels.flatten(0, 1).numpy(), MODEL_UNITS).astype(float).swapaxes(0, 1)
        labels = np.where(high - low < _WIDEST_LABEL, np.where(low > 0, (low + high) / 2, 0), np.nan).clip(0, 5)
        parts.append(Rows(features, variances, seen, labels, batch.is_real.ravel()))
    rows = Rows.joined(parts)
    return rows.where(rows.seen.max(1) >= SEEN_THRESHOLD)


def fit_heads(transform: RegionTransform, fitting: Rows, for_fusion: Rows, seed: int) -> Model:
    """The two sets of rows are of different people."""
    names, homes = (
        tuple(unit.name for unit in MODEL_UNITS),
        Homes(*map(np.array, zip(*map(_home, MODEL_UNITS), strict=True))),
    )
    features = Features.all_of(transform)
    model = heads.fit_heads(
        names, features, fitting.evidence, _thinned(fitting.labels.round(), seed), homes, _OPTIONS, seed
    )
    if loose := unconnected_labels(model.tree):
        raise RuntimeError(f"the tree ties {[model.fitted_units[column] for column in loose]} to no feature")
    return _calibrated_on_real_faces(heads.fit_fusion(model, for_fusion.evidence, for_fusion.labels), for_fusion)


def _thinned(labels: Floats, seed: int) -> Floats:
    """With most labels of 0 left uncoded. Any one unit is so rare in the corpus that all would be read too low."""
    dropped = np.random.default_rng(seed).random((len(labels), len(_WHOLE_UNITS))) > _KEPT_AT_REST
    wholes = [_WHOLE_UNITS.index(unit.number) for unit in MODEL_UNITS]
    return np.where((dropped & (labels[:, : len(_WHOLE_UNITS)] == 0))[:, wholes], np.nan, labels)


def _home(unit: Unit) -> tuple[list[int], float]:
    """Among the features of shape, which are there whenever the landmarks are."""
    places = [place for place, feature in enumerate(FEATURES) if unit in (feature, feature.whole)]
    return [places[0], places[-1]], BETTER_SIDE_WEIGHT if FEATURES[places[0]].side else _BOTH_REGIONS


def _calibrated_on_real_faces(model: Model, rows: Rows) -> Model:
    """Where real faces show a unit often enough, they alone set its interval."""
    real, scales = rows.where(rows.is_real), model.fusion.sd_scales
    theirs = heads.fit_fusion(model, real.evidence, real.labels).fusion.sd_scales
    shown = (heads.fitted_labels(model.units, real.labels) >= 1).sum(0) >= _FEWEST_REAL
    return replace(model, fusion=model.fusion._replace(sd_scales=np.where(shown, theirs, scales)))


@dataclass(frozen=True, eq=False, repr=False)
class RidgeModel(Model):
    """A plain regressor on the same features, with means in the place of missing ones. It gives only intensities."""

    ridges: list[Ridge] = field(default_factory=list)

    def infer(self, evidence: Evidence, method: Method) -> Floats:
        values = np.zeros((len(evidence.features), 4, len(self.units)))
        values[:, 0] = np.transpose([ridge.predict(self._filled(evidence.features)) for ridge in self.ridges]).clip(
            0, 5
        )
        return values

    def _filled(self, features: Floats) -> Floats:
        return np.where(np.isnan(features), self.cor.feature_mean, features)

    @classmethod
    def beside(cls, model: Model, rows: Rows) -> "RidgeModel":
        """Fitted on the rows that COR was, those with missing features included."""
        plain = cls(*(getattr(model, each.name) for each in fields(model)))
        for labels in rows.labels.T:
            plain.ridges.append(Ridge().fit(plain._filled(rows.features[labels >= 0]), labels[labels >= 0]))
        return plain
