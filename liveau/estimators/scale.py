"""Between an output's own values and the levels 0, 1, 2... that the models count in."""

from typing import NamedTuple

import numpy as np

from liveau.records import Floats


class Scale(NamedTuple):
    """One output's L levels."""

    values: Floats  # (L,) what each level stands for, increasing
    cuts: Floats  # (L - 1,) each level's upper limit, halfway to the next level's values

    @classmethod
    def of(cls, column: Floats, max_levels: int) -> "Scale":
        """A level per distinct value. Too many values are pooled by rank, and a pool stands for its mean."""
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        starts = np.arange(len(values))
        if len(values) > max_levels:
            middle_ranks = (counts.cumsum() - counts / 2) / counts.sum()
            starts = np.unique((middle_ranks * max_levels).astype(np.int64), return_index=True)[1]
        lowest, highest = values[starts], np.maximum.reduceat(values, starts)
        means = np.add.reduceat(values * counts, starts) / np.add.reduceat(counts, starts)
        # Clipping undoes rounding, so a level of one value stands for exactly that value.
        return cls(means.clip(lowest, highest), (highest[:-1] + lowest[1:]) / 2)

    def levels(self, column: Floats) -> Floats:
        """The level of each value, or of the nearest that fitting saw. NaN stays NaN."""
        return np.where(np.isnan(column), np.nan, np.searchsorted(self.cuts, column))

    def fold(self, probabilities: Floats) -> Floats:
        """(N, L) from (N, L or more). A model gives all outputs as many levels as the longest scale has."""
        return np.add.reduceat(probabilities, np.arange(len(self.values)), axis=1)
