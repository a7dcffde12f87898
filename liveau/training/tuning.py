"""Dividing rows by subject, and choosing COR's penalty and the tree's states by the error on those held out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from liveau.engine import cor, tree
from liveau.engine.features import Evidence
from liveau.errors import InputError
from liveau.records import Flags, Floats, Integers
from liveau.training.heads import fit_calibrated_cor
from liveau.training.metrics import mean_of_known
from liveau.training.tree_variants import TreeOptions, fit_forest
from liveau.units import LEVEL_COUNT

Choice = TypeVar("Choice")

PENALTIES = (10.0, 0.1, 1.0, 100.0, 1000.0)  # of equally good ones, the first wins
STATE_COUNTS = (10, 6, 14)
_HELD_OUT_SHARE = 0.2


class Split(NamedTuple):
    training: Evidence
    labels: Floats
    held_out: Evidence
    truth: Floats

    @classmethod
    def of(cls, evidence: Evidence, labels: Floats, aside: Flags) -> "Split":
        first, second = (Evidence._make(array[rows] for array in evidence) for rows in (~aside, aside))
        return cls(first, labels[~aside], second, labels[aside])


def best(choices: Sequence[Choice], predict: Callable[[Choice], Floats], truth: Floats) -> Choice:
    """The one with the least squared error, averaged over units."""
    return min(choices, key=lambda choice: float(np.nansum(mean_of_known((predict(choice) - truth) ** 2, 0))))


def tune_penalty(split: Split, seed: int) -> float:
    """Choose COR's penalty on its marginals alone, which are quick to fit and hold all the penalised weights."""

    def predict(penalty: float) -> Floats:
        return cor.infer(fit_calibrated_cor(split.training, split.labels, "sor", penalty, seed), *split.held_out[:2])[0]

    return best(PENALTIES, predict, split.truth)


def tune_states(split: Split, options: TreeOptions, seed: int) -> int:
    """Choose the number of states of the tree's hidden nodes.

    One joint tree stands in for a tree per unit, which would take as many times longer as there are units.
    """
    trial = options._replace(variant="all") if options.variant == "sep" else options

    def predict(count: int) -> Floats:
        chosen = trial._replace(state_count=count)
        forest, leaves = fit_forest(split.training.features, split.labels, chosen, LEVEL_COUNT, seed)
        return tree.infer(forest, split.held_out.features[:, leaves])[0]

    return best(STATE_COUNTS, predict, split.truth)


def subject_folds(subjects: Integers, count: int, seed: int) -> Integers:
    """Each row's fold. The folds' numbers of subjects differ by one at most."""
    people, person = np.unique(subjects, return_inverse=True)
    if len(people) < count:
        raise InputError(f"{count} folds need {count} subjects or more, and the data has {len(people)}")
    return np.asarray(np.random.default_rng(seed).permutation(len(people))[person] % count)


def held_out(subjects: Integers, seed: int) -> Flags:
    """The rows of a fifth of the subjects. Of a single subject the last fifth, since neighbouring frames are alike."""
    people = np.unique(subjects)
    if len(people) == 1:
        return np.arange(len(subjects)) >= int((1 - _HELD_OUT_SHARE) * len(subjects))
    count = int(np.ceil(_HELD_OUT_SHARE * len(people)))
    return np.isin(subjects, np.random.default_rng(seed).permutation(people)[:count])
