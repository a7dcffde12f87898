"""From a table of features and labels to a latent forest."""

import numpy as np

from liveau.engine.tree.inference import encode_labels
from liveau.engine.tree.parameters import ROOT, TreeParameters, gaussian_log_peaks, validate
from liveau.records import Floats, Integers
from liveau.training.tree.em import run_em
from liveau.training.tree.search import Settings, learn_structure

# A feature that varies by less than this share of its size is constant but for rounding.
_CONSTANT = 1e-12


def fit_tree(
    features: Floats,
    labels: Floats,
    *,
    level_count: int = 6,
    state_count: int = 10,
    min_variance: float = 0.04,
    structure_rows: int = 4000,
    seed: int = 0,
    min_gain: float = 0.01,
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

    centre, spread = _centre_and_spread(features)
    standard = np.ascontiguousarray((features - centre) / spread)
    rows = np.sort(np.random.default_rng(seed).permutation(len(standard))[:structure_rows])
    settings = Settings(level_count, state_count, min_variance, min_gain, sibling_tolerance)
    tree = learn_structure(standard[rows], codes[rows], settings)
    tree = run_em(tree, standard, codes, min_variance=min_variance, tolerance=tolerance, max_steps=max_steps)

    precisions = tree.precisions / spread[:, None] ** 2
    means = centre[:, None] + spread[:, None] * tree.means
    tree = tree._replace(means=means, precisions=precisions, log_peaks=gaussian_log_peaks(precisions))
    validate(tree, features.shape[1], codes.shape[1])
    return tree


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


def _centre_and_spread(features: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation; a constant or empty column gets a positive stand-in."""
    rows = np.maximum(np.count_nonzero(~np.isnan(features), axis=0), 1)
    centre = np.nansum(features, axis=0) / rows
    spread = np.sqrt(np.nansum((features - centre) ** 2, axis=0) / rows)
    return centre, np.where(spread > _CONSTANT * np.abs(centre), spread, np.maximum(np.abs(centre), 1.0))
