"""When and where the detectors look. One look costs more than measuring a face, so most frames get none."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from liveau.pictures import Picture, stretching
from liveau.records import Box, Flags, Image
from liveau.vision.detector import Detector
from liveau.vision.sampling import sample
from liveau.vision.window import SAME_FACE, Window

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


# Seconds between looks for newcomers: when much has changed beside the known faces, and otherwise.
_SOONEST, _LATEST = 0.25, 1.0
_MUCH_CHANGE = 0.06
# Tiles find faces too small for the whole view. Their sides are shares of the picture's longer side.
_TILE_SHARES, _SMALLEST_TILE, _TILE_OVERLAP = (0.56, 0.3), 260, 0.15
# A thorough search of a picture larger than 480p has finer tiles too, and sweeps all of them in this many seconds.
_LARGE_PICTURE, _FINE_SHARE, _SMALLEST_FINE_TILE, _SWEEP_SECONDS = 900, 0.16, 300, 3.0
_AROUND_LOST_FACE = 1.7
# A view that looks as it did is passed over a few times. The smallest face in it covers four pixels of its thumbnail.
_THUMBNAIL, _MOST_PASSES = 40, 3
# A tile is passed over for a time instead, and for less where a known head or shoulders could mask a change.
_TILE_SECONDS, _MASKED_TILE_SECONDS = 45.0, 12.0
# Where live frames come quickly, followed faces do not wait for a look. It runs on another thread, and is read some
# frames later however soon it ends, so that no result depends on timing.
_HURRIED, _FRAMES_PER_LOOK = 0.05, 3  # seconds between frames; frames


class Look(NamedTuple):
    detector: Detector
    view: Window


@dataclass(slots=True)
class _Seen:
    thumbnail: Image
    time: float
    passes: int = 0


class Search:
    def __init__(self, thorough: bool = False) -> None:
        self._near, self._far = Detector.short_range(), Detector.full_range()
        self._thorough = thorough
        self._running: Callable[[], list[Window]] | None = None
        self._frames_to_wait = 0
        self.reset()

    def reset(self) -> None:
        self._last_look = self._last_check = -math.inf
        self._turn = self._swept = 0
        self._seen: dict[Look, _Seen] = {}

    def candidates(
        self, picture: Picture, time: float, scene: Scene, followed: Sequence[Window], just_lost: Sequence[Window]
    ) -> list[Window]:
        """Windows that may hold a face, followed already or not."""
        due = dict.fromkeys(self._due(picture, time, scene, followed))
        looks = [look for look in due if self._is_worth_a_look(picture, time, look, followed)]
        lately = list(just_lost)
        self._frames_to_wait -= 1
        if self._running and (looks or lately or self._frames_to_wait <= 0):
            running, self._running = self._running, None
            lately += [window for window in running() if all(window.offset(face) >= SAME_FACE for face in followed)]
        # Those faces have moved since. After a cut, their places mean nothing.
        around = [] if scene.cut else [Window(x, y, _AROUND_LOST_FACE * side, 0.0) for x, y, side, _ in lately]
        if followed and len(looks) == 1 and not (self._thorough or around or scene.cut) and scene.step < _HURRIED:
            detector, view = looks.pop()
            self._running, self._frames_to_wait = detector.detect_later(picture, view), _FRAMES_PER_LOOK
        looks = [*(Look(self._near, view) for view in around), *looks]
        return [window for detector, view in looks for window in detector.detect(picture, view)]

    def _due(self, picture: Picture, time: float, scene: Scene, followed: Sequence[Window]) -> list[Look]:
        thorough = self._thorough and max(scene.size) > _LARGE_PICTURE
        whole, *tiles = _views(*scene.size, thorough)
        usual, others = Look(self._far, whole), [*(Look(self._far, tile) for tile in tiles), Look(self._near, whole)]
        looks = []
        waited = time - self._last_look
        stirred = waited >= _SOONEST and self._is_stirred(time, scene, followed)
        if scene.cut:
            self._seen.clear()
            looks = [others[-1], usual, *others[:-1]]
        elif not followed and not scene.frozen:
            looks += [others[-1], usual]
        if scene.cut or stirred or waited >= (_LATEST if followed else _SOONEST):
            self._last_look = time
            scene.mark()
            if not scene.cut:
                self._turn += 1
                looks.append(usual if self._turn % 2 and followed else self._next_turn(picture, others, followed))
        if thorough:
            due = int(time / _SWEEP_SECONDS * len(tiles))
            looks += [others[turn % len(tiles)] for turn in range(due if scene.cut else self._swept, due)]
            self._swept = due
        return looks

    def _is_stirred(self, time: float, scene: Scene, followed: Sequence[Window]) -> bool:
        if 0 <= time - self._last_check < _SOONEST / 2:
            return False
        self._last_check = time
        return scene.change_since_mark(followed) > _MUCH_CHANGE

    def _next_turn(self, picture: Picture, looks: list[Look], followed: Sequence[Window]) -> Look:
        """In rotation, but a view that has changed goes first: a whole round takes many seconds."""
        start = self._turn // 2 % len(looks)
        waiting = looks[start:] + looks[:start]
        changed = (look for look in waiting if self._has_changed(look, _thumbnail(picture, look.view), followed))
        return next(changed, waiting[0])

    def _is_worth_a_look(self, picture: Picture, time: float, look: Look, followed: Sequence[Window]) -> bool:
        thumbnail, view = _thumbnail(picture, look.view), look.view
        if not self._has_changed(look, thumbnail, followed):
            seen = self._seen[look]
            seen.passes += 1
            if view.side == max(picture.shape[:2]):
                fresh = seen.passes <= _MOST_PASSES
            else:
                masked = any(_overlap(view, bust) for bust in _busts(followed))
                fresh = time - seen.time < (_MASKED_TILE_SECONDS if masked else _TILE_SECONDS)
            if fresh:
                return False
        self._seen[look] = _Seen(thumbnail, time)
        return True

    def _has_changed(self, look: Look, thumbnail: Image, followed: Sequence[Window]) -> bool:
        x, y, side, _ = look.view
        last, area = self._seen.get(look), Box(x - side / 2, y - side / 2, side, side)
        return last is None or bool(changes(last.thumbnail, thumbnail, area, _busts(followed)).any())


def _thumbnail(picture: Picture, view: Window) -> Image:
    thumbnail = np.empty((_THUMBNAIL, _THUMBNAIL, 3), np.uint8)
    view.cut(picture, thumbnail, cv2.BORDER_CONSTANT, smooth=False)
    return thumbnail


def _overlap(a: Window, b: Window) -> bool:
    return max(abs(a.x - b.x), abs(a.y - b.y)) < (a.side + b.side) / 2


def _busts(faces: Sequence[Window]) -> list[Window]:
    """Hair and shoulders move with their faces, and are no news."""
    heads = [Window(x, y, 1.25 * side, 0.0) for x, y, side, _ in faces]
    return heads + [Window(x, y + 1.3 * side, 2 * side, 0.0) for x, y, side, _ in faces]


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
