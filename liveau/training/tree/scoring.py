"""What a graph edit would gain, from a single M-step, and what it did to the siblings (Sec. 4.2)."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from liveau.compiled import kernel
from liveau.engine.tree.inference import node_posteriors
from liveau.engine.tree.messages import UNCODED
from liveau.engine.tree.parameters import gaussian_log_peaks
from liveau.records import Flags, Floats, Integers
from liveau.training.tree.edits import Branch
from liveau.training.tree.em import fit_gaussians, fit_tables

# A state this far below the likeliest changes a score by less than a millionth.
_NEGLIGIBLE_LOG = -16.0


class Fitted:
    """One tree with its own columns of the data, and the E-step from which all of its possible edges are scored."""

    def __init__(self, branch: Branch, features: Floats, codes: Integers) -> None:
        self.branch, self.features, self.codes = branch, features, codes
        nodes, likelihood = node_posteriors(branch.tree, features, codes, 1)
        self.posterior = nodes[:, 0]  # (N, K) of the root
        self.log_posterior = np.log(np.maximum(self.posterior, np.finfo(float).tiny))
        self.likelihood = float(likelihood.sum())
        observed = ~np.isnan(features).all(axis=1) | (codes != UNCODED).any(axis=1)
        self.observed_rows = max(int(observed.sum()), 1)
        # The M-step's weights. A row without evidence holds the prior, which would only blur a new edge.
        self.weights = self.posterior * observed[:, None]

    @cached_property
    def sibling_scores(self) -> tuple[Floats, Floats]:
        """Mean ln p(inside | outside) of the root's features, and of its hidden children, in their order."""
        tree = self.branch.tree
        top = np.arange(len(tree.parents))  # the root's child that each node descends from
        for node, parent in enumerate(tree.parents):
            if parent > 0:
                top[node] = top[parent]
        features = [self._conditional(leaf, leaf[:0]) for leaf in np.argwhere(tree.feature_parents == 0)]
        nodes = [
            self._conditional(top[tree.feature_parents] == node, top[tree.label_parents] == node)
            for node in np.flatnonzero(tree.parents == 0)
        ]
        return np.array(features), np.array(nodes)

    @cached_property
    def label_scores(self) -> Floats:
        """Mean ln p(label | features) of each label: the other labels are hidden, as they are in prediction."""
        tree, codes = self.branch.tree, self.codes
        scores = np.zeros(codes.shape[1])
        if len(scores):
            uncoded = np.full_like(codes, UNCODED)
            nodes, _ = node_posteriors(tree, self.features, uncoded, tree.label_parents.max() + 1)
            for leaf, (node, table) in enumerate(zip(tree.label_parents, tree.label_tables, strict=True)):
                seen = codes[:, leaf] != UNCODED
                probabilities = np.einsum("nk,nk->n", nodes[seen, node], table.T[codes[seen, leaf]])
                scores[leaf] = np.log(probabilities).sum() / max(len(probabilities), 1)
        return scores

    def _conditional(self, features_inside: Integers | Flags, labels_inside: Integers | Flags) -> float:
        features, codes = self.features.copy(), self.codes.copy()
        features[:, features_inside] = np.nan
        codes[:, labels_inside] = UNCODED
        outside = node_posteriors(self.branch.tree, features, codes, 0)[1].sum()
        return float(self.likelihood - outside) / len(features)


class Link(NamedTuple):
    """A possible edge after one M-step."""

    gain: float  # in log-likelihood, per row in which the child is observed
    parameters: tuple[Floats, ...]


def link_feature(parent: Fitted, child: Fitted, min_variance: float) -> Link:
    """Means and precisions (1, K) for a lone feature directly under the parent's root."""
    values = child.features[:, 0]
    seen = ~np.isnan(values)
    filled = np.where(seen, values, 0.0)
    moments = np.stack([seen, filled, filled * filled]) @ parent.weights
    means, precisions = fit_gaussians(moments[:, None], min_variance)
    likelihood = _mixture_likelihood(
        parent.log_posterior, values, means[0], precisions[0], gaussian_log_peaks(precisions[0])
    )
    return Link((likelihood - child.likelihood) / child.observed_rows, (means, precisions))


def link_label(parent: Fitted, child: Fitted) -> Link:
    """The table (K, L) for a lone label directly under the root of a tree that has a feature to predict it from."""
    if len(parent.branch.feature_columns) == 0:
        return Link(-math.inf, ())
    seen = child.codes[:, 0] != UNCODED
    posterior, levels = parent.posterior[seen], child.codes[seen, 0]
    table = fit_tables(parent.weights[seen].T @ np.eye(child.branch.tree.label_tables.shape[2])[levels])
    likelihood = np.log(np.einsum("nk,nk->n", posterior, table.T[levels])).sum()
    return Link((likelihood - child.likelihood) / child.observed_rows, (table,))


def link_root(parent: Fitted, child: Fitted) -> Link:
    """The table (K, K) for the child's root under the parent's."""
    table = fit_tables(parent.weights.T @ child.weights)
    # Posterior over prior is p(child's leaves | state) / p(child's leaves), so the old likelihood cancels.
    prior = child.branch.tree.transitions[0, 0]
    ratios = np.einsum("nk,nk->n", parent.posterior @ (table / prior), child.posterior)
    return Link(np.log(ratios).sum() / child.observed_rows, (table,))


@kernel
def _mixture_likelihood(
    log_weights: Floats, values: Floats, means: Floats, precisions: Floats, log_peaks: Floats
) -> float:
    """Sum of the log densities of `values` (N,) under K Gaussians whose weights (N, K) change from row to row."""
    terms = np.empty(len(means))
    total = 0.0
    for row in range(len(values)):
        if np.isnan(values[row]):
            continue
        peak = -np.inf
        for state in range(len(means)):
            gap = values[row] - means[state]
            term = log_weights[row, state] + log_peaks[state] - 0.5 * precisions[state] * gap * gap
            terms[state] = term
            peak = term if term > peak else peak
        density = 0.0
        for state in range(len(means)):
            if terms[state] - peak > _NEGLIGIBLE_LOG:
                density += math.exp(terms[state] - peak)
        total += peak + math.log(density)
    return total
