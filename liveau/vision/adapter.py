"""The Face Landmarker puts its points a little apart from the attention mesh's, on which the models are trained."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from liveau.alignment import align
from liveau.files import MODELS
from liveau.records import POINT_COUNT, Floats, Floats32

PRETRAINED_ADAPTER = MODELS / "adapter.npz"
_VIEW_WEIGHT = 3.0  # cm, so that the direction of view counts among the main modes


class Adapter(NamedTuple):
    """A linear regression from the main modes of a face's shape to the shift of each point, in the face's own axes."""

    template: Floats  # (478, 3) cm
    centre: Floats  # (inputs,)
    modes: Floats  # (inputs, M)
    shifts: Floats  # (M + 1, 478 * 3), the last row the mean

    @classmethod
    def load(cls, path: Path = PRETRAINED_ADAPTER) -> "Adapter":
        with np.load(path) as stored:
            return cls._make(stored[name].astype(float) for name in cls._fields)

    def adapt(self, points: Floats32) -> Floats32:
        inputs, to_picture = in_face_axes(points, self.template)
        shift = np.append((inputs - self.centre) @ self.modes, 1) @ self.shifts
        return np.asarray(points + shift.reshape(-1, 3) @ to_picture, np.float32)


def in_face_axes(points: Floats32, template: Floats) -> tuple[Floats, Floats]:
    """The aligned points followed by the direction of view, and the 3 x 3 map from those axes to the picture's."""
    rotation, aligned = np.empty((3, 3)), np.empty_like(template)
    align(points, np.arange(POINT_COUNT), np.ones(POINT_COUNT, bool), template, rotation, aligned)
    scale = np.linalg.norm(points - points.mean(0)) / np.linalg.norm(aligned - aligned.mean(0))
    return np.append(aligned, _VIEW_WEIGHT * rotation[:2, 2]), scale * rotation
