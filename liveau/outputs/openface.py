"""liveau's rows under the names, numbering and units of OpenFace 2.2's FeatureExtraction."""

from collections.abc import Sequence

import numpy as np

from liveau.landmarks import LANDMARKS_68
from liveau.outputs.events import ACTIVE, BLINK, EYES_CLOSED, Event
from liveau.outputs.schema import CONFIDENCE, FACE, FRAME, POSE, TIME, Columns, by_face, landmarks_of, seen_intensities
from liveau.records import Floats
from liveau.units import unit_name

_GRADED = [unit_name(number) for number in (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)]
_DETECTED = [*_GRADED[:-1], "AU28", "AU45"]
_OUTER_EYE_CORNERS, _EYE_CORNERS_APART = (36, 45), 90.0  # millimetres, in a typical adult


class OpenFace:
    """What was not seen is an empty cell, where OpenFace would write a zero or a guess."""

    def __init__(self, units: tuple[str, ...], size: tuple[int, int], events: Sequence[Event]) -> None:
        self._units, self._size = units, size
        self._names = [name for name in _DETECTED if (EYES_CLOSED if name == "AU45" else name) in units]
        self._sources = [units.index(EYES_CLOSED if name == "AU45" else name) for name in self._names]
        self._graded = [place for place, name in enumerate(self._names) if name in _GRADED]
        self._blinks: dict[int, list[int]] = {}  # per face, the frames in which blinks begin and end, in turn
        for event in events:
            if event.name == BLINK:
                self._blinks.setdefault(event.face, []).extend((event.first_frame, event.last_frame + 1))

    def columns(self, texts: tuple[str, ...]) -> Columns:
        numbers = {"frame": 0, "face_id": 0, "timestamp": 3, "confidence": 2, "success": 0}
        numbers |= {f"pose_{kind}{axis}": places for kind, places in (("T", 1), ("R", 3)) for axis in "xyz"}
        numbers |= {f"{axis}_{point}": 1 for axis in "xy" for point in range(len(LANDMARKS_68))}
        numbers |= {f"{self._names[place]}_r": 2 for place in self._graded}
        return Columns(texts, numbers | {f"{name}_c": 2 for name in self._names})

    def convert(self, rows: Floats) -> Floats:
        """From rows with landmarks."""
        face, confidence = np.nan_to_num(rows[:, [FACE, CONFIDENCE]].T)
        marks = landmarks_of(rows)[:, LANDMARKS_68]
        shown = np.where(marks[:, :, 3:] > 0, marks[:, :, :2], np.nan).transpose(0, 2, 1).reshape(len(rows), -1)
        intensities = seen_intensities(rows, self._units)[:, self._sources]
        if "AU45" in self._names:
            for number, own in by_face(rows):
                intensities[own, -1] *= np.searchsorted(self._blinks.get(number, []), rows[own, FRAME], "right") % 2
        present = np.where(np.isnan(intensities), np.nan, intensities >= ACTIVE)
        first = rows[:, FRAME] + 1, face, rows[:, TIME], confidence, ~np.isnan(rows[:, FACE])
        pose = _pose(marks[:, :, :3], rows[:, POSE], *self._size)
        return np.column_stack([*first, pose, shown, intensities[:, self._graded], present])


def _pose(points: Floats, degrees: Floats, width: int, height: int) -> Floats:
    """The head in the frame of OpenFace's default camera: millimetres, then radians with R = Rx Ry Rz."""
    focal = (500 * width / 640 + 500 * height / 480) / 2
    left, right = _OUTER_EYE_CORNERS
    scale = _EYE_CORNERS_APART / np.linalg.norm(points[:, left] - points[:, right], axis=1)
    x, y = (points[:, :, :2].mean(1) - (width / 2, height / 2)).T * scale
    z = focal * scale
    pitch, yaw, roll = np.radians(degrees).T
    # liveau's angles are from the line of sight to the face, and OpenFace's from the camera's axis.
    sight = _turn(0, -np.arctan2(y, z)) @ _turn(1, np.arctan2(x, np.hypot(y, z)))
    r = sight @ _turn(2, roll) @ _turn(1, -yaw) @ _turn(0, -pitch)
    angles = np.arctan2(-r[:, 1, 2], r[:, 2, 2]), np.arcsin(r[:, 0, 2].clip(-1, 1)), np.arctan2(-r[:, 0, 1], r[:, 0, 0])
    return np.column_stack([x, y, z, *angles])


def _turn(axis: int, angles: Floats) -> Floats:
    matrices, a, b = np.tile(np.eye(3), (len(angles), 1, 1)), (axis + 1) % 3, (axis + 2) % 3
    matrices[:, a, a] = matrices[:, b, b] = np.cos(angles)
    matrices[:, b, a], matrices[:, a, b] = np.sin(angles), -np.sin(angles)
    return matrices
