"""The mean neutral face, with the direction in which each landmark's skin faces."""

from pathlib import Path

import numpy as np

from liveau.alignment import align
from liveau.records import POINT_COUNT, Floats, Floats32
from liveau.vision.appearance import ANCHORS
from liveau.vision.geometry import MeanFace
from tools.faces.portraits import PortraitReader, list_people

_STEADY = np.array([10, 151, 168, 6, 197, 195, 5, 4, 33, 263, 133, 362, 127, 356, 234, 454, 93, 323, 21, 251, 54, 284])
_NORMAL_REACH = 1.2  # cm over which the surface is smoothed, to ignore the folds of lids and lips
_EYE_SPAN = 8.9  # cm between the outer corners


def aligned_to(template: Floats, indices: np.ndarray, faces: Floats32) -> Floats:
    """(N, len(indices), 3): those points of each face, aligned to the template."""
    aligned, everything = np.empty((len(faces), len(indices), 3)), np.ones(len(indices), bool)
    for face, target in zip(faces, aligned, strict=True):
        align(face, indices, everything, template, np.empty((3, 3)), target)
    return aligned


def mean_face(data: Path) -> tuple[Floats, MeanFace]:
    """All 478 points in cm, and what the vision stage keeps. Each portrait counts as it is and mirrored."""
    reader = PortraitReader()
    portraits = [reader.read(person.neutral, mirrored=flip) for person in list_people(data) for flip in (False, True)]
    faces, everything = np.array([portrait.points for portrait in portraits]), np.arange(POINT_COUNT)
    # Averaging about each face's own centre keeps the mean pose, which is as near frontal as the portraits are.
    centred = faces - faces.mean(1, keepdims=True)
    first = (centred / centred.std((1, 2), keepdims=True)).mean(0).astype(float)
    points = aligned_to(first, everything, faces).mean(0)
    points *= _EYE_SPAN / np.ptp(points[[33, 263], 0])
    return points, MeanFace(_STEADY, points[_STEADY], np.array([_normal(points, point) for point in points]))


def _normal(points: Floats, point: Floats) -> Floats:
    """Of the plane that fits the landmarks nearby."""
    nearness = np.exp(-0.25 * ((points - point) ** 2).sum(1) / _NORMAL_REACH**2)[:, None]
    plane = np.linalg.lstsq(np.c_[points[:, :2], np.ones(len(points))] * nearness, points[:, 2:] * nearness, rcond=None)
    normal = np.append(plane[0][:2, 0], -1)
    return np.asarray(normal / np.linalg.norm(normal))


def anchor_weights(points: Floats) -> Floats32:
    """(anchors, 478): each landmark as a weighted mean of the anchors near it."""
    squared = ((points[ANCHORS, None, :2] - points[:, :2]) ** 2).sum(2)
    weights = 1 / (squared + 0.05) ** 2
    return np.asarray(weights / weights.sum(0), np.float32)
