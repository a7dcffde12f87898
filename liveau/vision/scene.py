"""How the whole picture changes from frame to frame, judged on a thumbnail."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from liveau.pictures import Picture, stretching
from liveau.records import Box, Flags, Image
from liveau.vision.sampling import sample
from liveau.vision.window import Window

_WIDTH, _HEIGHT = 32, 24
_CHANGED = 24  # grey levels, above sensor noise and flicker
_CUT_SHARE = 0.5  # of the thumbnail changing at once
_LONGEST_STEP = 0.5  # seconds


class Scene:
    """After `advance`: `frozen` if the picture is the same as the last, `new_shot` if it is quite another, and `cut`
    if it is a new shot or follows a gap in time. `step` is the seconds since the last picture.
    """

    def __init__(self) -> None:
        self._thumbnail = self._marked = np.zeros((_HEIGHT, _WIDTH, 3), np.uint8)
        self._time = self.shot_start = -math.inf
        self.size, self.step = (0, 0), math.inf
        self.cut = self.new_shot = self.frozen = False

    def advance(self, picture: Picture, time: float) -> None:
        thumbnail, size = np.empty_like(self._thumbnail), (picture.shape[1], picture.shape[0])
        spread = stretching(size[0] / _WIDTH, size[1] / _HEIGHT)
        sample(picture, spread, thumbnail, cv2.BORDER_REPLICATE, smooth=False)
        change = cv2.absdiff(thumbnail, self._thumbnail)
        self.new_shot = size != self.size or bool(np.count_nonzero(change > _CHANGED) > _CUT_SHARE * change.size)
        self.shot_start = time if self.new_shot else self.shot_start
        self.step = time - self._time
        self.cut = self.new_shot or not 0 <= self.step <= _LONGEST_STEP
        self.frozen = size == self.size and not np.count_nonzero(change)
        self._thumbnail, self._time, self.size = thumbnail, time, size

    def mark(self) -> None:
        self._marked = self._thumbnail

    def change_since_mark(self, ignored: Sequence[Window]) -> float:
        """The share of the picture that has changed, outside these windows."""
        return float(changes(self._marked, self._thumbnail, Box(0, 0, *self.size), ignored).mean())


def changes(before: Image, after: Image, area: Box, ignored: Sequence[Window]) -> Flags:
    """Which values differ between two thumbnails of an area of the picture, outside these windows."""
    changed = np.asarray(cv2.absdiff(before, after) > _CHANGED)
    across, down = changed.shape[1] / area.width, changed.shape[0] / area.height
    for x, y, side, _ in ignored:
        left, top = x - side / 2 - area.x, y - side / 2 - area.y
        rows = slice(max(int(top * down), 0), max(int((top + side) * down) + 1, 0))
        changed[rows, max(int(left * across), 0) : max(int((left + side) * across) + 1, 0)] = False
    return changed
