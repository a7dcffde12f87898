"""The papers' scores for each column of (rows, units) arrays, and plainer statistics. NaN is missing throughout."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from liveau.records import Floats

_CONSTANT = 1e-12  # a variance, or a spread as a share of its mean, that is only rounding


def moments(truth: Floats, estimate: Floats) -> Floats:
    """(6, units): the sums from which every score follows. Those of several folds add up to those of their union."""
    coded = ~np.isnan(truth)
    x, y = (np.where(coded, values, 0).astype(np.float64) for values in (truth, estimate))
    return np.array([term.sum(0) for term in (coded, x, y, x * x, y * y, x * y)], np.float64)


def icc_of(sums: Floats) -> Floats:
    """ICC(3,1) for two raters. A column in which neither varies scores 0, and one without rows NaN."""
    of_truth, of_estimate, covariance = _covariances(sums)
    return _share(2 * covariance, of_truth + of_estimate)


def pearson_of(sums: Floats) -> Floats:
    """Pearson's r. A column in which either is constant scores 0."""
    of_truth, of_estimate, covariance = _covariances(sums)
    return _share(covariance, np.sqrt(of_truth * of_estimate))


def mse_of(sums: Floats) -> Floats:
    _, _, xx, yy, xy = _means(sums)
    return np.asarray(np.maximum(xx + yy - 2 * xy, 0))


def _where_coders_vary(score: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """The same score, with NaN for each unit whose labels never vary.

    Agreement on a unit that is never active is undefined, and must not pull a mean down.
    """
    return lambda sums: np.where(_covariances(sums)[0] == 0, np.nan, score(sums))


METRICS: dict[str, Callable[[Floats], Floats]] = {
    "icc": _where_coders_vary(icc_of),
    "r": _where_coders_vary(pearson_of),
    "mse": mse_of,
}


def icc(truth: Floats, estimate: Floats) -> Floats:
    return icc_of(moments(truth, estimate))


def pearson(truth: Floats, estimate: Floats) -> Floats:
    return pearson_of(moments(truth, estimate))


def paired_p(first: Floats, second: Floats) -> float:
    """The two-sided p-value of Student's paired t-test, over the pairs without NaN. NaN for fewer than two."""
    gaps = (first - second)[~np.isnan(first - second)]
    if len(gaps) < 2:
        return np.nan
    if np.ptp(gaps) < _CONSTANT:
        return float(abs(gaps[0]) < _CONSTANT)
    return float(stats.ttest_1samp(gaps, 0).pvalue)


def _means(sums: Floats) -> Floats:
    return np.asarray(sums[1:] / np.where(sums[0] > 0, sums[0], np.nan))


def _covariances(sums: Floats) -> tuple[Floats, Floats, Floats]:
    x, y, xx, yy, xy = _means(sums)
    of_truth, of_estimate = (np.where(spread < _CONSTANT, 0, spread) for spread in (xx - x * x, yy - y * y))
    return of_truth, of_estimate, np.where(of_truth * of_estimate == 0, 0, xy - x * y)


def _share(part: Floats, whole: Floats) -> Floats:
    return np.asarray(part / np.where(whole == 0, 1, whole))


def mean_of_known(values: Floats, axis: int) -> Floats:
    """Like `nanmean`, without its warning where all is NaN."""
    count = (~np.isnan(values)).sum(axis)
    return np.asarray(np.nansum(values, axis) / np.where(count > 0, count, np.nan))


def centre_and_spread(features: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation; a constant or empty column gets a positive stand-in."""
    rows = np.maximum(np.count_nonzero(~np.isnan(features), axis=0), 1)
    centre = np.nansum(features, axis=0) / rows
    spread = np.sqrt(np.nansum((features - centre) ** 2, axis=0) / rows)
    return centre, np.where(spread > _CONSTANT * np.abs(centre), spread, np.maximum(np.abs(centre), 1.0))
