"""The two facial regions, the landmarks that each AU's evidence lies in, and their Gaussian shape models."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from liveau.engine.shape import MISALIGNMENT_COUNT, ShapeModel, describe
from liveau.records import POINT_COUNT, Flags, Floats, Floats32
from tools.pretrain.mean_face import aligned_to

_LIKENESS_COUNT = 24
MODE_COUNT = 89  # with the misalignment, a multiple of the vector width

# Landmarks on the picture's left, each followed by its mirror image.
_LIDS = [33, 263, 7, 249, 163, 390, 144, 373, 145, 374, 153, 380, 154, 381, 155, 382, 133, 362, 246, 466, 161, 388,
         160, 387, 159, 386, 158, 385, 157, 384, 173, 398]  # fmt: skip
_AROUND_EYES = [110, 339, 23, 253, 26, 256, 30, 259, 27, 257, 56, 286, 226, 446, 244, 464, 225, 445, 223, 443, 221,
                441, 143, 372, 468, 473, 470, 475, 472, 477, 193, 417, 104, 333, 108, 337, 162, 389]  # fmt: skip
_UNDER_EYES = [229, 449, 231, 451, 111, 340, 118, 347, 120, 349]
_INNER_BROWS = [55, 285, 107, 336, 65, 295, 66, 296]
_OUTER_BROWS = [46, 276, 53, 283, 52, 282, 70, 300, 63, 293, 105, 334]
_LIP_CORNERS = [61, 291, 78, 308, 185, 409, 146, 375]
_UPPER_LIP = [40, 270, 39, 269, 37, 267, 191, 415, 80, 310, 81, 311, 82, 312, 74, 304, 72, 302]
_LOWER_LIP = [91, 321, 181, 405, 84, 314, 95, 324, 88, 318, 178, 402, 87, 317, 90, 320, 85, 315]
_NOSE_WINGS = [129, 358, 98, 327, 97, 326, 49, 279, 198, 420, 115, 344]
_CHIN = [182, 406, 211, 431, 208, 428, 176, 400]
_CHEEKS = [205, 425, 216, 436, 57, 287, 165, 391, 101, 330, 123, 352, 214, 434, 150, 379, 172, 397, 93, 323]
_LIPS = _LIP_CORNERS + _UPPER_LIP + _LOWER_LIP
_CORNERS_FIRST = _LIPS + 3 * _LIP_CORNERS


class RegionPlan(NamedTuple):
    """`evidence` maps each AU that the region speaks of to the landmarks that show it; repeats count again."""

    indices: list[int]
    evidence: dict[int, list[int]]


PLANS = (
    RegionPlan(
        _LIDS + _AROUND_EYES + _UNDER_EYES + _INNER_BROWS + _OUTER_BROWS + [151, 9, 168, 197],
        {
            1: _INNER_BROWS, 2: _OUTER_BROWS, 4: 2 * _INNER_BROWS + _OUTER_BROWS, 5: _LIDS, 6: _LIDS + 2 * _UNDER_EYES,
            7: _LIDS, 43: _LIDS, 9: 3 * _INNER_BROWS + _LIDS,
        },
    ),
    RegionPlan(
        _LIPS + _NOSE_WINGS + _CHIN + _CHEEKS + [0, 13, 14, 17, 164, 2, 4, 195, 18, 200, 152],
        {
            9: _NOSE_WINGS + _UPPER_LIP, 10: _UPPER_LIP, 12: _CORNERS_FIRST, 14: _CORNERS_FIRST, 15: _CORNERS_FIRST,
            16: _LOWER_LIP, 17: _LOWER_LIP + _CHIN, 18: _LIPS, 20: _CORNERS_FIRST, 23: _LIPS, 24: _LIPS, 25: _LIPS,
            26: _LIPS + _CHIN, 28: _LIPS, 6: _CORNERS_FIRST,
        },
    ),
)  # fmt: skip
FEATURE_UNITS = [unit for plan in PLANS for unit in plan.evidence]


def home_feature(unit: int) -> int:
    """AU6 and AU9 show in both regions. AU6 belongs to the eyes, AU9 to the nose."""
    features = [feature for feature, shown in enumerate(FEATURE_UNITS) if shown == unit]
    return features[-1] if unit == 9 else features[0]


def fit_shape(plan: RegionPlan, mean_points: Floats, faces: Floats32, labels: Floats) -> ShapeModel:
    """Probabilistic PCA of wholly visible `faces`, with a linear readout of their `labels` (N, features)."""
    indices = np.array(plan.indices, np.int64)
    template = mean_points[indices]
    for _ in range(2):
        aligned = aligned_to(template, indices, faces)
        template = aligned.mean(0) - aligned.mean((0, 1))
    aligned = aligned_to(template, indices, faces)
    moves = [np.cross(axis, template) for axis in np.eye(3)] + [np.tile(axis, (len(indices), 1)) for axis in np.eye(3)]
    misalignments = np.column_stack([move.ravel() for move in (*moves, template)])
    offsets = (aligned - template).reshape(len(faces), -1)
    offsets -= offsets @ np.linalg.pinv(misalignments).T @ misalignments.T
    variances, modes = (part[..., ::-1] for part in np.linalg.eigh(offsets.T @ offsets / len(faces)))
    modes = modes[:, :MODE_COUNT] * np.sign(modes[:, :MODE_COUNT].sum(0)) * np.sqrt(variances[:MODE_COUNT])
    noise = np.sqrt(variances[MODE_COUNT])
    loadings = (np.c_[modes, misalignments] / noise).astype(np.float32).astype(float)
    prior_precision, gram = np.ones(MODE_COUNT + MISALIGNMENT_COUNT), loadings.T @ loadings

    evidence = np.zeros((len(plan.evidence), 2, len(indices)))
    for sides, landmarks in zip(evidence, plan.evidence.values(), strict=True):
        for position, landmark in enumerate(landmarks):
            sides[position % 2, plan.indices.index(landmark)] += 2 / len(landmarks)
    shape = ShapeModel(
        indices,
        template / noise,
        np.ascontiguousarray(loadings, np.float32).reshape(len(indices), 3, -1),
        prior_precision,
        gram,
        np.ascontiguousarray(loadings @ np.linalg.inv(gram + np.diag(prior_precision)), np.float32),
        np.zeros((len(gram), len(evidence))),
        evidence,
    )
    codes = describe(shape, faces, np.ones((len(faces), POINT_COUNT), bool))[0][:, :MODE_COUNT]
    shape.readout[:MODE_COUNT] = np.linalg.lstsq(codes - codes.mean(0), labels - labels.mean(0), rcond=None)[0]
    return shape


def fit_likeness(inputs: Floats32, clear: Flags) -> Floats32:
    """Fisher's discriminant of the shape codes in (sittings, frames, inputs), with each sitting as a person."""
    usable = clear.sum(1) > 1
    codes, clear = inputs[usable, :, :MODE_COUNT], clear[usable]
    means = (codes * clear[..., None]).sum(1) / clear.sum(1, keepdims=True)
    within = np.cov((codes - means[:, None])[clear].T) + 0.02 * np.eye(MODE_COUNT)  # another day, another camera
    directions = eigh(np.cov(means.T), within)[1][:, -_LIKENESS_COUNT:]
    return np.pad(directions, [(0, inputs.shape[2] - MODE_COUNT), (0, 0)]).astype(np.float32, order="C")
