"""Pictures with model-labelled FACS codes: everyday faces, and the portraits' smiles."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liveau.records import Box, Floats
from tools.faces.rigs import UNITS

_TOLERANCE, _UNDECIDED, _NO_LIMIT = 0.3, 1.3, 6.0  # levels
# Where the eyes may point for each word of a code, in degrees.
_PITCHES = {"up": (7, 45), "down": (-50, -10), "camera": (-4, 4)}
_YAWS = {"left": (-90, -9), "right": (9, 90), "camera": (-3, 3)}
_UNNAMED_AXIS = (-14, 14)


class Codes(NamedTuple):
    """One picture's codes. `levels` follows UNITS, with NaN where a unit is undecided or hidden."""

    levels: Floats
    written: str
    hidden: frozenset[str]  # of brows, eyes, nose, mouth and chin
    gaze: frozenset[str]  # of camera, left, right, up and down

    def bounds(self) -> tuple[Floats, Floats]:
        """The lowest and highest intensity that each code allows."""
        terms = self.written.split("+")
        undecided = np.array([f"{unit}?" in terms for unit in UNITS])
        one_sided = np.array([any(t[:1] in "LR" and t[1:-1] == str(unit) for t in terms) for unit in UNITS])
        unknown = np.isnan(self.levels) | one_sided
        low = np.where(unknown, 0, np.maximum(self.levels - _TOLERANCE, 0))
        high = np.where(self.levels > 0, self.levels + _TOLERANCE, 0)
        return low, np.where(unknown, np.where(undecided, _UNDECIDED, _NO_LIMIT), high)

    def gaze_bounds(self, *, mirrored: bool) -> Floats:
        """(2, 2): the lowest pitch and yaw, then the highest. NaN if the gaze is unclear."""
        if not self.gaze:
            return np.full((2, 2), np.nan)
        pitch, yaw = (next((axis[w] for w in self.gaze if w in axis), _UNNAMED_AXIS) for axis in (_PITCHES, _YAWS))
        return np.array([pitch, (-yaw[1], -yaw[0]) if mirrored else yaw], float).T


class CodedFace(NamedTuple):
    path: Path
    is_test: bool
    is_generated: bool
    age: str  # a band such as 20-29, or empty
    box: Box
    suits_puppet: bool
    codes: Codes


def list_coded_faces(data: Path) -> list[CodedFace]:
    return [
        CodedFace(
            data / "faces" / row["file"],
            row["split"] == "test",
            row["kind"] == "generated",
            row["age"],
            Box._make(float(row[name]) for name in Box._fields),
            row["at_rest_frontal"] == "1",
            _codes(row),
        )
        for row in _rows(data / "faces" / "codes.csv")
    ]


def smile_codes(data: Path) -> dict[str, Codes]:
    """The codes of each portrait's smiling photo, by the person's name."""
    return {Path(row["file"]).stem: _codes(row) for row in _rows(data / "portraits" / "smile_codes.csv")}


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as table:
        return list(csv.DictReader(table))


def _codes(row: dict[str, str]) -> Codes:
    hidden, gaze = (frozenset(row[name].split("+")) - {""} for name in ("hidden", "gaze"))
    return Codes(np.array([float(row[f"AU{unit:02}"] or "nan") for unit in UNITS]), row["codes"], hidden, gaze)
