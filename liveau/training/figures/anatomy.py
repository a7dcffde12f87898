"""Where a model's features lie on the face, and how each one moves it, for every kind of feature."""

from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np
from scipy.spatial.distance import cdist

from liveau.engine.features import RegionTransform
from liveau.engine.model import Model
from liveau.engine.paper_features import (
    GRID,
    MESH_66,
    PATCH_SIDE,
    REFERENCE_SHAPE,
    Block,
    Components,
    Coordinates,
    PaperTransform,
)
from liveau.engine.shape import ShapeModel
from liveau.landmarks import OUTLINES, OUTLINES_BY_PART
from liveau.records import POINT_COUNT, Floats, Integers

_LONGEST_GAP = 5  # an outline is bridged across landmarks that the model lacks, but for fewer than this many
# Eye corners, nose bridge and the sides of the face. A region is aligned as a whole, so these would seem to move.
_STEADY = [33, 133, 362, 263, 168, 197, 195, 4, 162, 389, 93, 323]
_LEAST_RESIDUAL = 0.05  # squared levels of a learned feature that shape is taken not to explain
_ROOM = 14.0  # between two learned features, where their evidence allows. The face is 91 wide.


class _Group(NamedTuple):
    """F features of one kind, and the P landmarks that they speak of. A point is x + iy."""

    landmarks: Integers  # (P,)
    points: np.ndarray  # (P,) with every feature at 0
    movements: np.ndarray  # (F, P) per unit of each feature
    places: np.ndarray  # (F,)
    kinds: list[str]  # (F,)
    placing: str
    moving: str


class Anatomy(NamedTuple):
    """One frontal face, in the frame of `REFERENCE_SHAPE`, for all F features of a model."""

    points: Floats  # (478, 2) with every feature at 0; NaN where the model knows no such landmark
    movements: Floats  # (F, 478, 2) per unit of each feature
    places: Floats  # (F, 2)
    names: list[str]  # (F,)
    placing: str  # for captions: how places were found,
    moving: str  # and movements

    def face(self, features: Floats) -> Floats:
        return self.points + np.tensordot(features, self.movements, 1)

    def segments(self) -> Integers:
        """(S, 2) landmarks: the outlines, as far as the model has their points."""
        known = ~np.isnan(self.points[:, 0])
        steps = [(line, *step) for line in OUTLINES for step in pairwise(np.flatnonzero(known[line]))]
        return np.array([(line[a], line[b]) for line, a, b in steps if b - a <= _LONGEST_GAP], np.int64).reshape(-1, 2)


def anatomy_of(model: Model) -> Anatomy:
    """The face is made of the features that the tree reads. Where two kinds share a landmark, the later moves it."""
    transform = model.transform
    if isinstance(transform, PaperTransform):
        groups = [_paper_group(block) for block in transform.blocks]
    else:
        groups = _learned_groups(model)
    ends = np.cumsum([len(group.places) for group in groups])
    leaves = model.columns.tree
    read = [(group, np.arange(end - len(group.places), end)) for group, end in zip(groups, ends, strict=True)]
    read = [(group, features) for group, features in read if np.isin(features, leaves).any()]

    points = np.full(POINT_COUNT, complex(np.nan, np.nan))
    movements = np.zeros((transform.feature_count, POINT_COUNT), complex)
    for group, features in sorted(read, key=lambda pair: bool(pair[0].movements.any())):
        points[group.landmarks], movements[:, group.landmarks] = group.points, 0
        movements[np.ix_(features, group.landmarks)] = group.movements
    places = _pairs(np.concatenate([group.places for group in groups]))
    kinds = [kind for group in groups for kind in group.kinds]
    names = [kind.format(part=part) for kind, part in zip(kinds, _nearest_parts(places), strict=True)]
    placing, moving = (" ".join(dict.fromkeys(notes)) for notes in zip(*(group[-2:] for group, _ in read), strict=True))
    return Anatomy(_pairs(points), _pairs(movements), places, names, placing, moving)


def _paper_group(block: Block) -> _Group:
    count = block.feature_count
    if isinstance(block, Coordinates):
        landmarks, points, movements = _planar(block.mean, np.diag(block.scale))
        notes = "A coordinate sits on its landmark.", "Landmarks stand at their coordinates' means."
        return _Group(landmarks, points, movements, points.repeat(2), ["{part} x", "{part} y"] * len(points), *notes)
    if isinstance(block, Components):
        spread = np.linalg.solve(block.precision, block.axes)
        landmarks, points, movements = _planar(block.mean, np.linalg.pinv(block.axes.T @ spread) @ spread.T)
        places = _spread_out(points, np.abs(movements), np.ones(movements.shape, bool))
        notes = "A principal component sits on a landmark that it moves.", "Principal components are mapped to points."
        return _Group(landmarks, points, movements, places, ["component"] * count, *notes)
    centres = (np.arange(GRID) + 0.5) * PATCH_SIDE
    places = (centres + 1j * centres[:, None]).ravel().repeat(count // GRID**2)
    notes = "A texture feature sits on its patch.", "Texture moves no landmark: an orange disc's area is its change."
    still = np.zeros((count, len(MESH_66)), complex)
    return _Group(MESH_66, _complex(REFERENCE_SHAPE), still, places, ["texture"] * count, *notes)


def _planar(mean: Floats, movements: Floats) -> tuple[Integers, np.ndarray, np.ndarray]:
    """The papers' 66 or 49 points, from rows of x, y, x, y..."""
    landmarks = MESH_66[-len(mean) // 2 :]
    points, moves = _complex(mean.reshape(-1, 2)), _complex(movements.reshape(len(movements), -1, 2))
    return landmarks, *_onto_reference(landmarks, points, moves)


def _learned_groups(model: Model) -> list[_Group]:
    """The features' mean and covariance are COR's."""
    count, columns = model.transform.feature_count, model.columns.cor
    mean, covariance = np.zeros(count), np.zeros((count, count))
    mean[columns], covariance[np.ix_(columns, columns)] = (
        model.cor.feature_mean,
        np.linalg.inv(model.cor.feature_precision),
    )
    groups, start, transform = [], 0, cast(RegionTransform, model.transform)
    for shape, _ in transform.regions:
        own = slice(start, start := start + len(shape.evidence))
        groups.append(_learned_group(shape, mean[own], covariance[own, own]))
    # Each feature of shape has a twin that reads the skin in the same place.
    moving = "Features of the skin move no landmark: an orange disc's area is their change."
    skins = [group._replace(movements=0 * group.movements, moving=moving) for group in groups[: len(transform.skins)]]
    return groups + skins


def _learned_group(shape: ShapeModel, mean: Floats, covariance: Floats) -> _Group:
    """Regress the shape code on the features. The readout gives their covariance, as the code's prior is known."""
    with_code = shape.readout / shape.prior_precision[:, None]
    explained = shape.readout.T @ with_code
    # A model adapted to a few videos has seen some features barely vary. The floor keeps them from tearing the face.
    residuals, axes = np.linalg.eigh(covariance - explained)
    codes = np.linalg.solve(explained + axes * residuals.clip(_LEAST_RESIDUAL) @ axes.T, with_code.T)
    template = _complex(shape.template)
    movements = _steadied(shape.indices, template, codes @ _complex(shape.loadings.swapaxes(1, 2)).T)
    points, movements = _onto_reference(shape.indices, template, movements)
    places = _spread_out(points, np.abs(movements), shape.evidence.sum(axis=1) > 0)
    placing = "A learned feature reads a whole region, and sits on one of the landmarks that are its evidence."
    moving = (
        "The leaves are learned features, not coordinates. Each region's shape is its linear regression on them, under "
        "the model's Gaussian of shapes, so this is a sketch of what the features stand for."
    )
    kinds = ["{part}"] * len(places)
    return _Group(shape.indices, points - mean @ movements, movements, places, kinds, placing, moving)


def _steadied(landmarks: Integers, points: np.ndarray, movements: np.ndarray) -> np.ndarray:
    """Less the shift, turn and scaling that they give to the steady landmarks."""
    design, steady = np.column_stack([points, np.ones(len(points))]), np.isin(landmarks, _STEADY)
    return np.asarray(movements - (design @ np.linalg.lstsq(design[steady], movements[:, steady].T)[0]).T)


def _onto_reference(landmarks: Integers, points: np.ndarray, movements: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    _, own, reference = np.intersect1d(landmarks, MESH_66, return_indices=True)
    design = np.column_stack([points[own], np.ones(len(own))])
    turn, shift = np.linalg.lstsq(design, _complex(REFERENCE_SHAPE)[reference])[0]
    return turn * points + shift, turn * movements


def _spread_out(points: np.ndarray, movements: Floats, allowed: np.ndarray) -> np.ndarray:
    """For each feature in turn, an `allowed` point that it moves far and that no earlier feature is near."""
    room, places = np.full(len(points), _ROOM), []
    for sizes, candidates in zip(movements, allowed, strict=True):
        places.append(points[np.argmax(np.where(candidates, room * (sizes + sizes.max()), -1))])
        room = np.minimum(room, np.abs(points - places[-1]))
    return np.array(places)


def _nearest_parts(places: Floats) -> list[str]:
    parts = {landmark: part for part, lines in OUTLINES_BY_PART.items() for line in lines for landmark in line}
    return [parts[landmark] for landmark in MESH_66[cdist(places, REFERENCE_SHAPE).argmin(axis=1)]]


def _complex(points: np.ndarray) -> np.ndarray:
    """In this form a shift, turn and scaling is one linear equation. Any depth is dropped."""
    return np.asarray(points[..., 0] + 1j * points[..., 1], complex)


def _pairs(points: np.ndarray) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)
