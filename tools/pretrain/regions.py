"""The two facial regions, the landmarks that each AU's evidence lies in, and their Gaussian shape models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from liveau.engine.shape import MISALIGNMENT_COUNT, ShapeModel, describe
from liveau.records import POINT_COUNT, Flags, Floats, Floats32, Integers
from liveau.units import SIDES, Unit
from liveau.vision.appearance import ANCHORS, PER_ANCHOR, PER_CELL
from tools.faces.actor import UNITS, whole_face
from tools.faces.repertoire import SIDED_UNITS
from tools.pretrain.mean_face import aligned_to

_LIKENESS_COUNT = 24
_LIKENESS_SCALE = 1.25  # puts distances on the scale that liveau.pipeline.estimation expects of every model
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
    """A region's landmarks, those among them that show each of its AUs (repeats count again), and its sites."""

    indices: list[int]
    evidence: dict[int, list[int]]
    anchors: list[int]  # landmarks
    cells: range

    @property
    def features(self) -> list[Unit]:
        return [Unit(unit, side) for unit in self.evidence for side in (SIDES if unit in SIDED_UNITS else [None])]

    @property
    def sites(self) -> Integers:
        return np.array([*map(ANCHORS.tolist().index, self.anchors), *(len(ANCHORS) + cell for cell in self.cells)])

    def appearance_places(self) -> tuple[Integers, Integers]:
        """The places of its sites' values in a face's appearance, and the gate of each."""
        widths = np.repeat([PER_ANCHOR.appearance, PER_CELL.appearance], [len(ANCHORS), len(_CELL_GATES)])
        by_site = np.split(np.arange(widths.sum()), widths.cumsum()[:-1])
        return np.concatenate([by_site[site] for site in self.sites]), self.gates.repeat(widths[self.sites])

    @property
    def gates(self) -> Integers:
        """For each site, the landmark that must be visible for it to be read."""
        return np.concatenate([ANCHORS, _CELL_GATES])[self.sites]


PLANS = (
    RegionPlan(
        _LIDS + _AROUND_EYES + _UNDER_EYES + _INNER_BROWS + _OUTER_BROWS + [151, 9, 168, 197],
        {
            1: _INNER_BROWS, 2: _OUTER_BROWS, 4: 2 * _INNER_BROWS + _OUTER_BROWS, 5: _LIDS, 6: _LIDS + 2 * _UNDER_EYES,
            7: _LIDS, 43: _LIDS, 9: 3 * _INNER_BROWS + _LIDS,
        },
        [151, 9, 168, 195, 70, 300, 105, 334, 107, 336, 69, 299, 68, 298, 162, 389, 193, 417, 33, 263, 159, 386, 133,
         362, 145, 374, 230, 450, 111, 340],
        range(16, 48),
    ),
    RegionPlan(
        _LIPS + _NOSE_WINGS + _CHIN + _CHEEKS + [0, 13, 14, 17, 164, 2, 4, 195, 18, 200, 152],
        {
            9: _NOSE_WINGS + _UPPER_LIP, 10: _UPPER_LIP, 12: _CORNERS_FIRST, 14: _CORNERS_FIRST, 15: _CORNERS_FIRST,
            17: _LOWER_LIP + _CHIN, 18: _LIPS, 20: _CORNERS_FIRST, 23: _LIPS, 24: _LIPS, 25: _LIPS, 26: _LIPS + _CHIN,
            28: _LIPS,
        },
        [4, 2, 164, 0, 13, 17, 200, 175, 198, 420, 98, 327, 203, 423, 50, 280, 234, 454, 213, 433, 61, 291, 39, 269,
         181, 405, 216, 436, 210, 430, 32, 262, 172, 397],
        range(16),
    ),
)  # fmt: skip
_CELL_GATES = [39, 39, 269, 269] * 2 + [181, 181, 405, 405] * 2 + [159] * 16 + [386] * 16
# The features that shape gives. Those of appearance follow, in the same order.
FEATURES = [feature for plan in PLANS for feature in plan.features]


def bounds_of(levels: Floats32, units: Sequence[Unit]) -> Floats32:
    """(..., 2, units) from the corpus's (..., 2, 2, UNITS). A person's right is on the picture's left."""
    columns = np.concatenate([levels[..., 0, :], levels[..., 1, :], whole_face(levels)], axis=-1)
    rows = {"right": 0, "left": 1, None: 2}
    return columns[..., [rows[side] * len(UNITS) + UNITS.index(number) for number, side in units]]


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

    evidence = np.zeros((len(plan.features), 2, len(indices)))
    for halves, (number, side) in zip(evidence, plan.features, strict=True):
        landmarks = plan.evidence[number]
        for position, landmark in enumerate(landmarks):
            halves[position % 2, plan.indices.index(landmark)] += 2 / len(landmarks)
        if side:
            halves[:] = halves[int(side == "left")].copy()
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
    directions = _LIKENESS_SCALE * eigh(np.cov(means.T), within)[1][:, -_LIKENESS_COUNT:]
    return np.pad(directions, [(0, inputs.shape[2] - MODE_COUNT), (0, 0)]).astype(np.float32, order="C")
