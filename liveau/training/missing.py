"""Means and spreads of values among which NaN is missing."""

import numpy as np

from liveau.records import Floats

# A column that varies by less than this share of its size is constant but for rounding.
_CONSTANT = 1e-12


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
