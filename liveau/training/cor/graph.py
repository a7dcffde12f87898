"""Which pairs of units get a copula: the graphical lasso on the labels' correlations (Eq. 11)."""

import numpy as np
from sklearn.covariance import graphical_lasso

from liveau.records import Floats, Integers

PRECISION_CUT = 0.05
SMALLEST_EIGENVALUE = 0.01


def label_correlations(labels: Floats) -> Floats:
    """Pearson correlations, each over the rows where both units are coded; 0 where either is constant on them."""
    coded = (~np.isnan(labels)).astype(np.float64)
    values = np.nan_to_num(labels)
    counts, sums = coded.T @ coded, values.T @ coded
    # Labels are whole numbers, so these sums are exact and a constant unit gives exactly 0.
    spread = counts * ((values**2).T @ coded) - sums**2
    product = spread * spread.T
    correlations: Floats = (counts * (values.T @ values) - sums * sums.T) / np.sqrt(
        np.where(product > 0, product, np.inf)
    )
    np.fill_diagonal(correlations, 1.0)
    return correlations


def complete_graph(unit_count: int) -> Integers:
    """Every pair, as (E, 2)."""
    return np.column_stack(np.triu_indices(unit_count, 1)).astype(np.int64)


def lasso_graph(correlations: Floats, penalty: float) -> Integers:
    """The pairs whose entry in the sparse precision matrix passes the paper's cut, as (E, 2)."""
    pairs = complete_graph(len(correlations))
    if len(pairs) == 0:
        return pairs
    # Correlations from different rows, or of duplicated units, need not form a positive definite matrix.
    lift = max(0.0, SMALLEST_EIGENVALUE - np.linalg.eigvalsh(correlations)[0])
    definite = (correlations + lift * np.eye(len(correlations))) / (1.0 + lift)
    _, precision = graphical_lasso(definite, penalty, enet_tol=1e-8, max_iter=1000)
    kept: Integers = pairs[np.abs(precision[pairs[:, 0], pairs[:, 1]]) > PRECISION_CUT]
    return kept
