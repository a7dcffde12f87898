"""Where OBS puts a source's pixels on the canvas: libobs's `update_item_transform`, through groups and scenes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from liveau_obs.client import Json
from liveau_obs.scenes import Item

Floats = NDArray[np.float64]

_LEFT, _RIGHT, _TOP, _BOTTOM = 1, 2, 4, 8
_SMALLEST_SIDE = 8  # pixels of the source


@dataclass(frozen=True)
class Placement:
    size: tuple[int, int]  # of the source, after its filters
    canvas: tuple[int, int]
    matrix: Floats  # (3, 3), from the source's pixels to the canvas
    region: Floats  # (2, 2): the corners of what is left of the source after cropping, in its pixels
    shown: bool

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.matrix) < 0)

    def upright(self, picture: NDArray[Any], scale: float) -> NDArray[Any]:
        """A view of the region in a picture of the source: turned as on the canvas, but never mirrored."""
        (left, top), (right, bottom) = np.rint(self.region * scale).astype(int)
        clockwise = round(_rotation(self.matrix) / 90) * (-1 if self.mirrored else 1)
        return np.rot90(picture[top:bottom, left:right], -clockwise)

    def transform_for(self, follower: Item, scale: float) -> Json:
        """What lays `follower`, a picture `scale` times the source's size, exactly over the source."""
        matrix = np.linalg.pinv(_to_canvas(follower.parent)) @ self.matrix @ np.diag([1 / scale, 1 / scale, 1])
        scale_y = math.hypot(*matrix[:2, 1])
        return {
            "positionX": float(matrix[0, 2]),
            "positionY": float(matrix[1, 2]),
            "rotation": _rotation(matrix),
            "scaleX": float(np.linalg.det(matrix[:2, :2])) / scale_y if scale_y else 0.0,
            "scaleY": scale_y,
            "alignment": _LEFT | _TOP,
            "boundsType": "OBS_BOUNDS_NONE",
        } | dict.fromkeys(["cropLeft", "cropTop", "cropRight", "cropBottom"], 0)


def place(item: Item, canvas: tuple[int, int]) -> Placement | None:
    """Where a source lies on the canvas.

    None while the source has no picture, or has been cropped or scaled to nothing.
    """
    matrix = _to_canvas(item)
    region = _kept(item.transform)
    if abs(np.linalg.det(matrix)) < 1e-9 or _is_empty(region):
        return None
    windows = [(np.eye(3), np.array([(0, 0), canvas], float))]
    for level in item.lineage:
        windows.append((_to_canvas(level), _kept(level.transform)))
        if level.transform.get("cropToBounds") and level.transform["boundsType"] != "OBS_BOUNDS_NONE":
            bounds = _pair(level.transform, "boundsWidth", "boundsHeight")
            windows.append((_to_canvas(level.parent) @ _box(level.transform, bounds), np.array([(0, 0), bounds])))
    visible = region
    for to_canvas, (first, last) in windows:
        corners = [(x, y, 1) for x in (first[0], last[0]) for y in (first[1], last[1])]
        inside = np.linalg.solve(matrix, to_canvas @ np.transpose(corners))[:2]
        visible = np.array([np.maximum(visible[0], inside.min(1)), np.minimum(visible[1], inside.max(1))])
    size = int(item.transform["sourceWidth"]), int(item.transform["sourceHeight"])
    if _is_empty(visible):  # dragged off the canvas, which is a way to hide a camera
        return Placement(size, canvas, matrix, region, shown=False)
    return Placement(size, canvas, matrix, visible, item.shown)


def _to_canvas(item: Item | None) -> Floats:
    return np.eye(3) if item is None else _to_canvas(item.parent) @ _to_container(item.transform)


def _to_container(transform: Json) -> Floats:
    first, last = _kept(transform)
    scale = _pair(transform, "scaleX", "scaleY")
    extent = np.maximum(last - first, 1) * scale
    if transform["boundsType"] == "OBS_BOUNDS_NONE" or not scale.all():
        return _box(transform, extent) @ _affine(scale, -first * scale)
    bounds = _pair(transform, "boundsWidth", "boundsHeight")
    room = bounds / abs(extent)
    growth = {
        "OBS_BOUNDS_STRETCH": room,
        "OBS_BOUNDS_SCALE_INNER": room.min(),
        "OBS_BOUNDS_SCALE_OUTER": room.max(),
        "OBS_BOUNDS_SCALE_TO_WIDTH": room[0],
        "OBS_BOUNDS_SCALE_TO_HEIGHT": room[1],
        "OBS_BOUNDS_MAX_ONLY": min(room.min(), 1),
    }[transform["boundsType"]]
    scale, extent = scale * growth, extent * growth
    start = _anchor(transform["boundsAlignment"]) * (bounds - abs(extent)) - np.minimum(extent, 0)
    return _box(transform, bounds) @ _affine(scale, start - first * scale)


def _box(transform: Json, size: Floats) -> Floats:
    """From the corner of the item's box, of this size, to its container."""
    angle = math.radians(transform["rotation"])
    cos, sin = math.cos(angle), math.sin(angle)
    turned = np.array([[cos, -sin, transform["positionX"]], [sin, cos, transform["positionY"]], [0, 0, 1]])
    return np.asarray(turned @ _affine(np.ones(2), -_anchor(transform["alignment"]) * size))


def _kept(transform: Json) -> Floats:
    last = _pair(transform, "sourceWidth", "sourceHeight") - _pair(transform, "cropRight", "cropBottom")
    return np.array([_pair(transform, "cropLeft", "cropTop"), last])


def _anchor(alignment: int) -> Floats:
    axes = (_LEFT, _RIGHT), (_TOP, _BOTTOM)
    return np.array([1.0 if alignment & far else 0.0 if alignment & near else 0.5 for near, far in axes])


def _rotation(matrix: Floats) -> float:
    """Degrees clockwise. Any mirroring counts as left to right, before the turn."""
    return math.degrees(math.atan2(-matrix[0, 1], matrix[1, 1]))


def _affine(scale: Floats, shift: Floats) -> Floats:
    return np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]], [0, 0, 1]])


def _pair(transform: Json, x: str, y: str) -> Floats:
    return np.array([transform[x], transform[y]], float)


def _is_empty(region: Floats) -> bool:
    return bool((region[1] - region[0] < _SMALLEST_SIDE).any())
