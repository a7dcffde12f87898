"""A finished model moved towards a few coded videos. Its own parameters are the prior, so rare levels survive."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from liveau.engine.cor import CorParameters
from liveau.engine.features import Evidence
from liveau.engine.model import Model
from liveau.engine.paper_features import condition
from liveau.engine.tree import TreeParameters, posteriors
from liveau.engine.tree.inference import encode_labels
from liveau.records import Floats
from liveau.training.cor.features import StandardFeatures
from liveau.training.cor.likelihood import SMALLEST_GAP, Marginal, Unit, unit_loss
from liveau.training.cor.minimise import minimise
from liveau.training.heads import columns_of, fitted_labels

# How many frames' worth of weight the prior has. Of equally good ones, the first wins.
STRENGTHS = (1000.0, 100.0, 10.0, 1.0)
_TOLERANCE = 0.005
_BLOCK_ROWS = 4096


def adapt(model: Model, evidence: Evidence, labels: Floats, strength: float) -> Model:
    """Move a model towards these labels.

    `labels` has a column for each of the model's units. One that is all NaN keeps its parameters.
    """
    labels = fitted_labels(model.units, labels)
    for_cor, for_tree = (columns_of(evidence, columns) for columns in model.columns)
    cor = _adapt_marginals(model.cor, for_cor, labels, strength)
    return replace(model, cor=cor, tree=_adapt_label_tables(model.tree, for_tree.features, labels, strength))


def _adapt_marginals(cor: CorParameters, evidence: Evidence, labels: Floats, strength: float) -> CorParameters:
    """Each unit's weights and thresholds at their posterior mode. The copulas stay.

    A change of weights costs what it would change on the faces that the model knew, not just on these.
    """
    feature_count, threshold_count = len(cor.weights), cor.thresholds.shape[1]
    offsets, _ = condition(evidence.features - cor.feature_mean, cor.feature_precision, cor.weights[:, :0])
    data = StandardFeatures(offsets, np.where(np.isnan(evidence.features), 0, evidence.variances))
    # The likelihood works on features standardised over these rows. This takes its vectors to the model's terms.
    to_model = block_diag(np.diag(1 / data.feature_scale), np.eye(threshold_count))
    to_model[feature_count, :feature_count] = data.feature_mean / data.feature_scale
    prior = strength * to_model.T @ block_diag(np.linalg.inv(cor.feature_precision), np.eye(threshold_count)) @ to_model

    weights, thresholds = cor.weights.copy(), cor.thresholds.copy()
    for column in np.flatnonzero(~np.isnan(labels).all(0)):
        unit = Unit(data, encode_labels(labels[:, column], threshold_count + 1), 0.0)
        gaps = np.log((np.diff(thresholds[column]) - SMALLEST_GAP).clip(SMALLEST_GAP))
        start = np.linalg.solve(to_model, np.concatenate([weights[:, column], thresholds[column, :1], gaps]))
        weights[:, column], thresholds[column] = unit.split(to_model @ _posterior_mode(unit, start, prior))
    return cor._replace(weights=weights, thresholds=thresholds)


def _posterior_mode(unit: Unit, start: Floats, prior: Floats) -> Floats:
    def objective(vector: Floats) -> tuple[float, Floats]:
        loss, gradient = unit_loss(unit, [], 0.0, vector)
        pull = prior @ (vector - start)
        return loss + float(pull @ (vector - start)) / 2, gradient + pull

    return minimise(objective, lambda vector: Marginal(unit, vector).curvature() + prior, start, _TOLERANCE)[0]


def _adapt_label_tables(tree: TreeParameters, features: Floats, labels: Floats, strength: float) -> TreeParameters:
    """Count the coded levels under each hidden state, as the features alone give it. The rest of the tree stays."""
    counts = strength * tree.label_tables
    for start in range(0, len(features), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        states = posteriors(tree, features[rows]).nodes[:, tree.label_parents]
        counts += np.einsum("nqk,nql->qkl", states, labels[rows, :, None] == np.arange(counts.shape[2]))
    coded = np.isfinite(labels).any(0).reshape(-1, 1, 1)
    return tree._replace(label_tables=np.where(coded, counts / counts.sum(2, keepdims=True), tree.label_tables))
