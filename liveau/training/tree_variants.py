"""The LT paper's three settings (Sec. 5.2), each as one forest that the engine runs like any other."""

from typing import NamedTuple

import numpy as np
from sklearn.cluster import kmeans_plusplus

from liveau.engine.tree import TreeParameters
from liveau.engine.tree.inference import encode_labels, node_posteriors
from liveau.engine.tree.parameters import ROOT, gaussian_log_peaks
from liveau.records import Floats, Integers
from liveau.training.choices import STRUCTURE_ROWS, TreeVariant
from liveau.training.metrics import centre_and_spread
from liveau.training.tree.edits import Branch, side_by_side
from liveau.training.tree.em import run_em
from liveau.training.tree.fitting import MIN_GAIN, MIN_VARIANCE, STATE_COUNT, fit_tree, unstandardised

_RESTARTS = 3


class TreeOptions(NamedTuple):
    """How to fit a forest. All fields but `variant` are options of `fit_tree`."""

    variant: TreeVariant = "all"
    state_count: int = STATE_COUNT
    min_gain: float = MIN_GAIN
    structure_rows: int = STRUCTURE_ROWS


def fit_forest(
    features: Floats, labels: Floats, options: TreeOptions, level_count: int, seed: int
) -> tuple[TreeParameters, Integers]:
    """The forest, and the column of `features` that each of its Gaussian leaves reads."""

    def fit(chosen: Floats) -> TreeParameters:
        if options.variant == "single":
            return _fit_single(features, chosen, options.state_count, level_count, seed)
        sizes = {"state_count": options.state_count, "structure_rows": options.structure_rows}
        return fit_tree(features, chosen, level_count=level_count, min_gain=options.min_gain, seed=seed, **sizes)

    columns = np.arange(features.shape[1])
    if options.variant == "all":
        return fit(labels), columns
    forest = side_by_side([Branch(fit(labels[:, [q]]), columns, np.array([q])) for q in range(labels.shape[1])])
    return forest.tree, forest.feature_columns


def _fit_single(features: Floats, labels: Floats, state_count: int, level_count: int, seed: int) -> TreeParameters:
    """One hidden node over every leaf: the likeliest of a few runs of EM."""
    centre, spread = centre_and_spread(features)
    standard, codes = np.ascontiguousarray((features - centre) / spread), encode_labels(labels, level_count)
    random, runs = np.random.default_rng(seed), []
    for _ in range(_RESTARTS):
        pool = np.nan_to_num(standard[random.integers(len(standard), size=100 * state_count)])
        means = np.ascontiguousarray(kmeans_plusplus(pool, state_count, random_state=random.integers(2**31))[0].T)
        start = TreeParameters(
            parents=np.array([ROOT], np.int64),
            transitions=np.full((1, state_count, state_count), 1 / state_count),
            feature_parents=np.zeros(len(means), np.int64),
            means=means,
            precisions=np.ones_like(means),
            log_peaks=gaussian_log_peaks(np.ones_like(means)),
            label_parents=np.zeros(codes.shape[1], np.int64),
            label_tables=np.full((codes.shape[1], state_count, level_count), 1 / level_count),
        )
        runs.append(run_em(start, standard, codes, min_variance=MIN_VARIANCE, tolerance=0.01, max_steps=50))
    tree = max(runs, key=lambda run: node_posteriors(run, standard, codes, 0)[1].sum())
    return unstandardised(tree, centre, spread)
