"""A data set in memory: one row for each frame that has both a face and a label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from liveau.engine.features import Evidence
from liveau.records import Flags, Floats, Floats32, Integers, Textures


@dataclass(frozen=True, eq=False)
class Rows:
    units: tuple[str, ...]
    scheme: str  # of the landmarks that `points` were taken from
    subjects: Integers  # (N,) numbered in the order of their names
    labels: Floats  # (N, units), NaN where uncoded
    points: Floats32  # (N, 66 or 49, 2)
    visible: Flags  # (N, 66 or 49)
    textures: Textures  # (N, 36, 59), or (N, 0, 0)
    evidence: Evidence  # a finished model's features, as `annotate` computes them; (N, 0) without one

    def __len__(self) -> int:
        return len(self.subjects)

    def __getitem__(self, chosen: Flags | Integers) -> "Rows":
        arrays = {name: getattr(self, name)[chosen] for name in _ARRAYS}
        return replace(self, **arrays, evidence=Evidence._make(array[chosen] for array in self.evidence))

    @staticmethod
    def joined(parts: Sequence["Rows"]) -> "Rows":
        arrays: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAYS}
        evidence = Evidence._make(map(np.concatenate, zip(*(part.evidence for part in parts), strict=True)))
        return replace(parts[0], **arrays, evidence=evidence)

    def with_units(self, units: Sequence[str]) -> "Rows":
        """Only these columns, and only the rows in which one of them is coded."""
        kept = replace(self, units=tuple(units), labels=self.labels[:, [self.units.index(unit) for unit in units]])
        coded = np.isfinite(kept.labels).sum(1) > 0
        return kept if coded.all() else kept[coded]

    def at_most(self, count: int | None, seed: int) -> "Rows":
        if count is None or count >= len(self):
            return self
        return self[np.sort(np.random.default_rng(seed).permutation(len(self))[:count])]


_ARRAYS = "subjects", "labels", "points", "visible", "textures"
