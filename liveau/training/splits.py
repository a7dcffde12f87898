"""Rows divided by subject, so that nobody is on both sides."""

import numpy as np

from liveau.errors import InputError
from liveau.records import Flags, Integers

_HELD_OUT_SHARE = 0.2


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
