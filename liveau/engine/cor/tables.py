"""Whole joint tables of pairs of units (Eq. 6), of which decoding computes only the cells that it needs."""

import numpy as np

from liveau.compiled import exact_kernel
from liveau.engine.cor.parameters import CorParameters
from liveau.engine.cor.potentials import FACTOR_COUNT, edge_factors, joint_probability
from liveau.records import Floats, Integers


def without_edges(parameters: CorParameters) -> CorParameters:
    """The same units, each on its own. Their `distributions` are the marginals p_r."""
    return parameters._replace(edges=parameters.edges[:0], theta=parameters.theta[:0])


def joint_tables(parameters: CorParameters, marginals: Floats) -> Floats:
    """P_rs (N, E, L, L) from `marginals` (N, Q, L). A table's rows are the levels of its edge's first unit."""
    unit_count, level_count = len(parameters.thresholds), parameters.thresholds.shape[1] + 1
    if marginals.shape[1:] != (unit_count, level_count):
        raise ValueError(f"marginals must have shape (N, {unit_count}, {level_count}), not {marginals.shape}")
    tables = np.empty((len(marginals), len(parameters.edges), level_count, level_count))
    _fill_tables(np.ascontiguousarray(marginals, np.float64), parameters.edges, parameters.theta, tables)
    return tables


@exact_kernel
def _fill_tables(marginals: Floats, edges: Integers, theta: Floats, tables: Floats) -> None:
    level_count = marginals.shape[2]
    factors = np.empty((len(edges), FACTOR_COUNT, level_count + 1), np.float64)
    for row in range(len(marginals)):
        edge_factors(marginals[row], edges, theta, factors)
        for edge in range(len(edges)):
            for a in range(level_count):
                for b in range(level_count):
                    tables[row, edge, a, b] = joint_probability(factors, abs(theta[edge]), edge, a, b)
