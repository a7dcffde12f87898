"""The scores of several methods on the same groups of subjects, with paired tests against the first method."""

from dataclasses import dataclass

import numpy as np

from liveau.records import Floats
from liveau.training.evaluation.conditions import CLEAN, Condition
from liveau.training.metrics import METRICS, mean_of_known, paired_p

SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Scores:
    """The scores of some methods.

    Arrays of scores have a column for each unit, and a last one for the mean over units.
    """

    units: tuple[str, ...]
    sums: dict[tuple[str, Condition], Floats]  # (6, groups, units) `moments`
    pooled: bool  # a score is taken over all frames at once, or else averaged over the groups

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(method for method, _ in self.sums))

    @property
    def conditions(self) -> list[Condition]:
        return list(dict.fromkeys(condition for _, condition in self.sums))

    def by_group(self, metric: str, method: str, condition: Condition = CLEAN) -> Floats:
        return _with_mean(METRICS[metric](self.sums[method, condition]))

    def overall(self, metric: str, method: str, condition: Condition = CLEAN) -> Floats:
        sums = self.sums[method, condition]
        return _with_mean(METRICS[metric](sums.sum(1)) if self.pooled else mean_of_known(METRICS[metric](sums), 0))

    def p_values(self, metric: str, method: str, condition: Condition = CLEAN) -> Floats:
        if method == self.methods[0]:
            return np.full(len(self.units) + 1, np.nan)
        own, first = (self.by_group(metric, name, condition) for name in (method, self.methods[0]))
        return np.array([paired_p(*pair) for pair in zip(own.T, first.T, strict=True)])


def _with_mean(scores: Floats) -> Floats:
    return np.concatenate([scores, mean_of_known(scores, -1)[..., None]], axis=-1)
