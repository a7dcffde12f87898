"""What a COR model consists of, and the checks that let the kernels trust it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from liveau.engine.archive import check_array
from liveau.records import Floats, Integers

# Within these limits no product in the kernels overflows or vanishes.
THETA_LIMIT = 100.0
MAGNITUDE_LIMIT = 1e60
SMALLEST_EIGENVALUE = 1e-10


class CorParameters(NamedTuple):
    """A model of Q units with L levels each, given D features.

    A unit's level is the number of its thresholds below `(features - feature_mean) @ weights` plus standard normal
    noise. A Frank copula ties together the noise at the two ends of each edge.
    """

    weights: Floats  # (D, Q)
    thresholds: Floats  # (Q, L - 1), increasing along each row
    edges: Integers  # (E, 2), pairs of units
    theta: Floats  # (E,), each edge's dependence; 0 is none
    gamma: float  # the weight of pair terms against single-unit terms
    feature_mean: Floats  # (D,)
    feature_precision: Floats  # (D, D), the inverse of the features' covariance
    level_sd: float = 0.0  # above 0, levels are decoded around each unit's expectation, with this spread


def validate(parameters: CorParameters, feature_count: int, unit_count: int) -> None:
    """Raise ValueError, naming the cause, unless the parameters are safe to run."""
    _check_array("weights", parameters.weights, np.float64, (feature_count, unit_count))
    _check_array("thresholds", parameters.thresholds, np.float64, (unit_count, None))
    _check_array("edges", parameters.edges, np.int64, (None, 2))
    _check_array("theta", parameters.theta, np.float64, (len(parameters.edges),))
    _check_array("feature_mean", parameters.feature_mean, np.float64, (feature_count,))
    _check_array("feature_precision", parameters.feature_precision, np.float64, (feature_count, feature_count))
    if parameters.thresholds.shape[1] == 0:
        raise ValueError("COR thresholds must separate at least two levels")
    if (np.diff(parameters.thresholds, axis=1) <= 0).any():
        raise ValueError("COR thresholds must increase within each unit")
    if (np.abs(parameters.theta) > THETA_LIMIT).any():
        raise ValueError(f"COR theta must lie within +-{THETA_LIMIT:g}")
    for name, value in ("gamma", parameters.gamma), ("level_sd", parameters.level_sd):
        if not isinstance(value, float | int) or not 0 <= value <= MAGNITUDE_LIMIT:
            raise ValueError(f"COR {name} must be a finite number, 0 or more, not {value!r}")
    _check_edges(parameters.edges, unit_count)
    _check_precision(parameters.feature_precision)


def _check_array(name: str, array: NDArray[Any], dtype: type[np.generic], shape: tuple[int | None, ...]) -> None:
    check_array(f"COR {name}", array, dtype, *shape)
    if not (np.abs(array) <= MAGNITUDE_LIMIT).all():
        raise ValueError(f"COR {name} must be finite and within +-{MAGNITUDE_LIMIT:g}")


def _check_edges(edges: Integers, unit_count: int) -> None:
    if ((edges < 0) | (edges >= unit_count)).any():
        raise ValueError(f"COR edges must name units from 0 to {unit_count - 1}")
    if (edges[:, 0] == edges[:, 1]).any():
        raise ValueError("COR edges must join two different units")
    if len({frozenset(edge) for edge in edges.tolist()}) < len(edges):
        raise ValueError("COR edges must not repeat a pair")


def _check_precision(precision: Floats) -> None:
    diagonal = np.diag(precision)
    if (diagonal < 1 / MAGNITUDE_LIMIT).any():
        raise ValueError("COR feature_precision must be positive definite")
    # With a unit diagonal, the tolerances do not depend on the features' units of measurement.
    scaled = precision / np.sqrt(np.outer(diagonal, diagonal))
    if (np.abs(scaled - scaled.T) > SMALLEST_EIGENVALUE / 1000).any():
        raise ValueError("COR feature_precision must be symmetric")
    if (np.linalg.eigvalsh(scaled) < SMALLEST_EIGENVALUE).any():
        raise ValueError("COR feature_precision must be positive definite")
