"""From a table of features and labels to a latent forest."""

import numpy as np

from liveau.engine.tree.inference import encode_labels
from liveau.engine.tree.parameters import ROOT, TreeParameters, gaussian_log_peaks, validate
from liveau.records import Floats, Integers
from liveau.training.choices import STRUCTURE_ROWS
from liveau.training.metrics import centre_and_spread
from liveau.training.tree.em import run_em
from liveau.training.tree.search import Settings, learn_structure

# The defaults that the estimator and LT's variants share with `fit_tree`.
STATE_COUNT, MIN_VARIANCE, MIN_GAIN = 10, 0.04, 0.01


def fit_tree(
    features: Floats,
    labels: Floats,
    *,
    level_count: int = 6,
    state_count: int = STATE_COUNT,
    min_variance: float = MIN_VARIANCE,
    structure_rows: int = STRUCTURE_ROWS,
    seed: int = 0,
    min_gain: float = MIN_GAIN,
    sibling_tolerance: float = 0.1,
    tolerance: float = 1e-3,
    max_steps: int = 50,
) -> TreeParameters:
    """Learn a forest over `features` (N, D) and `labels` (N, Q). NaN marks a missing value in both.

    `min_variance` is the narrowest state of a feature, as a share of that feature's variance.
    The structure comes from at most `structure_rows` rows, which `seed` draws. An edit must gain `min_gain` in
    log-likelihood per row, and a new edge may cost each of its siblings at most `sibling_tolerance`.
    EM on all rows follows, until a step gains less than `tolerance` per row or `max_steps` are taken.
    """
    features, codes = np.asarray(features, np.float64), encode_labels(labels, level_count)
    if features.ndim != 2 or codes.ndim != 2 or len(features) != len(codes):
        raise ValueError(f"features {features.shape} and labels {codes.shape} must be tables with the same rows")
    if features.size == 0:
        raise ValueError("fitting needs at least one row and one feature")
    if np.isinf(features).any():
        raise ValueError("features must be finite, or NaN where missing")
    sizes = {"level_count": level_count, "state_count": state_count, "structure_rows": structure_rows}
    for name, value in {**sizes, "min_variance": min_variance}.items():
        if not value > 0:
            raise ValueError(f"{name} must be positive, not {value}")

    centre, spread = centre_and_spread(features)
    standard = np.ascontiguousarray((features - centre) / spread)
    rows = np.sort(np.random.default_rng(seed).permutation(len(standard))[:structure_rows])
    settings = Settings(level_count, state_count, min_variance, min_gain, sibling_tolerance)
    tree = learn_structure(standard[rows], codes[rows], settings)
    tree = run_em(tree, standard, codes, min_variance=min_variance, tolerance=tolerance, max_steps=max_steps)
    tree = unstandardised(tree, centre, spread)
    validate(tree, features.shape[1], codes.shape[1])
    return tree


def unstandardised(tree: TreeParameters, centre: Floats, spread: Floats) -> TreeParameters:
    """A tree of (features - centre) / spread, as one of the features themselves."""
    precisions = tree.precisions / spread[:, None] ** 2
    means = centre[:, None] + spread[:, None] * tree.means
    return tree._replace(means=means, precisions=precisions, log_peaks=gaussian_log_peaks(precisions))


def roots_of(parameters: TreeParameters) -> Integers:
    """The root (H,) of the tree that each hidden node is in."""
    roots = np.arange(len(parameters.parents))
    for node, parent in enumerate(parameters.parents):
        if parent != ROOT:
            roots[node] = roots[parent]
    return roots


def unconnected_labels(parameters: TreeParameters) -> list[int]:
    """Columns of the labels that share a tree with no feature, and whose prediction is therefore a constant."""
    roots = roots_of(parameters)
    connected = np.isin(roots[parameters.label_parents], roots[parameters.feature_parents])
    return [int(column) for column in np.flatnonzero(~connected)]
