"""One face in the terms of ROS4HRI: the values of its messages, without ROS."""

import math

import cv2
import numpy as np

from liveau import LANDMARKS_68, Face
from liveau_ros.images import Picture

UNIT_SLOTS = 99  # an AU's number is its index
_LANDMARKS_70 = [*LANDMARKS_68, 468, 473]  # the person's right pupil, then the left


def slot_of(unit: str) -> int | None:
    """None for a unit of a user's model that the message has no place for."""
    number = int(unit.removeprefix("AU"))
    return number if number < UNIT_SLOTS else None


def action_units(face: Face) -> tuple[list[float], list[float]]:
    """Intensities from 0 to 5, and confidences. Both are 0 for a unit that the model lacks.

    Confidence is the visible share of the evidence, times the chance that a normal error stays within one level.
    """
    intensities, confidences, sd, seen = [0.0] * UNIT_SLOTS, [0.0] * UNIT_SLOTS, face.sd, face.seen
    for unit, intensity in face.intensities.items():
        if (slot := slot_of(unit)) is not None:
            intensities[slot] = intensity
            confidences[slot] = seen[unit] * (math.erf(1 / (sd[unit] * math.sqrt(2))) if sd[unit] else 1)
    return intensities, confidences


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
    part, crop = picture[top:bottom, left:right], np.zeros((height, width, 3), np.uint8)
    if part.size:
        scale = min(width / part.shape[1], height / part.shape[0])
        down, across = (max(round(side * scale), 1) for side in part.shape[:2])
        x, y = (width - across) // 2, (height - down) // 2
        interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
        crop[y : y + down, x : x + across] = cv2.resize(part, (across, down), interpolation=interpolation)
    return crop
