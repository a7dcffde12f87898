"""A labelled data set: as it lies on disk, whatever its layout, and as rows in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from liveau.engine.features import Evidence
from liveau.records import Flags, Floats, Floats32, Integers, Textures
from liveau.sources.footage import Footage
from liveau.training.data.coding import Coding


class Recording(NamedTuple):
    name: str
    subject: str
    coding: Coding
    footage: Footage | None  # None where a copy of the set lacks it
    own_points: Callable[[], Floats32] | None = None  # reads the set's own (frames, P, 2), NaN where a frame has none


@dataclass(frozen=True)
class DataSet:
    path: Path
    layout: str  # "DISFA", "DISFA+", "UNBC-McMaster" or "table"
    units: tuple[str, ...]
    recordings: list[Recording]
    own_scheme: str = ""
    binary_units: tuple[str, ...] = ()  # coded as present or absent, and read as 5 or 0


@dataclass(frozen=True, eq=False)
class Rows:
    """One row for each frame that has both a face and a label."""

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
