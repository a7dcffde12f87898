"""liveau's own small network on the mesh network's inner features.

It says what the skin shows, which landmarks are covered, where the eyes look, and who this is. The features are read at
*sites*: 64 landmarks, the anchors, and every cell of the lip and eye heads' 4 x 4 maps. Each site has a linear map of
its own, and each of the four tasks takes its share of the results.
"""

import math
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liveau.compiled import inner_kernel, kernel
from liveau.compiled.dense import Layers, dense, pack_layers, widest
from liveau.compiled.lanes import VECTOR, load, store
from liveau.errors import ModelError
from liveau.records import APPEARANCE_SIZE, DESCRIPTOR_SIZE, POINT_COUNT, Floats32, Gaze
from liveau.vision.attention import Maps, sample_features
from liveau.vision.geometry import MeanFace
from liveau.vision.mesh import CROP_SIZE, Mesh


class Shares(NamedTuple):
    """How many of a site's results each task takes, in this order."""

    appearance: int
    cover: int
    other: int  # an anchor's for the descriptor, and a cell's for the gaze


# The midline from the forehead down, then pairs from the left and right of the picture.
ANCHORS = np.array([
    151, 9, 168, 195, 4, 2, 164, 0, 13, 17, 200, 175,
    70, 300, 105, 334, 107, 336, 69, 299, 68, 298, 162, 389, 193, 417, 33, 263, 159, 386, 133, 362, 145, 374, 230, 450,
    111, 340, 198, 420, 98, 327, 203, 423, 50, 280, 234, 454, 213, 433, 61, 291, 39, 269, 181, 405, 216, 436, 210, 430,
    32, 262, 172, 397,
], np.int64)  # fmt: skip
# The irises, the lids, and points that show how the head is turned.
GAZE_POINTS = np.array([
    *range(468, 478), 33, 160, 159, 158, 133, 153, 145, 144, 263, 387, 386, 385, 362, 380, 374, 373,
    10, 168, 4, 2, 127, 356, 234, 454,
], np.int64)  # fmt: skip
CELL_COUNT = 3 * 16  # the lips', then each eye's
ANCHOR_CHANNELS, CELL_CHANNELS = 64 + 128, 128
PER_ANCHOR, PER_CELL = Shares(12, 12, 8), Shares(4, 4, 8)
DEGREES = 20.0  # in one unit of the network's angles
TOO_DARK = 4.0  # grey levels, for the middle of a face: little but noise is left of it
UNREADABLE_YAW = 68.0  # degrees
_ANCHOR_WIDTH, _CELL_WIDTH = sum(PER_ANCHOR), sum(PER_CELL)
_SURELY_FREE = -7.0  # a logit of being covered
# Places among the packed layers. Those of the anchors and then of the cells come last.
_COVER_FIRST, _COVER_LAST, _COVER_SPREAD, _PERSON, _GAZE_FIRST, _, _GAZE_LAST, _AT_ANCHORS = range(8)


class AppearanceNetwork(NamedTuple):
    """Each layer is (inputs + 1, outputs), its last row the bias."""

    at_anchors: Floats32  # a layer for each anchor
    at_cells: Floats32
    cover_first: Floats32  # the anchors' and then the cells' shares, rectified -> hidden
    cover_last: Floats32  # -> each anchor's logit of being covered, then the head's yaw
    cover_nearby: Floats32  # (anchors, share): what each anchor adds to its own logit
    cover_spread: Floats32  # the anchors' chances -> every landmark's
    person: Floats32  # the anchors' shares, as far as they are uncovered -> the descriptor
    gaze_first: Floats32  # the cells' shares, rectified, then GAZE_POINTS in the crop -> hidden
    gaze_second: Floats32
    gaze_last: Floats32  # -> pitch and yaw in the crop, and the logit that both eyes are shut


class Reading(NamedTuple):
    appearance: Floats32
    covered: Floats32  # (478,) chances
    descriptor: Floats32  # tells apart the few people in one recording, and is not fit for recognising anyone
    gaze: Gaze  # whether the eyes are visible or not; NaN if they are shut
    yaw: float  # of the head: coarse, but right in a profile too, where the landmarks are not


def save_appearance(path: Path, network: AppearanceNetwork, face: MeanFace) -> None:
    with path.open("wb") as file:
        np.savez(file, **network._asdict(), **face._asdict())


class Appearance:
    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as file, np.load(file) as stored:
                network = AppearanceNetwork._make(stored[name] for name in AppearanceNetwork._fields)
                self.mean_face = MeanFace._make(stored[name] for name in MeanFace._fields)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise ModelError(f"the network {path} is missing or damaged: install liveau again") from error
        at_anchors, at_cells, cover_first, cover_last, self._cover_nearby, *later = network
        self._layers = pack_layers([cover_first, cover_last, *later, *at_anchors, *at_cells])
        self._sites = empty_sites()

    def read(self, mesh: Mesh) -> Reading:
        """Of the face that `mesh` fitted last."""
        read_sites(mesh.crop_points, *mesh.feature_maps, *self._sites)
        appearance, descriptor = np.empty(APPEARANCE_SIZE, np.float32), np.empty(DESCRIPTOR_SIZE, np.float32)
        covered, points = np.empty(POINT_COUNT, np.float32), mesh.crop_points
        up, right, shut, yaw = _read(
            self._layers, self._cover_nearby, *self._sites, points, appearance, covered, descriptor
        )
        cos, sin = DEGREES * math.cos(mesh.angle), DEGREES * math.sin(mesh.angle)
        gaze = Gaze() if shut > 0 else Gaze(cos * up - sin * right, cos * right + sin * up)
        return Reading(appearance, covered, descriptor, gaze, DEGREES * yaw)


def empty_sites() -> tuple[Floats32, Floats32]:
    return np.zeros((len(ANCHORS), ANCHOR_CHANNELS), np.float32), np.zeros((CELL_COUNT, CELL_CHANNELS), np.float32)


@kernel
def read_sites(
    points: Floats32, middle: Floats32, coarse: Floats32, heads: Maps, at_anchors: Floats32, at_cells: Floats32
) -> None:
    """Fill the arrays of `empty_sites` from a Mesh's `crop_points` and `feature_maps`."""
    for i in range(len(ANCHORS)):
        first = 0
        for layer in (middle, coarse):
            last, zoom = len(layer) - 3.0, (len(layer) - 2) / CROP_SIZE  # without its border
            # Each strided layer pads only its far edge, so a cell looks at its own far corner rather than its centre.
            x = min(max(points[ANCHORS[i], 0] * zoom - 0.75, 0.0), last)
            y = min(max(points[ANCHORS[i], 1] * zoom - 0.75, 0.0), last)
            sample_features(layer, x, y, at_anchors[i, first : first + layer.shape[2]])
            first += layer.shape[2]
    for cell in range(CELL_COUNT):
        features = heads[cell // 16][1 + cell // 4 % 4, 1 + cell % 4]
        for channel in range(0, CELL_CHANNELS, VECTOR):
            store(at_cells, cell * CELL_CHANNELS + channel, load(features, channel, VECTOR))


@kernel
def _read(
    layers: Layers,
    cover_nearby: Floats32,
    anchor_features: Floats32,
    cell_features: Floats32,
    points: Floats32,
    appearance: Floats32,
    covered: Floats32,
    descriptor: Floats32,
) -> tuple[float, float, float, float]:
    """Fill the last three arrays. Returns `gaze_last`'s outputs and the head's yaw."""
    anchors, cells = np.empty((len(ANCHORS), _ANCHOR_WIDTH), np.float32), np.empty((CELL_COUNT, _CELL_WIDTH), "float32")
    work, values = np.empty(widest(layers), np.float32), np.empty(widest(layers), np.float32)
    chances, no_floor, zero = np.empty(len(work), np.float32), np.float32(-np.inf), np.float32(0)
    for anchor in range(len(ANCHORS)):
        dense(layers, _AT_ANCHORS + anchor, anchor_features[anchor], anchors[anchor], False, work)
    for cell in range(CELL_COUNT):
        dense(layers, _AT_ANCHORS + len(ANCHORS) + cell, cell_features[cell], cells[cell], False, work)

    count = _take(anchors, 0, PER_ANCHOR.appearance, no_floor, appearance, 0)
    _take(cells, 0, PER_CELL.appearance, no_floor, appearance, count)

    count = _take(anchors, PER_ANCHOR.appearance, PER_ANCHOR.cover, zero, values, 0)
    _take(cells, PER_CELL.appearance, PER_CELL.cover, zero, values, count)
    dense(layers, _COVER_FIRST, values, chances, True, work)
    dense(layers, _COVER_LAST, chances, chances, False, work)
    for anchor in range(len(ANCHORS)):
        logit = chances[anchor]
        for i in range(PER_ANCHOR.cover):
            logit += cover_nearby[anchor, i] * values[anchor * PER_ANCHOR.cover + i]
        chances[anchor] = 1 / (1 + math.exp(-logit)) if logit > _SURELY_FREE else 0
    dense(layers, _COVER_SPREAD, chances, covered, False, work)

    count = _take(anchors, _ANCHOR_WIDTH - PER_ANCHOR.other, PER_ANCHOR.other, no_floor, values, 0)
    for i in range(count):
        values[i] *= np.float32(1) - chances[i // PER_ANCHOR.other]
    dense(layers, _PERSON, values, descriptor, False, work)
    squares = 1e-12
    for value in descriptor:
        squares += value * value
    for i in range(len(descriptor)):
        descriptor[i] /= math.sqrt(squares)

    count = _take(cells, _CELL_WIDTH - PER_CELL.other, PER_CELL.other, zero, values, 0)
    for i in range(3 * len(GAZE_POINTS)):
        values[count + i] = points[GAZE_POINTS[i // 3], i % 3]
    for layer in range(_GAZE_FIRST, _GAZE_LAST + 1):
        dense(layers, layer, values, values, layer < _GAZE_LAST, work)
    return values[0], values[1], values[2], chances[len(ANCHORS)]


@inner_kernel
def _take(sites: Floats32, first: int, width: int, floor: np.float32, target: Floats32, count: int) -> int:
    """Append one task's share of every site to the `count` values in `target`, and return the new count."""
    for site in range(len(sites)):
        for i in range(width):
            target[count + site * width + i] = max(sites[site, first + i], floor)
    return count + len(sites) * width
