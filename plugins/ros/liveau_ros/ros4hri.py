"""One face in the terms of ROS4HRI: the values of its messages, without ROS."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from liveau import LANDMARKS_68, Face
from liveau.outputs.events import BLINK, WINKS, event_names
from liveau.records import Floats, Gaze, Pose, quaternion_of
from liveau.units import EYES_CLOSED, LEVEL_COUNT, Unit
from liveau_ros.images import Lens, Picture

UNIT_SLOTS = 99  # an AU's number is its index
_LANDMARKS_70 = [*LANDMARKS_68, 468, 473]  # the person's right pupil, then the left
_EVENT_SLOTS = {BLINK: 45, **dict.fromkeys(WINKS, 46)}
_SELLION, _OUTER_EYE_CORNERS = 168, [33, 263]
_EYE_CORNERS_APART = 0.09  # metres, in a typical adult
# The face frame's axes (forward, left, up) of a head that faces the camera, in the optical frame (right, down, away).
_FRONTAL = np.array([[0.0, 0, -1], [1, 0, 0], [0, -1, 0]]).T


class Transform(NamedTuple):
    """A frame's place in its parent."""

    translation: list[float]  # metres
    rotation: list[float]  # x, y, z, w


def action_units(face: Face, event: str | None = None) -> tuple[list[float], list[float]]:
    """Intensities from 0 to 5, and confidences. Both are 0 for a unit that the model lacks.

    Confidence is the visible share of the evidence, times the chance that a normal error stays within one level.
    A blink or wink, which FACS does not grade, is 5 while it is the `event`. The message has no place for sides.
    """
    intensities, confidences, sd, seen = [0.0] * UNIT_SLOTS, [0.0] * UNIT_SLOTS, face.sd, face.seen
    for name, intensity in face.intensities.items():
        if (unit := Unit.parse(name)).number < UNIT_SLOTS and not unit.side:
            intensities[unit.number] = intensity
            confidences[unit.number] = seen[name] * (math.erf(1 / (sd[name] * math.sqrt(2))) if sd[name] else 1)
    eyes_seen = [share for name, share in seen.items() if name.startswith(EYES_CLOSED)]
    for name in _EVENT_SLOTS.keys() & event_names(face.units):
        if Unit(slot := _EVENT_SLOTS[name]).name in seen:  # a user's model measures it itself
            continue
        intensities[slot] = (LEVEL_COUNT - 1.0) * (_EVENT_SLOTS.get(event or "") == slot)
        confidences[slot] = max(eyes_seen) if name == BLINK else min(eyes_seen)  # a wink takes both eyes to tell
    return intensities, confidences


def frames(face: Face, gaze: Gaze, lens: Lens, *, mirror_width: int | None = None) -> tuple[Transform, Transform]:
    """The face frame in the camera's optical frame, and the gaze frame in the face frame.

    The distance follows from the face's apparent size. `mirror_width` is the width of an image that is mirrored.
    """
    points, pose = face.landmarks.points[[_SELLION, *_OUTER_EYE_CORNERS]].astype(float), face.landmarks.pose
    if mirror_width is not None:
        points[:, 0] = mirror_width - points[:, 0]
        pose, gaze = Pose(pose.pitch, -pose.yaw, -pose.roll), Gaze(gaze.pitch, -gaze.yaw)
    sellion, eye_line = points[0, :2], points[2] - points[1]
    half = eye_line[:2] / np.linalg.norm(eye_line[:2]) * np.linalg.norm(eye_line) / 2  # as if it were not turned
    ray, one, other = lens.rays(np.array([sellion, sellion - half, sellion + half]))
    distance = _EYE_CORNERS_APART / np.linalg.norm(one / (one @ ray) - other / (other @ ray))
    # Pose and gaze are measured from the line to the camera, which is not the optical axis.
    axis = np.cross([0, 0, 1], ray)
    line_of_sight = cv2.Rodrigues(axis / np.sinc(math.acos(ray[2]) / math.pi))[0]
    head = pose.rotation() @ _FRONTAL
    look = head.T @ gaze.direction() if math.isfinite(gaze.yaw) else np.array([1.0, 0, 0])
    return (
        Transform((distance * ray).tolist(), quaternion_of(line_of_sight @ head)),
        Transform([0.0, 0.0, 0.0], quaternion_of(_optical_axes(look))),
    )


def _optical_axes(look: Floats) -> Floats:
    """Right, down and along the look, as columns in the face frame."""
    right = np.cross([0, 0, -1], look)
    right /= np.linalg.norm(right)
    return np.column_stack([right, np.cross(look, right), look])


def landmarks(face: Face, width: int, height: int) -> list[list[float]]:
    """70 times x, y and confidence, each from 0 to 1. A hidden point has its likely place and no confidence."""
    found = face.landmarks
    places, confidences = found.points[_LANDMARKS_70, :2] / (width, height), found.visible[_LANDMARKS_70]
    points: list[list[float]] = np.column_stack([places, confidences * found.confidence]).clip(0, 1).tolist()
    return points


def region(face: Face, width: int, height: int) -> list[float]:
    """Left, top, right and bottom of the part of the face's box that is in the picture, from 0 to 1."""
    x, y, across, down = face.landmarks.box
    edges: list[float] = np.clip([x / width, y / height, (x + across) / width, (y + down) / height], 0, 1).tolist()
    return edges


def cropped(face: Face, picture: Picture, width: int, height: int) -> Picture:
    """The region, scaled to fit this size, centred and padded with black."""
    rows, columns = picture.shape[:2]
    left, top, right, bottom = np.rint(np.multiply(region(face, columns, rows), [columns, rows] * 2)).astype(int)
    return _fitted(picture[top:bottom, left:right], width, height)


def aligned(face: Face, picture: Picture, width: int, height: int) -> Picture:
    """As `cropped`, but turned so that the eyes are level."""
    points = face.landmarks.points[:, :2].astype(float)
    one, other = points[_OUTER_EYE_CORNERS]
    across, down = (other - one) / np.linalg.norm(other - one)
    turn = np.array([[across, down], [-down, across]])
    level = points @ turn.T
    size = np.ceil(np.ptp(level, axis=0)).astype(int).tolist()
    return _fitted(
        np.asarray(cv2.warpAffine(picture, np.column_stack([turn, -level.min(0)]), size), np.uint8), width, height
    )


def _fitted(part: Picture, width: int, height: int) -> Picture:
    crop = np.zeros((height, width, 3), np.uint8)
    if part.size:
        scale = min(width / part.shape[1], height / part.shape[0])
        down, across = (max(round(side * scale), 1) for side in part.shape[:2])
        x, y = (width - across) // 2, (height - down) // 2
        interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        crop[y : y + down, x : x + across] = cv2.resize(part, (across, down), interpolation=interpolation)
    return crop
