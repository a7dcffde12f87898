"""liveau's rows under the names, numbering and units of OpenFace 2.2's FeatureExtraction."""

from collections.abc import Sequence

import numpy as np

from liveau.landmarks import LANDMARKS_68
from liveau.outputs import schema
from liveau.outputs.events import ACTIVE, BLINK, Event, seen_lids
from liveau.outputs.schema import CONFIDENCE, FACE, FRAME, GAZE, POSE, TIME, Columns
from liveau.records import Floats
from liveau.units import unit_name

_GRADED = [unit_name(number) for number in (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)]
_DETECTED = [*_GRADED[:-1], "AU28", "AU45"]
_EYES, _OUTER_EYE_CORNERS = slice(36, 48), (36, 45)
_EYE_CORNERS_APART = 90.0  # millimetres, in a typical adult

# Each column with its decimals.
_COLUMNS = {"frame": 0, "face_id": 0, "timestamp": 3, "confidence": 2, "success": 0}
_COLUMNS |= {f"gaze_{eye}_{axis}": 6 for eye in range(2) for axis in "xyz"} | {"gaze_angle_x": 3, "gaze_angle_y": 3}
_COLUMNS |= {f"pose_{kind}{axis}": places for kind, places in (("T", 1), ("R", 3)) for axis in "xyz"}
_COLUMNS |= {f"{axis}_{point}": 1 for axis in "xyXYZ" for point in range(len(LANDMARKS_68))}
_COLUMNS |= {f"{name}_r": 2 for name in _GRADED} | {f"{name}_c": 2 for name in _DETECTED}


class OpenFace:
    """Converts one recording's rows. What was not measured is an empty cell, where OpenFace would write a zero.

    `spaced` puts a space after each comma of the header, as some builds of OpenFace do. `inferred` keeps the
    intensities of units that were not seen.
    """

    def __init__(
        self,
        units: tuple[str, ...],
        size: tuple[int, int],
        events: Sequence[Event],
        *,
        spaced: bool = False,
        inferred: bool = False,
    ) -> None:
        self._units, self._size, self._spaced, self._inferred = units, size, spaced, inferred
        self._blinks: dict[int, list[int]] = {}  # per face, the frames in which blinks begin and end, in turn
        for event in events:
            if event.name == BLINK:
                self._blinks.setdefault(event.face, []).extend((event.first_frame, event.last_frame + 1))

    def columns(self, texts: tuple[str, ...]) -> Columns:
        space = " " * self._spaced
        return Columns(texts, {name if name == "frame" else space + name: kept for name, kept in _COLUMNS.items()})

    def convert(self, rows: Floats) -> Floats:
        """The numbers under `columns`, from rows with landmarks."""
        face, confidence = np.nan_to_num(rows[:, [FACE, CONFIDENCE]].T)
        first = rows[:, FRAME] + 1, face, rows[:, TIME], confidence, ~np.isnan(rows[:, FACE])
        pixels = schema.landmarks_of(rows)[:, LANDMARKS_68, :3]
        points = _in_millimetres(pixels, *self._size)
        gaze, pose = _gaze(points[:, _EYES].mean(1), rows[:, GAZE]), _pose(points.mean(1), rows[:, POSE])
        by_axis = np.concatenate([pixels[:, :, :2], points], axis=2).transpose(0, 2, 1).reshape(len(rows), -1)
        return np.column_stack([*first, gaze, pose, by_axis, *self._action_units(rows)])

    def _action_units(self, rows: Floats) -> list[Floats]:
        units, unknown = self._units, np.full(len(rows), np.nan)
        shown = schema.values_of(rows, units)[:, 0] if self._inferred else schema.seen_intensities(rows, units)
        intensities = dict(zip(units, shown.T, strict=True))
        # The more open of the eyes that were seen, so that AU45 has a value wherever a blink can be found.
        lids = np.fmin.reduce(seen_lids(rows, units), axis=1)
        intensities["AU45"] = np.where(np.isnan(lids), intensities.get("AU43", unknown), lids)
        present = {name: values >= ACTIVE for name, values in intensities.items()}
        for face, own in schema.by_face(rows):
            present["AU45"][own] = np.searchsorted(self._blinks.get(face, []), rows[own, FRAME], "right") % 2
        known = {name: np.where(np.isnan(intensities[name]), np.nan, present[name]) for name in present}
        return [intensities.get(name, unknown) for name in _GRADED] + [known.get(name, unknown) for name in _DETECTED]


def _in_millimetres(pixels: Floats, width: int, height: int) -> Floats:
    """(N, 68, 3) points in the frame of OpenFace's default camera: x to the right, y down, z away."""
    focal = (500 * width / 640 + 500 * height / 480) / 2
    left, right = _OUTER_EYE_CORNERS
    scale = _EYE_CORNERS_APART / np.linalg.norm(pixels[:, left] - pixels[:, right], axis=1)[:, None, None]
    depths = (focal + pixels[:, :, 2:] - pixels[:, :, 2:].mean(1, keepdims=True)) * scale
    return np.concatenate([(pixels[:, :, :2] - (width / 2, height / 2)) * depths / focal, depths], axis=2)


def _pose(centres: Floats, degrees: Floats) -> Floats:
    """The head's place, then its angles in radians with R = Rx Ry Rz."""
    pitch, yaw, roll = np.radians(degrees).T
    r = _line_of_sight(centres) @ _turn(2, roll) @ _turn(1, -yaw) @ _turn(0, -pitch)
    angles = np.arctan2(-r[:, 1, 2], r[:, 2, 2]), np.arcsin(r[:, 0, 2].clip(-1, 1)), np.arctan2(-r[:, 0, 1], r[:, 0, 0])
    return np.column_stack([centres, *angles])


def _gaze(eyes: Floats, degrees: Floats) -> Floats:
    """A unit vector for each eye, then their angles in radians. Both eyes get the same vector."""
    pitch, yaw = np.radians(degrees).T
    x, y, z = (_line_of_sight(eyes) @ _turn(1, -yaw) @ _turn(0, -pitch) @ (0, 0, -1)).T
    return np.column_stack([x, y, z, x, y, z, np.arctan2(x, -z), np.arctan2(y, -z)])


def _line_of_sight(places: Floats) -> Floats:
    """The turn from the camera's axis, which is OpenFace's zero, to the line to the face, which is liveau's."""
    x, y, z = places.T
    return _turn(0, -np.arctan2(y, z)) @ _turn(1, np.arctan2(x, np.hypot(y, z)))


def _turn(axis: int, angles: Floats) -> Floats:
    matrices, a, b = np.tile(np.eye(3), (len(angles), 1, 1)), (axis + 1) % 3, (axis + 2) % 3
    matrices[:, a, a] = matrices[:, b, b] = np.cos(angles)
    matrices[:, b, a], matrices[:, a, b] = np.sin(angles), -np.sin(angles)
    return matrices
