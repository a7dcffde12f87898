"""A real photo as a shallow surface that can turn a little. Unlike a puppet, it has real eyes, teeth and creases."""

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator

from liveau.alignment import align
from liveau.records import Floats
from tools.faces.camera import Shot
from tools.faces.head import SKIN
from tools.faces.portraits import Portrait
from tools.faces.puppet import Picture
from tools.faces.raster import rasterise

_GRID, _REACH = 56, 20.0  # cells per side, and cm from the centre
# Points that no expression moves much, and their places on the generic head, z towards the camera.
_STEADY = np.array([33, 133, 362, 263, 168, 4, 234, 454])
_STEADY_PLACES = np.array([
    [-4.46, -3.43, 4.1], [-1.84, -3.25, 4.7], [1.84, -3.25, 4.7], [4.46, -3.43, 4.1],
    [0, -3.74, 6.2], [0, -0.41, 8.6], [-7.4, -1.5, -1.8], [7.4, -1.5, -1.8],
])  # fmt: skip


def in_centimetres(portrait: Portrait) -> Floats:
    """The landmarks on the generic head's scale and axes."""
    points = portrait.points * np.array([1, 1, -1], np.float32)
    steady = np.empty((len(_STEADY), 3))
    align(points, _STEADY, np.ones(len(_STEADY), bool), _STEADY_PLACES, np.empty((3, 3)), steady)
    mapping = np.linalg.lstsq(np.c_[points[_STEADY], np.ones(len(_STEADY))], steady, rcond=None)[0]
    return np.asarray(np.c_[points, np.ones(len(points))] @ mapping)


class Relief:
    def __init__(self, portrait: Portrait) -> None:
        self.centimetres = in_centimetres(portrait)
        zoom = np.linalg.norm(np.ptp(portrait.points[[33, 263]], axis=0)) / np.ptp(self.centimetres[[33, 263], 0])
        origin = (portrait.points[:, :2] - zoom * self.centimetres[:, :2]).mean(0)
        self._marks = np.c_[(portrait.points[:, :2] - origin) / zoom, self.centimetres[:, 2]]
        flat = np.stack(np.meshgrid(*[np.linspace(-_REACH, _REACH, _GRID)] * 2), -1).reshape(-1, 2)
        rim = flat[np.hypot(*flat.T) > 14][::25]
        known, depths = np.r_[self._marks[::3, :2], rim], np.r_[self._marks[::3, 2], np.full(len(rim), -3.0)]
        self._grid = np.c_[flat, RBFInterpolator(known, depths, kernel="linear", smoothing=0.3)(flat)]
        shrink = 14 / zoom
        self.texture = cv2.resize(portrait.photo, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        self._uv = ((flat * zoom + origin + 0.5) * shrink - 0.5).astype(np.float32)
        corner = np.arange(_GRID**2).reshape(_GRID, _GRID)[:-1, :-1].reshape(-1, 1)
        halves = np.array([[0, 1, _GRID], [1, _GRID + 1, _GRID]])
        self._triangles = np.concatenate([corner + half for half in halves]).astype(np.uint32)

    def draw(self, shot: Shot, waves: Floats) -> Picture:
        """`waves` (n, 4) bend the proportions: each is a frequency in x and y, and an amplitude in x and y."""
        image = np.full((shot.height, shot.width, 3), 128, np.uint8)
        light = np.maximum(1 + np.tanh(self._grid[:, :2] / 6) @ shot.side_light, 0.15).astype(np.float32)
        parts, screen = np.full(len(light), SKIN), shot.view(_bent(self._grid, waves))
        rasterise(image, screen, self._triangles, parts, self._uv, light, self.texture, np.zeros((8, 3), np.float32))
        return Picture(image, shot.view(_bent(self._marks, waves))[:, :2])


def _bent(points: Floats, waves: Floats) -> np.ndarray:
    """Mirror-symmetric, as faces nearly are."""
    across, down = points[:, :1] * waves[:, 0], np.cos(points[:, 1:2] * waves[:, 1] + np.arange(len(waves)))
    bend = np.c_[(np.sin(across) * down) @ waves[:, 2], (np.cos(across) * down) @ waves[:, 3], np.zeros(len(points))]
    return (points + bend).astype(np.float32)
