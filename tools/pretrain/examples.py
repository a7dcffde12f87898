"""The corpus in memory, with the visibility that training assumes."""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liveau.records import POINT_COUNT, Flags, Floats, Floats32, Integers
from liveau.vision.anchors import ANCHORS
from liveau.vision.geometry import MeanFace, find_pose
from tools.faces.actor import UNITS
from tools.pretrain.mean_face import anchor_weights

_LARGEST_MISS = 0.05  # of the window's side; beyond it the mesh has lost the face
_EXTRA_MASK_SHARE = 0.1
_FAR = 10**6


class Examples(NamedTuple):
    """Arrays that begin (sittings, frames), except the first two, which have one entry per sitting."""

    person: Integers
    origin: Integers
    points: Floats32
    visible: Flags
    clear: Flags  # nothing covers the face
    low: Floats32
    high: Floats32

    def where(self, chosen: Flags) -> "Examples":
        return Examples._make(array[chosen] for array in self)

    def bounds(self, units: Sequence[int]) -> tuple[Floats32, Floats32]:
        columns = [UNITS.index(unit) for unit in units]
        return self.low[..., columns], self.high[..., columns]


def load_examples(files: list[tuple[int, Path]], mean_points: Floats, face: MeanFace, seed: int) -> Examples:
    """`files` come with their person's number."""
    spread = anchor_weights(mean_points)
    parts = []
    for person, file in files:
        random = np.random.default_rng([seed, person, zlib.crc32(file.parent.name.encode())])
        with np.load(file) as stored:
            points, covered, origin = stored["points"], stored["covered"], stored["origin"]
            usable = (stored["confidence"] > 0.5) & (stored["miss"] < _LARGEST_MISS)
            low, high = stored["low"].astype(np.float32), stored["high"].astype(np.float32)
        # At run time, coverage is known at the anchors only.
        visible = (covered[..., ANCHORS].astype(np.float32) @ spread < 0.5) & usable[..., None]
        for one_face, flags in zip(points.reshape(-1, POINT_COUNT, 3), visible.reshape(-1, POINT_COUNT), strict=True):
            find_pose(face, one_face + np.float32(_FAR / 1000), flags, _FAR, _FAR)
            if random.random() < _EXTRA_MASK_SHARE:
                flags &= _random_mask(mean_points, random)
        clear = usable & ~covered.any(-1)
        parts.append(Examples(np.full(len(origin), person), origin, points, visible, clear, low, high))
    return Examples._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


def _random_mask(mean_points: Floats, random: np.random.Generator) -> Flags:
    """Points lost without an occluder: to the picture's edge, to a false alarm, or in a user's own mask."""
    kind, flat = random.random(), mean_points[:, :2]
    if kind < 0.35:
        return np.asarray(flat[:, 0] * random.choice([-1, 1]) > random.normal(-0.5, 1.2))
    if kind < 0.55:
        angle = random.uniform(0, 2 * np.pi)
        return np.asarray(flat @ [np.cos(angle), np.sin(angle)] < random.uniform(0, 7))
    if kind < 0.85:
        return np.asarray(np.linalg.norm(flat - flat[random.integers(POINT_COUNT)], axis=1) > random.uniform(1, 3.5))
    return random.random(POINT_COUNT) > random.uniform(0.02, 0.45)
