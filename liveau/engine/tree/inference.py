"""Questions to a latent forest: the labels' expectations, posteriors and likelihood."""

from typing import Any, NamedTuple

import numpy as np

from liveau.compiled import kernel
from liveau.engine.tree.messages import BOTH_WAYS, POSTERIOR, SKIP, UNCODED, UPWARD, pass_messages
from liveau.engine.tree.parameters import ROOT, TreeParameters
from liveau.records import Floats, Integers


class Posteriors(NamedTuple):
    """What N rows of evidence say about every variable."""

    nodes: Floats  # (N, H, K) p(state | evidence)
    labels: Floats  # (N, Q, L) p(level | evidence); certain where the label was given
    log_likelihood: Floats  # (N,) ln p(evidence)


def infer(parameters: TreeParameters, features: Floats) -> tuple[Floats, Floats, Integers]:
    """Each label's expectation, variance and mode, all (N, Q), given `features` (N, D) with NaN for missing."""
    features = _checked_features(parameters, features)
    shape = len(features), len(parameters.label_parents)
    intensity, variance, levels = np.empty(shape), np.empty(shape), np.empty(shape, np.int64)
    _predict(tuple(parameters), features, intensity, variance, levels)
    return intensity, variance, levels


def posteriors(parameters: TreeParameters, features: Floats, labels: Floats | None = None) -> Posteriors:
    """Posteriors given `features` (N, D) and any known `labels` (N, Q), both with NaN for missing."""
    features, codes = checked_evidence(parameters, features, labels)
    nodes, likelihood = node_posteriors(parameters, features, codes, len(parameters.parents))
    levels = np.einsum("nqk,qkl->nql", nodes[:, parameters.label_parents], parameters.label_tables)
    known = codes != UNCODED
    levels[known] = np.eye(levels.shape[2])[codes[known]]
    return Posteriors(nodes, levels, likelihood)


def log_likelihood(parameters: TreeParameters, features: Floats, labels: Floats | None = None) -> Floats:
    """ln p(features, labels) of each row, (N,), with NaN entries marginalised."""
    return node_posteriors(parameters, *checked_evidence(parameters, features, labels), 0)[1]


def node_posteriors(tree: TreeParameters, features: Floats, codes: Integers, count: int) -> tuple[Floats, Floats]:
    """Posteriors (N, count, K) of the first `count` nodes, and the log-likelihood (N,). Trusts its input."""
    node_count, state_count, _ = tree.transitions.shape
    reach = np.full(node_count, UPWARD, np.int64)
    reach[:count] = BOTH_WAYS
    nodes, likelihood = np.empty((len(features), count, state_count)), np.empty(len(features))
    _collect(tree, features, codes, reach, np.empty((3, node_count, state_count)), nodes, likelihood)
    return nodes, likelihood


def encode_labels(labels: Floats, level_count: int) -> Integers:
    """Labels as the kernels take them: integers, with UNCODED for NaN."""
    labels = np.asarray(labels, np.float64)
    missing = np.isnan(labels)
    if not np.all(missing | np.isin(labels, np.arange(level_count))):
        raise ValueError(f"labels must be whole numbers from 0 to {level_count - 1}, or NaN")
    return np.ascontiguousarray(np.where(missing, UNCODED, labels), np.int64)


def _checked_features(tree: TreeParameters, features: Floats) -> Floats:
    features = np.ascontiguousarray(features, np.float64)
    if features.ndim != 2 or features.shape[1] != len(tree.feature_parents):
        raise ValueError(f"features must have shape (rows, {len(tree.feature_parents)}), not {features.shape}")
    return features


def checked_evidence(tree: TreeParameters, features: Floats, labels: Floats | None) -> tuple[Floats, Integers]:
    """Features and label codes as the kernels take them. Raises ValueError if they do not fit the tree."""
    features = _checked_features(tree, features)
    shape = len(features), len(tree.label_parents)
    if labels is None:
        return features, np.full(shape, UNCODED, np.int64)
    if np.shape(labels) != shape:
        raise ValueError(f"labels must have shape {shape}, not {np.shape(labels)}")
    return features, encode_labels(labels, tree.label_tables.shape[2])


@kernel
def _predict(
    arrays: tuple[Any, ...],
    features: Floats,
    intensity: Floats,
    variance: Floats,
    levels: Integers,
) -> None:
    """Summarise p(label | features), the sum in Eq. 7. Numba takes a plain tuple sooner than a named one."""
    tree = TreeParameters(*arrays)
    parents, label_parents, label_tables = tree.parents, tree.label_parents, tree.label_tables
    label_count, state_count, level_count = label_tables.shape
    reach, work = np.full(len(parents), SKIP), np.empty((3, len(parents), state_count))
    codes = np.empty((0, 0), np.int64)

    # Only trees with a label need the upward pass, and only a label's ancestors the downward one.
    for leaf in range(label_count):
        node = label_parents[leaf]
        while node != ROOT and reach[node] == SKIP:
            reach[node] = BOTH_WAYS
            node = parents[node]
    for node in range(len(parents)):
        if reach[node] == SKIP and parents[node] != ROOT and reach[parents[node]] != SKIP:
            reach[node] = UPWARD

    for row in range(len(features)):
        pass_messages(tree, features, codes, row, reach, work)
        for leaf in range(label_count):
            node = label_parents[leaf]
            mean = mean_square = highest = 0.0
            mode = 0
            for level in range(level_count):
                probability = 0.0
                for state in range(state_count):
                    probability += work[POSTERIOR, node, state] * label_tables[leaf, state, level]
                mean += level * probability
                mean_square += level * level * probability
                if probability > highest:
                    highest = probability
                    mode = level
            # Rounding must not push a near-certain label out of range.
            intensity[row, leaf] = mean if mean < level_count - 1.0 else level_count - 1.0
            spread = mean_square - mean * mean
            variance[row, leaf] = spread if spread > 0.0 else 0.0
            levels[row, leaf] = mode


@kernel
def _collect(
    tree: TreeParameters,
    features: Floats,
    codes: Integers,
    reach: Integers,
    work: Floats,
    nodes: Floats,
    likelihood: Floats,
) -> None:
    for row in range(len(features)):
        likelihood[row] = pass_messages(tree, features, codes, row, reach, work)
        for node in range(nodes.shape[1]):
            for state in range(nodes.shape[2]):
                nodes[row, node, state] = work[POSTERIOR, node, state]
