"""The papers' scores, for each column of (rows, units) arrays."""

import numpy as np

from liveau.records import Floats


def icc(truth: Floats, estimate: Floats) -> Floats:
    """ICC(3,1) for two raters. A column in which neither varies scores 0."""
    return _share(2 * _covariance(truth, estimate), truth.var(0) + estimate.var(0))


def pearson(truth: Floats, estimate: Floats) -> Floats:
    """A column in which either is constant scores 0."""
    return _share(_covariance(truth, estimate), truth.std(0) * estimate.std(0))


def _covariance(truth: Floats, estimate: Floats) -> Floats:
    return np.asarray(((truth - truth.mean(0)) * (estimate - estimate.mean(0))).mean(0))


def _share(part: Floats, whole: Floats) -> Floats:
    return np.asarray(np.divide(part, whole, out=np.zeros_like(part), where=whole > 0))
