"""Head pose, and the landmarks that the pose or the picture's edge hides."""

import math
from typing import NamedTuple

import numpy as np

from liveau.alignment import align
from liveau.compiled import kernel
from liveau.records import Flags, Floats, Floats32, Integers, Pose

# The cosine between the skin's normal and the line to the camera at which a point goes behind the outline.
_TURNED_AWAY = 0.0


class MeanFace(NamedTuple):
    """The mean of the neutral portraits, which defines a pose of zero."""

    steady: Integers  # the landmarks that expressions move least
    template: Floats  # (steady, 3)
    normals: Floats  # (478, 3) pointing out of the face


def find_pose(face: MeanFace, points: Floats32, visible: Flags, width: int, height: int) -> Pose:
    """The pose as seen from the camera. Clears `visible` where a point is turned away or outside the picture."""
    return Pose(*_find_pose(*face, points, visible, width, height))


@kernel
def _find_pose(
    steady: Integers, template: Floats, normals: Floats, points: Floats32, visible: Flags, width: int, height: int
) -> tuple[float, float, float]:
    # Hidden points stay in: the network's guess at them is rigid, and a smaller set would make the pose jump.
    rotation = np.zeros((3, 3))
    align(points, steady, np.ones(len(steady), np.bool_), template, rotation, np.empty((len(steady), 3)))
    for i in range(len(points)):
        facing = -(normals[i, 0] * rotation[0, 2] + normals[i, 1] * rotation[1, 2] + normals[i, 2] * rotation[2, 2])
        inside = 0 <= points[i, 0] <= width and 0 <= points[i, 1] <= height
        visible[i] &= inside and facing > _TURNED_AWAY
    # The head nods, then turns, then tilts in the picture's plane. z points away from the camera.
    pitch = -math.atan2(rotation[1, 2], rotation[2, 2])
    yaw = math.asin(min(max(rotation[0, 2], -1.0), 1.0))
    roll = math.atan2(rotation[0, 1], rotation[0, 0])
    return math.degrees(pitch), math.degrees(yaw), math.degrees(roll)
