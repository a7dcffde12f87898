"""How the whole picture changes from frame to frame, judged on a thumbnail."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from liveau.records import Image
from liveau.vision.window import Window

_WIDTH, _HEIGHT = 32, 24
_CHANGED = 24  # grey levels, above sensor noise and flicker
_CUT_SHARE = 0.5  # of the thumbnail changing at once
_LONGEST_STEP = 0.5  # seconds


class Scene:
    """After `advance`: `frozen` if the picture is the same as the last, `new_shot` if it is quite another, and `cut`
    if it is a new shot or follows a gap in time.
    """

    def __init__(self) -> None:
        self._thumbnail = self._marked = np.zeros((_HEIGHT, _WIDTH, 3), np.uint8)
        self._time = -math.inf
        self.size = 0, 0
        self.cut = self.new_shot = self.frozen = False

    def advance(self, image: Image, time: float) -> None:
        thumbnail = np.asarray(cv2.resize(image, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_LINEAR), np.uint8)
        change, size = cv2.absdiff(thumbnail, self._thumbnail), (image.shape[1], image.shape[0])
        self.new_shot = size != self.size or bool(np.count_nonzero(change > _CHANGED) > _CUT_SHARE * change.size)
        self.cut = self.new_shot or not 0 <= time - self._time <= _LONGEST_STEP
        self.frozen = size == self.size and not np.count_nonzero(change)
        self._thumbnail, self._time, self.size = thumbnail, time, size

    def mark(self) -> None:
        self._marked = self._thumbnail

    def change_since_mark(self, ignored: Sequence[Window]) -> float:
        """The share of the picture that has changed, outside these windows."""
        changed = cv2.absdiff(self._thumbnail, self._marked) > _CHANGED
        across, down = _WIDTH / self.size[0], _HEIGHT / self.size[1]
        for x, y, side, _ in ignored:
            rows = slice(max(int((y - side / 2) * down), 0), max(int((y + side / 2) * down) + 1, 0))
            changed[rows, max(int((x - side / 2) * across), 0) : max(int((x + side / 2) * across) + 1, 0)] = False
        return float(np.count_nonzero(changed) / changed.size)
