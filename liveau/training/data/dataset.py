"""A labelled data set as it lies on disk, whatever its layout."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from liveau.records import Floats32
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
