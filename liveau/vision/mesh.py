"""MediaPipe's attention mesh: a window on a face becomes 478 points."""

import math
from typing import NamedTuple

import numpy as np

from liveau.compiled import kernel
from liveau.compiled.dense import Layers, dense, pack_layers, widest
from liveau.pictures import Picture
from liveau.records import POINT_COUNT, Box, Floats, Floats32, Image
from liveau.vision.attention import cut_patches, merge_parts
from liveau.vision.convnet import GOOGLE_NETWORKS, ConvNet, read_layers
from liveau.vision.window import Window

MESH_NETWORK = GOOGLE_NETWORKS / "mesh.npz"
CROP_SIZE = 192
WINDOW_MARGIN = 1.5
_SLIGHT_TILT = 0.2  # radians; from twice this on, a face is measured along its own axes
_MESH_POINTS, _OUTER_EYE_CORNERS = 468, (33, 263)
_TRUNK_MAPS = "fine", "middle", "coarse"
_HEAD_MAPS = "463", "465", "469"  # the last 4 x 4 maps of the lips and each eye
# A face that is dimmer than this is brightened, or the network would see a smaller expression in it.
_DIM, _DARKEST = 64.0, 5.0
_MIDDLE = 60, 132  # of the crop
_TRUNK, _HEADS = range(2)


class MeshFit(NamedTuple):
    """`window` is where to look for this face next."""

    points: Floats32
    confidence: float
    box: Box
    window: Window


class Mesh:
    """After `fit`, `crop_points`, `feature_maps`, `angle` and `brightness` describe that face until the next call."""

    def __init__(self) -> None:
        stages, description = read_layers(MESH_NETWORK)
        stem = stages[_TRUNK][0]  # reads RGB from 0 to 1, and is given BGR from 0 to 255
        stages[_TRUNK][0] = stem._replace(
            filters=stem.filters[:, :, ::-1] / np.float32(255), limit=255 * _DIM / _DARKEST
        )
        *stages[_TRUNK], last, presence = stages[_TRUNK]
        filters = np.concatenate([last.filters, presence.filters], axis=3).reshape(-1, 3 * _MESH_POINTS + 1)
        self._last_layer = pack_layers([np.vstack([filters, np.append(last.bias, presence.bias)])])
        self._coarse_fit = np.zeros(3 * _MESH_POINTS + 1, np.float32)  # the points, then the logit of being a face
        outputs = *_TRUNK_MAPS, last.source, *_HEAD_MAPS, *description["parts"]
        self._network = ConvNet(stages, description["inputs"], outputs)
        maps, windows = self._network.maps, description["windows"]
        self._levellers = np.array([[w["left_rotation_idx"], w["right_rotation_idx"]] for w in windows], np.int64)
        self._subsets = np.full((len(windows), max(len(w["subset_idxs"]) for w in windows)), -1, np.int64)
        for row, window in zip(self._subsets, windows, strict=True):
            row[: len(window["subset_idxs"])] = window["subset_idxs"]
        self._placements = np.zeros((len(windows), 2, 3))
        self._coarse_points = self._coarse_fit[:-1].reshape(-1, 3)
        self._last_features = maps[last.source]
        self._patches = tuple(maps[f"patch {index}"] for index in range(len(windows)))
        self._parts = tuple(maps[part][1, 1].reshape(-1, 2) for part in description["parts"])
        self._crop: Image = np.zeros((CROP_SIZE, CROP_SIZE, 3), np.uint8)
        self.crop_points: Floats32 = np.zeros((POINT_COUNT, 3), np.float32)
        self.brightness = 0.0  # of the middle of the face, in grey levels
        self.angle = 0.0  # of the window
        self.feature_maps = maps["middle"], maps["coarse"], tuple(maps[name] for name in _HEAD_MAPS)

    def fit(self, picture: Picture, window: Window) -> MeshFit:
        maps, coarse = self._network.maps, self._coarse_points
        to_picture = window.cut(picture, self._crop)
        self.angle, self.brightness = window.angle, _brightness(self._crop)
        self._network.show("picture", self._crop, _DIM / min(max(self.brightness, _DARKEST), _DIM))
        self._network.run(_TRUNK)
        _fit_coarsely(self._last_layer, self._last_features, self._coarse_fit)
        cut_patches(coarse, maps["fine"], self._subsets, self._levellers, self._patches, self._placements)
        self._network.run(_HEADS)
        merge_parts(coarse, self._parts, self._subsets, self._placements, self.crop_points)
        points = np.empty_like(self.crop_points)
        left, top, right, bottom = _to_picture(self.crop_points, to_picture, points)
        box = Box(left, top, right - left, bottom - top)
        confidence = 0.5 + 0.5 * math.tanh(self._coarse_fit.item(-1) / 2)
        return MeshFit(points, confidence, box, window_around(points))


def window_around(points: Floats32) -> Window:
    """The window in which to look for this face next: around its points, and turned with its eyes."""
    return Window(*_enclose(points, *_OUTER_EYE_CORNERS)).snapped()


@kernel
def _brightness(crop: Image) -> float:
    (first, end), total = _MIDDLE, 0
    for row in range(first, end):
        values = crop[row, first:end].ravel()
        for i in range(len(values)):
            total += int(values[i])
    return total / (3 * (end - first) ** 2)


@kernel
def _fit_coarsely(layers: Layers, features: Floats32, outputs: Floats32) -> None:
    """The trunk's last layer, which is a third of all weights, and so is kept in 16 bits."""
    work = np.empty(widest(layers), np.float32)
    dense(layers, 0, features[1:-1, 1:-1].copy().ravel(), outputs, False, work)


@kernel
def _enclose(points: Floats32, first_eye: int, second_eye: int) -> tuple[float, float, float, float]:
    angle = math.atan2(points[second_eye, 1] - points[first_eye, 1], points[second_eye, 0] - points[first_eye, 0])
    # MediaPipe measures the face along the picture's axes, which would make a tilted one's window too small or large.
    axes = angle * min(max(abs(angle) / _SLIGHT_TILT - 1, 0.0), 1.0)
    cos, sin = math.cos(axes), math.sin(axes)
    left = top = math.inf
    right = bottom = -math.inf
    for i in range(len(points)):
        x, y = cos * points[i, 0] + sin * points[i, 1], cos * points[i, 1] - sin * points[i, 0]
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    x, y = (left + right) / 2, (top + bottom) / 2
    return cos * x - sin * y, sin * x + cos * y, WINDOW_MARGIN * max(right - left, bottom - top), angle


@kernel
def _to_picture(crop_points: Floats32, matrix: Floats, points: Floats32) -> tuple[float, float, float, float]:
    """Fill `points`; return their left, top, right and bottom."""
    step = math.hypot(matrix[0, 0], matrix[1, 0])
    left = top = math.inf
    right = bottom = -math.inf
    for i in range(len(points)):
        x = matrix[0, 0] * crop_points[i, 0] + matrix[0, 1] * crop_points[i, 1] + matrix[0, 2]
        y = matrix[1, 0] * crop_points[i, 0] + matrix[1, 1] * crop_points[i, 1] + matrix[1, 2]
        points[i, 0], points[i, 1], points[i, 2] = x, y, step * crop_points[i, 2]
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    return left, top, right, bottom
