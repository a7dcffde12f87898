"""The corpus as rows of frames, with the visibility that training assumes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from liveau.records import POINT_COUNT, Flags, Floats, Floats32, Integers
from liveau.vision.appearance import ANCHORS, TOO_DARK, UNREADABLE_YAW
from liveau.vision.geometry import MeanFace, find_pose
from tools.pretrain.corpus import COMPONENTS
from tools.pretrain.mean_face import anchor_weights
from tools.pretrain.sittings import FRAMES_PER_SITTING

_EXTRA_MASK_SHARE, _MISSED_COVER_SHARE = 0.07, 0.08
_FAR = 10**6


class Examples(NamedTuple):
    """One entry per frame. A sitting's frames follow one another."""

    frames: NDArray[np.void]  # (sittings, frames) of corpus.FRAME
    subject: Integers
    kind: Integers
    is_relative: Flags
    visible: Flags  # (N, 478)
    clear: Flags  # nothing covers the face

    def column(self, name: str) -> NDArray[np.generic]:
        values = np.array(self.frames[name])
        return values.reshape(-1, *values.shape[2:])

    def sittings(self, chosen: Flags) -> Integers:
        """(sittings, frames): the places of the frames of each sitting whose first frame is chosen."""
        return np.arange(len(chosen)).reshape(-1, FRAMES_PER_SITTING)[chosen[::FRAMES_PER_SITTING]]


def visibility(corpus: NDArray[np.void], mean_points: Floats, face: MeanFace, seed: int) -> Flags:
    """(N, 478): what the vision stage would call visible, with some of its mistakes."""
    frames, random = corpus["frames"], np.random.default_rng(seed)
    covered = np.nan_to_num(frames["covered"].astype(np.float32)).reshape(-1, len(ANCHORS))
    covered[random.random(len(covered)) < _MISSED_COVER_SHARE] = 0
    readable = frames["fitted"] & ~(np.abs(frames["yaw"]) > UNREADABLE_YAW) & (frames["brightness"] > TOO_DARK)
    visible = (covered @ anchor_weights(mean_points) < 0.5) & readable.reshape(-1, 1)
    for points, flags in zip(np.reshape(frames["points"], (-1, POINT_COUNT, 3)), visible, strict=True):
        find_pose(face, points + np.float32(_FAR / 1000), flags, _FAR, _FAR)
        if random.random() < _EXTRA_MASK_SHARE:
            flags &= _random_mask(mean_points, random)
    return visible


def as_examples(corpus: NDArray[np.void], visible: Flags) -> Examples:
    frames = corpus["frames"]
    clear = (frames["fitted"] & ~(frames["covered"] > 0).any(-1)).ravel() & (visible.mean(1) > 0.8)
    each = (corpus[name].repeat(FRAMES_PER_SITTING) for name in ("subject", "kind", "is_relative"))
    return Examples(frames, *each, visible, clear)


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


def site_components(examples: Examples, sites: Integers) -> Floats32:
    """(N, len(sites), components), in half precision."""
    return examples.frames["sites"].take(sites, axis=2).reshape(len(examples.subject), len(sites), COMPONENTS)
