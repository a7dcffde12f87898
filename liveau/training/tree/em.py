"""Expectation-maximisation for a forest of fixed structure (Sec. 4.1)."""

from typing import NamedTuple

import numpy as np

from liveau.compiled import kernel
from liveau.engine.tree.messages import BOTH_WAYS, INSIDE, MESSAGE, POSTERIOR, UNCODED, pass_messages
from liveau.engine.tree.parameters import ROOT, TreeParameters, gaussian_log_peaks
from liveau.records import Floats, Integers

# Each table row and each variance sees this many imaginary rows, so that no probability is zero.
PSEUDO_COUNT = 1.0

_EMPTY_STATE = 1e-12


class Statistics(NamedTuple):
    """Expected sufficient statistics, summed over the rows in which each leaf is observed."""

    transitions: Floats  # (H, K, K) rows per parent's state and own state; a root uses row 0
    moments: Floats  # (3, D, K) sums of 1, x and x squared
    labels: Floats  # (Q, K, L)


def run_em(
    tree: TreeParameters, features: Floats, codes: Integers, *, min_variance: float, tolerance: float, max_steps: int
) -> TreeParameters:
    """Take EM steps until one gains less than `tolerance` in mean log-likelihood."""
    previous = -np.inf
    for _ in range(max_steps):
        statistics, likelihood = expect(tree, features, codes)
        tree = maximise(tree, statistics, min_variance)
        if likelihood - previous < tolerance:
            break
        previous = likelihood
    return tree


def expect(tree: TreeParameters, features: Floats, codes: Integers) -> tuple[Statistics, float]:
    """The E-step: statistics and mean log-likelihood of `features` (N, D), finite or NaN, and `codes` (N, Q)."""
    node_count, state_count, _ = tree.transitions.shape
    sums = Statistics(
        np.zeros(tree.transitions.shape), np.zeros((3, *tree.means.shape)), np.zeros(tree.label_tables.shape)
    )
    reach = np.full(node_count, BOTH_WAYS, np.int64)
    total = _accumulate(tree, features, codes, reach, np.empty((3, node_count, state_count)), sums)
    return sums._replace(transitions=sums.transitions * tree.transitions), total / len(features)


def maximise(tree: TreeParameters, statistics: Statistics, min_variance: float) -> TreeParameters:
    """The M-step, Eq. 13."""
    means, precisions = fit_gaussians(statistics.moments, min_variance)
    return tree._replace(
        transitions=fit_tables(statistics.transitions),
        means=means,
        precisions=precisions,
        log_peaks=gaussian_log_peaks(precisions),
        label_tables=fit_tables(statistics.labels),
    )


def fit_tables(counts: Floats) -> Floats:
    """Smoothed distributions along the last axis of `counts`."""
    smoothed = counts + PSEUDO_COUNT / counts.shape[-1]
    tables: Floats = smoothed / smoothed.sum(axis=-1, keepdims=True)
    return tables


def fit_gaussians(moments: Floats, min_variance: float) -> tuple[Floats, Floats]:
    """Means and precisions (D, K) from `moments` (3, D, K), each variance drawn towards its feature's overall one."""
    rows, total, squares = moments.sum(axis=2, keepdims=True)
    rows = np.maximum(rows, _EMPTY_STATE)
    overall_variance = squares / rows - (total / rows) ** 2

    rows, total, squares = moments
    means = total / np.maximum(rows, _EMPTY_STATE)
    variances = (squares - means * total + PSEUDO_COUNT * overall_variance) / (rows + PSEUDO_COUNT)
    return means, 1 / np.maximum(variances, min_variance)


@kernel
def _accumulate(
    tree: TreeParameters, features: Floats, codes: Integers, reach: Integers, work: Floats, sums: Statistics
) -> float:
    """Add every row to `sums`. The pair posteriors of Eq. 12 still lack their table, which is the same in all rows."""
    parents, feature_parents, label_parents = tree.parents, tree.feature_parents, tree.label_parents
    pairs, moments, labels = sums
    node_count, state_count, _ = pairs.shape
    total = 0.0
    for row in range(len(features)):
        total += pass_messages(tree, features, codes, row, reach, work)
        for node in range(node_count):
            parent = parents[node]
            for above in range(1 if parent == ROOT else state_count):
                outside = (1.0 if parent == ROOT else work[POSTERIOR, parent, above]) / work[MESSAGE, node, above]
                for state in range(state_count):
                    pairs[node, above, state] += outside * work[INSIDE, node, state]
        for leaf in range(len(feature_parents)):
            node, value = feature_parents[leaf], features[row, leaf]
            if not np.isnan(value):
                for state in range(state_count):
                    weight = work[POSTERIOR, node, state]
                    moments[0, leaf, state] += weight
                    moments[1, leaf, state] += weight * value
                    moments[2, leaf, state] += weight * value * value
        for leaf in range(len(label_parents)):
            node, level = label_parents[leaf], codes[row, leaf]
            if level != UNCODED:
                for state in range(state_count):
                    labels[leaf, state, level] += work[POSTERIOR, node, state]
    return total
