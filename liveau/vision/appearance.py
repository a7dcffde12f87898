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
from liveau.compiled.dense import dense
from liveau.compiled.lanes import load, spaced, spread, store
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
                self._network = AppearanceNetwork._make(stored[name] for name in AppearanceNetwork._fields)
                self.mean_face = MeanFace._make(stored[name] for name in MeanFace._fields)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise ModelError(f"the network {path} is missing or damaged: install liveau again") from error
        self._sites = empty_sites()

    def read(self, mesh: Mesh) -> Reading:
        """Of the face that `mesh` fitted last."""
        read_sites(mesh.crop_points, *mesh.feature_maps, *self._sites)
        appearance, descriptor = np.empty(APPEARANCE_SIZE, np.float32), np.empty(DESCRIPTOR_SIZE, np.float32)
        covered, points = np.empty(POINT_COUNT, np.float32), mesh.crop_points
        up, right, shut, yaw = _read(*self._network, *self._sites, points, appearance, covered, descriptor)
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
        for channel in range(CELL_CHANNELS):
            at_cells[cell, channel] = features[channel]


@kernel
def _read(
    at_anchors: Floats32,
    at_cells: Floats32,
    cover_first: Floats32,
    cover_last: Floats32,
    cover_nearby: Floats32,
    cover_spread: Floats32,
    person: Floats32,
    gaze_first: Floats32,
    gaze_second: Floats32,
    gaze_last: Floats32,
    anchor_features: Floats32,
    cell_features: Floats32,
    points: Floats32,
    appearance: Floats32,
    covered: Floats32,
    descriptor: Floats32,
) -> tuple[float, float, float, float]:
    """Fill the last three arrays. Returns `gaze_last`'s outputs and the head's yaw."""
    anchors, cells = np.empty((len(ANCHORS), _ANCHOR_WIDTH), np.float32), np.empty((CELL_COUNT, _CELL_WIDTH), "float32")
    _map_sites(at_anchors, anchor_features, anchors, at_cells, cell_features, cells)
    rows, inputs = np.empty(APPEARANCE_SIZE + 1, np.int64), np.empty(APPEARANCE_SIZE, np.float32)
    no_floor, zero = np.float32(-np.inf), np.float32(0)

    count = _take(anchors, 0, PER_ANCHOR.appearance, no_floor, appearance, 0)
    _take(cells, 0, PER_CELL.appearance, no_floor, appearance, count)

    count = _take(anchors, PER_ANCHOR.appearance, PER_ANCHOR.cover, zero, inputs, 0)
    count = _take(cells, PER_CELL.appearance, PER_CELL.cover, zero, inputs, count)
    hidden, chances = np.empty(cover_first.shape[1], np.float32), np.empty(len(ANCHORS) + 1, np.float32)
    dense(inputs[:count], cover_first, hidden, True, rows)
    dense(hidden, cover_last, chances, False, rows)
    for anchor in range(len(ANCHORS)):
        logit = chances[anchor]
        for i in range(PER_ANCHOR.cover):
            logit += cover_nearby[anchor, i] * inputs[anchor * PER_ANCHOR.cover + i]
        chances[anchor] = 1 / (1 + math.exp(-logit)) if logit > -7 else 0  # a zero is skipped
    dense(chances[:-1], cover_spread, covered, False, rows)

    count = _take(anchors, _ANCHOR_WIDTH - PER_ANCHOR.other, PER_ANCHOR.other, no_floor, inputs, 0)
    for i in range(count):
        inputs[i] *= 1 - chances[i // PER_ANCHOR.other]
    dense(inputs[:count], person, descriptor, False, rows)
    squares = 1e-12
    for value in descriptor:
        squares += value * value
    for i in range(len(descriptor)):
        descriptor[i] /= math.sqrt(squares)

    count = _take(cells, _CELL_WIDTH - PER_CELL.other, PER_CELL.other, zero, inputs, 0)
    for i in range(3 * len(GAZE_POINTS)):
        inputs[count + i] = points[GAZE_POINTS[i // 3], i % 3]
    first, second = np.empty(gaze_first.shape[1], np.float32), np.empty(gaze_second.shape[1], np.float32)
    gaze = np.empty(3, np.float32)
    dense(inputs[: len(gaze_first) - 1], gaze_first, first, True, rows)
    dense(first, gaze_second, second, True, rows)
    dense(second, gaze_last, gaze, False, rows)
    return gaze[0], gaze[1], gaze[2], chances[-1]


@inner_kernel
def _map_sites(
    at_anchors: Floats32, anchor_features: Floats32, anchors: Floats32,
    at_cells: Floats32, cell_features: Floats32, cells: Floats32,
) -> None:  # fmt: skip
    """Put every site's features through its own layer. Four sites go side by side, so that no sum waits for another."""
    size = (ANCHOR_CHANNELS + 1) * _ANCHOR_WIDTH
    for site in range(0, len(ANCHORS), 4):
        sums = load(at_anchors, spaced((site + 1) * size - _ANCHOR_WIDTH, size, 4), _ANCHOR_WIDTH)
        for i in range(ANCHOR_CHANNELS):
            values = spread(anchor_features, spaced(site * ANCHOR_CHANNELS + i, ANCHOR_CHANNELS, 4), _ANCHOR_WIDTH)
            sums += values * load(at_anchors, spaced(site * size + i * _ANCHOR_WIDTH, size, 4), _ANCHOR_WIDTH)
        store(anchors, spaced(site * _ANCHOR_WIDTH, _ANCHOR_WIDTH, 4), sums)
    size = (CELL_CHANNELS + 1) * _CELL_WIDTH
    for site in range(0, CELL_COUNT, 4):
        totals = load(at_cells, spaced((site + 1) * size - _CELL_WIDTH, size, 4), _CELL_WIDTH)
        for i in range(CELL_CHANNELS):
            given = spread(cell_features, spaced(site * CELL_CHANNELS + i, CELL_CHANNELS, 4), _CELL_WIDTH)
            totals += given * load(at_cells, spaced(site * size + i * _CELL_WIDTH, size, 4), _CELL_WIDTH)
        store(cells, spaced(site * _CELL_WIDTH, _CELL_WIDTH, 4), totals)


@inner_kernel
def _take(sites: Floats32, first: int, width: int, floor: np.float32, target: Floats32, count: int) -> int:
    """Append one task's share of every site to the `count` values in `target`, and return the new count."""
    for site in range(len(sites)):
        for i in range(width):
            target[count + site * width + i] = max(sites[site, first + i], floor)
    return count + len(sites) * width
