"""The table's columns: the one place that names and orders what a Result holds."""

import numpy as np

from liveau.records import Floats, Result

FACE_COLUMNS = ("face", "confidence", "x", "y", "width", "height", "pitch", "yaw", "roll")
UNIT_SUFFIXES = ("", "_level", "_sd", "_seen")  # the rows of Estimate.values


def number_columns(units: tuple[str, ...]) -> list[str]:
    """Every column after `source`."""
    return ["frame", "time", *FACE_COLUMNS, *(unit + suffix for suffix in UNIT_SUFFIXES for unit in units)]


def decimals(column: str) -> int:
    """How finely a column is kept, in every format. Zero marks whole numbers."""
    if column in ("frame", "face") or column.endswith("_level"):
        return 0
    return 6 if column == "time" else 3 if column == "confidence" or column.startswith("AU") else 1


def number_rows(results: list[Result], units: tuple[str, ...]) -> Floats:
    """One rounded row per face per frame. A frame without a face has one row, NaN from `face` on."""
    columns = number_columns(units)
    rows = np.full((sum(len(result.faces) or 1 for result in results), len(columns)), np.nan)
    first_unit, place = 2 + len(FACE_COLUMNS), 0
    for result in results:
        rows[place, :2] = result.frame, result.time
        for row, face in enumerate(result.faces, place):
            found = face.landmarks
            rows[row, :first_unit] = result.frame, result.time, found.track, found.confidence, *found.box, *found.pose
            rows[row, first_unit:] = face.values.ravel()
        place += len(result.faces) or 1
    scales = 10.0 ** np.array([decimals(column) for column in columns])
    return np.asarray((rows * scales).round() / scales + 0.0)  # adding zero clears the sign of -0.0
