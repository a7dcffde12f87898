"""A real photo as a shallow surface that can turn a little. Unlike a puppet, it has real eyes, teeth and creases."""

import copy
from typing import Literal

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

Part = Literal["left", "right", "upper", "lower"]  # of the picture

_TEXTURE_ZOOM = 14.0  # pixels per cm, at most
_SEAM_WIDTH = 0.14  # of the eyes' span
_GRID, _REACH = 48, 20.0  # cells per side, and cm from the centre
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
        points, centimetres = portrait.points, in_centimetres(portrait)
        zoom = np.linalg.norm(points - points.mean(0)) / np.linalg.norm(centimetres - centimetres.mean(0))
        origin = points.mean(0) - zoom * centimetres.mean(0) * (1, 1, -1)
        self._marks = ((points - origin) / zoom * (1, 1, -1)).astype(np.float32)
        flat = np.stack(np.meshgrid(*[np.linspace(-_REACH, _REACH, _GRID)] * 2), -1).reshape(-1, 2)
        rim = flat[np.hypot(*flat.T) > 14][::25]
        known, depths = np.r_[self._marks[::4, :2], rim], np.r_[self._marks[::4, 2], np.full(len(rim), -3.0)]
        self._grid = np.c_[flat, RBFInterpolator(known, depths, kernel="linear", smoothing=0.3)(flat)].astype("f4")
        shrink = min(_TEXTURE_ZOOM / zoom, 1)
        self.texture = cv2.resize(portrait.photo, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        self._uv = ((flat * zoom + origin[:2] + 0.5) * shrink - 0.5).astype(np.float32)
        self.pixels = (points[:, :2] * shrink).astype(np.int32)  # the landmarks in the texture
        corner = np.arange(_GRID**2).reshape(_GRID, _GRID)[:-1, :-1].reshape(-1, 1)
        halves = np.array([[0, 1, _GRID], [1, _GRID + 1, _GRID]])
        self._triangles = np.concatenate([corner + half for half in halves]).astype(np.uint32)

    def bent(self, waves: Floats) -> "Relief":
        """With other proportions. Each of `waves` (n, 4) is a frequency in x and y, and an amplitude in x and y."""
        other = copy.copy(self)
        other._grid, other._marks = _bent(self._grid, waves), _bent(self._marks, waves)
        return other

    def draw(self, shot: Shot) -> Picture:
        image = np.full((shot.height, shot.width, 3), 128, np.uint8)
        light = np.maximum(1 + np.tanh(self._grid[:, :2] / 6) @ shot.side_light, 0.15).astype(np.float32)
        parts, screen = np.full(len(light), SKIN), shot.view(self._grid)
        texture = self.texture
        rasterise(image, screen, self._triangles, parts, self._uv, light, texture, texture, np.zeros((1, 3), "f4"))
        return Picture(image, shot.view(self._marks)[:, :2])


def joined(base: Portrait, other: Portrait, part: Part) -> Portrait:
    """`base` with one part taken from another photo of the same person, such as half of a smile."""
    placement = cv2.estimateAffinePartial2D(other.points[_STEADY, :2], base.points[_STEADY, :2], method=cv2.LMEDS)[0]
    moved = other.points.copy()
    moved[:, :2] = other.points[:, :2] @ placement[:, :2].T + placement[:, 2]
    height, width = base.photo.shape[:2]
    photo = cv2.warpAffine(other.photo, placement, (width, height), borderMode=cv2.BORDER_REPLICATE)
    points, across = base.points[:, :2], base.points[263, :2] - base.points[33, :2]
    if part in ("left", "right"):
        seam, direction = points[[168, 2, 13]].mean(0), across * (1 if part == "right" else -1)
    else:
        seam, direction = points[4], np.array([-across[1], across[0]]) * (1 if part == "lower" else -1)
    slope = direction / (across @ across) / _SEAM_WIDTH

    def share(x: Floats, y: Floats) -> Floats:
        return np.clip((x - seam[0]) * slope[0] + (y - seam[1]) * slope[1] + 0.5, 0, 1).astype(np.float32)

    shares = share(np.arange(width), np.arange(height)[:, None])
    blended = cv2.blendLinear(base.photo, photo, 1 - shares, shares)
    return Portrait(blended, base.points + share(*points.T)[:, None] * (moved - base.points))


def _bent(points: Floats, waves: Floats) -> np.ndarray:
    """Mirror-symmetric, as faces nearly are."""
    across, down = points[:, :1] * waves[:, 0], np.cos(points[:, 1:2] * waves[:, 1] + np.arange(len(waves)))
    bend = np.c_[(np.sin(across) * down) @ waves[:, 2], (np.cos(across) * down) @ waves[:, 3], np.zeros(len(points))]
    return (points + bend).astype(np.float32)
