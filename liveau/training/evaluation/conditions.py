"""The LT paper's noise experiment (Sec. 5.2), and the same with the damage flagged as missing."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from liveau.engine.features import Evidence
from liveau.engine.paper_features import PaperTransform
from liveau.records import Flags, Floats
from liveau.training.data.dataset import Rows
from liveau.training.featuring import Features
from liveau.training.metrics import mean_of_known


class Condition(NamedTuple):
    kind: Literal["clean", "noise", "missing"] = "clean"
    percent: int = 0

    def __str__(self) -> str:
        return f"{self.kind} {self.percent}%" if self.percent else self.kind


CLEAN = Condition()


def conditions_for(percents: tuple[int, ...]) -> tuple[Condition, ...]:
    kinds: tuple[Literal["noise", "missing"], ...] = "noise", "missing"
    return CLEAN, *(Condition(kind, percent) for kind in kinds for percent in percents)


def spoiled(condition: Condition, features: Features, rows: Rows, training: Floats, seed: int) -> Evidence:
    """The test `rows`' evidence under a condition. Every method meets the same damage.

    Noise replaces features, unflagged, by draws with their mean and variance in `training`. Missing hides landmarks
    before alignment, or features where those are learned.
    """
    random = np.random.default_rng([seed, condition.percent])
    if condition.kind == "missing" and isinstance(features.transform, PaperTransform):
        return features.read(replace(rows, visible=rows.visible & ~_chosen(rows.visible.shape, condition, random)))
    values, variances, seen = evidence = features.read(rows)
    if condition == CLEAN:
        return evidence
    chosen = _chosen(values.shape, condition, random)
    if condition.kind == "missing":
        return Evidence(np.where(chosen, np.nan, values), variances, seen * ~chosen)
    mean = mean_of_known(training, 0)
    draws = mean + np.sqrt(mean_of_known((training - mean) ** 2, 0)) * random.standard_normal(values.shape)
    return Evidence(np.where(chosen, draws, values), variances, seen)


def _chosen(shape: tuple[int, ...], condition: Condition, random: np.random.Generator) -> Flags:
    """The same number in every row, but others each time."""
    return random.permuted(
        np.tile(np.arange(shape[1]) < round(shape[1] * condition.percent / 100), (shape[0], 1)), axis=1
    )
