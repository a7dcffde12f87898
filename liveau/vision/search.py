"""When and where the detectors look. One look costs more than measuring a face, so most frames get none."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from liveau.records import Image
from liveau.vision.detector import Detector
from liveau.vision.scene import Scene
from liveau.vision.window import Window

# Seconds between looks for newcomers: when much has changed beside the known faces, and otherwise.
_SOONEST, _LATEST = 0.25, 1.0
_MUCH_CHANGE = 0.06
# Tiles find faces too small for the whole view. Their sides are shares of the picture's longer side.
_TILE_SHARES, _SMALLEST_TILE, _TILE_OVERLAP = (0.56, 0.3), 260, 0.15
# A thorough search of a picture larger than 480p has finer tiles too, and sweeps all of them in this many seconds.
_LARGE_PICTURE, _FINE_SHARE, _SMALLEST_FINE_TILE, _SWEEP_SECONDS = 900, 0.16, 300, 3.0
_AROUND_LOST_FACE = 1.7


class Search:
    def __init__(self, thorough: bool = False) -> None:
        self._near, self._far = Detector.short_range(), Detector.full_range()
        self._thorough = thorough
        self.reset()

    def reset(self) -> None:
        self._last_look = -math.inf
        self._turn = self._swept = 0

    def candidates(
        self, image: Image, time: float, scene: Scene, followed: Sequence[Window], just_lost: Sequence[Window]
    ) -> list[Window]:
        """Windows that may hold a face, followed already or not."""
        thorough = self._thorough and max(scene.size) > _LARGE_PICTURE
        whole, *tiles = _views(*scene.size, thorough)
        usual, others = (self._far, whole), [*((self._far, tile) for tile in tiles), (self._near, whole)]
        looks = [(self._near, Window(x, y, _AROUND_LOST_FACE * side, 0.0)) for x, y, side, _ in just_lost]
        waited = time - self._last_look
        stirred = waited >= _SOONEST and scene.change_since_mark(followed) > _MUCH_CHANGE
        if scene.cut:
            looks = [others[-1], usual, *others[:-1]]
        elif not followed and not scene.frozen:
            looks += [others[-1], usual]
        if scene.cut or stirred or waited >= (_LATEST if followed else _SOONEST):
            self._last_look = time
            scene.mark()
            if not scene.cut:
                self._turn += 1
                looks.append(usual if self._turn % 2 and followed else others[self._turn // 2 % len(others)])
        if thorough:
            due = int(time / _SWEEP_SECONDS * len(tiles))
            looks += [(self._far, tiles[turn % len(tiles)]) for turn in range(due if scene.cut else self._swept, due)]
            self._swept = due
        return [window for detector, view in dict.fromkeys(looks) for window in detector.detect(image, view)]


@lru_cache(maxsize=8)
def _views(width: int, height: int, fine: bool) -> list[Window]:
    """The whole picture, then its tiles."""
    longer = max(width, height)
    views = [Window(width / 2, height / 2, longer, 0.0)]
    sides = [share * longer for share in _TILE_SHARES if share * longer >= _SMALLEST_TILE]
    if fine and _FINE_SHARE * longer >= _SMALLEST_FINE_TILE:
        sides.append(_FINE_SHARE * longer)
    for side in sides:
        views += [Window(x, y, side, 0.0) for y in _centres(height, side) for x in _centres(width, side)]
    return views


def _centres(length: int, side: float) -> list[float]:
    steps = math.ceil((length - side) / ((1 - _TILE_OVERLAP) * side) - 0.05)
    return [length / 2] if steps < 1 else np.linspace(side / 2, length - side / 2, steps + 1).tolist()
