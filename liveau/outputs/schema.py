"""The table's columns: the one place that names and orders what a Result holds."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from liveau.records import (
    NO_FACE,
    POINT_COUNT,
    Box,
    Face,
    Flags,
    Floats,
    Floats32,
    Gaze,
    Integers,
    Observation,
    Pose,
    Result,
    Track,
    track_of_frames,
)
from liveau.units import SEEN_THRESHOLD

# The columns of a track that tables and messages hold, each with its titles there.
_TITLES = {
    "frame": ("frame",),
    "time": ("time",),
    "track": ("face",),
    "confidence": ("confidence",),
    "box": Box._fields,
    "pose": Pose._fields,
    "gaze": ("gaze_pitch", "gaze_yaw"),
}
FACE_COLUMNS = tuple(title for titles in _TITLES.values() for title in titles)[2:]
UNIT_SUFFIXES = ("", "_level", "_sd", "_seen")  # the rows of Estimate.values
FRAME, TIME, FACE, CONFIDENCE = range(4)  # places in a row of numbers
BOX, POSE, GAZE = slice(4, 8), slice(8, 11), slice(11, 13)
_FIRST_UNIT = 2 + len(FACE_COLUMNS)
_POINT_COLUMNS = ("x", "y", "z", "visible")


class Columns(NamedTuple):
    """Any of liveau's tables: texts, then numbers with their decimals."""

    texts: tuple[str, ...]
    numbers: dict[str, int]


@cache
def table_columns(units: tuple[str, ...], texts: tuple[str, ...] = ("source",), *, landmarks: bool = False) -> Columns:
    points = [f"{kind}_{point}" for kind in _POINT_COLUMNS for point in range(POINT_COUNT)] if landmarks else []
    return Columns(texts, {column: decimals(column) for column in (*number_columns(units), *points)})


def number_columns(units: tuple[str, ...]) -> list[str]:
    """Every column after `source`."""
    return ["frame", "time", *FACE_COLUMNS, *(unit + suffix for suffix in UNIT_SUFFIXES for unit in units)]


def decimals(column: str) -> int:
    """How finely a column is kept, in every format. Zero marks whole numbers."""
    if column in ("frame", "face") or column.endswith("_level") or column.startswith("visible_"):
        return 0
    if column.startswith(("x_", "y_", "z_")):
        return 2
    return 6 if column == "time" else 3 if column == "confidence" or column.startswith("AU") else 1


def table_rows(track: Track, values: Floats, units: tuple[str, ...]) -> Floats:
    """The table's rounded numbers for a track and its (N, 4, units) values.

    The row of a frame without a face is NaN from `face` on.
    """
    rows = np.column_stack(
        [*(track[name] for name in _TITLES), values.reshape(len(track), len(UNIT_SUFFIXES) * len(units))]
    )
    rows[track["track"] == NO_FACE, FACE:] = np.nan
    return rounded(rows, table_columns(units))


def number_rows(results: list[Result], units: tuple[str, ...]) -> Floats:
    """The table's rounded numbers for some results: one row per face per frame."""
    track = track_of_frames([(r.frame, r.time, [face.landmarks for face in r.faces]) for r in results])
    nobody = [np.full((len(UNIT_SUFFIXES), len(units)), np.nan)]
    values = [own for result in results for own in [face.values for face in result.faces] or nobody]
    return table_rows(track, np.array(values), units)


def rounded(rows: Floats, columns: Columns) -> Floats:
    """Round each column to its decimals, so that every format holds the same numbers."""
    scales = 10.0 ** np.array(list(columns.numbers.values()))
    return np.asarray((rows * scales).round() / scales + 0.0)  # adding zero clears the sign of -0.0


def with_landmarks(rows: Floats, points: Floats32, visible: Flags) -> Floats:
    """The rows, each followed by its (478, 3) points and their visibility."""
    added = np.hstack([points.transpose(0, 2, 1).reshape(len(rows), -1), visible], dtype=float)
    added[np.isnan(rows[:, FACE])] = np.nan
    return np.hstack([rows, added])


def landmarks_of(rows: Floats) -> Floats:
    """(N, 478, 4) from rows with landmarks: x, y, z and visibility."""
    return rows[:, -len(_POINT_COLUMNS) * POINT_COUNT :].reshape(len(rows), -1, POINT_COUNT).transpose(0, 2, 1)


def values_of(rows: Floats, units: tuple[str, ...]) -> Floats:
    """(N, 4, units): intensity, level, standard deviation and seen."""
    shape = len(rows), len(UNIT_SUFFIXES), len(units)
    return rows[:, _FIRST_UNIT : _FIRST_UNIT + shape[1] * shape[2]].reshape(shape)


def seen_intensities(rows: Floats, units: tuple[str, ...]) -> Floats:
    """(N, units), NaN where a value was inferred rather than seen."""
    values = values_of(rows, units)
    return np.where(values[:, 3] >= SEEN_THRESHOLD, values[:, 0], np.nan)


def by_face(rows: Floats) -> Iterator[tuple[int, Integers]]:
    """Each track's number, and the places of its rows."""
    faces = rows[:, FACE]
    for face in np.unique(faces[~np.isnan(faces)]):
        yield int(face), np.flatnonzero(faces == face)


def faces_of(rows: Floats, units: tuple[str, ...]) -> list[Face]:
    """The faces in rows with landmarks."""
    faces = []
    for row, values, marks in zip(rows, values_of(rows, units), landmarks_of(rows), strict=True):
        if not np.isnan(row[FACE]):
            placed = Box(*row[BOX]), Pose(*row[POSE]), marks[:, :3].astype(np.float32), marks[:, 3] > 0
            faces.append(
                Face(units, values, Observation(int(row[FACE]), row[CONFIDENCE], *placed, False, Gaze(*row[GAZE])))
            )
    return faces
