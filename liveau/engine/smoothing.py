"""Evidence smoothed over time: jitter is averaged away, while a movement as quick as a blink passes at once."""

import math

import numpy as np

from liveau.compiled import kernel
from liveau.engine.features import Evidence
from liveau.records import Flags, Floats

_MEMORY = 0.15  # seconds, for a feature at rest
_MOVEMENT = 0.5  # levels; a step this large halves the memory, and one three times as large leaves a tenth
_LONGEST_STEP = 0.5  # seconds; a longer one is a gap


class LiveSmoother:
    """Looks back only. One per track."""

    def __init__(self, feature_count: int, time: float) -> None:
        self._state = np.full(feature_count, np.nan)
        self.time = time

    def smooth(self, evidence: Evidence, time: float, continuous: bool) -> None:
        """Smooth one frame's evidence in place."""
        _advance(self._state, evidence.features[0], time - self.time if continuous else math.inf)
        self.time = time


def smooth_both_ways(evidence: Evidence, times: Floats, continuous: Flags) -> None:
    """Smooth one track's evidence in place, without delay: the mean of a pass forwards and a pass backwards."""
    steps = np.where(continuous, np.diff(times, prepend=-np.inf), np.inf)
    backwards = evidence.features[::-1].copy()
    _sweep(evidence.features, steps)
    _sweep(backwards, np.roll(steps[::-1], 1))
    evidence.features[:] = (evidence.features + backwards[::-1]) / 2


@kernel
def _sweep(features: Floats, steps: Floats) -> None:
    state = np.full(features.shape[1], np.nan)
    for row in range(len(features)):
        _advance(state, features[row], steps[row])


@kernel
def _advance(state: Floats, features: Floats, step: float) -> None:
    """A missing feature is NaN, and the next value after it starts afresh."""
    for i in range(len(state)):
        change = features[i] - state[i]
        if 0 < step <= _LONGEST_STEP and not math.isnan(change):
            features[i] -= change * math.exp(-step / _MEMORY * (1 + (change / _MOVEMENT) ** 2))
        state[i] = features[i]
