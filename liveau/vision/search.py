"""When and where the detectors look for new faces.

One look costs more than measuring a face, so a part of the picture is looked at again only once it has changed.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from liveau.compiled import kernel
from liveau.pictures import Picture, stretching
from liveau.records import Flags, Floats, Image, Integers
from liveau.vision.detector import Detector
from liveau.vision.sampling import sample
from liveau.vision.window import SAME_FACE, Window

_WIDTH, _HEIGHT = 32, 24  # of the scene's thumbnail
_CHANGED = 24  # grey levels, above sensor noise and flicker
_CUT_SHARE = 0.5  # of the thumbnail changing at once
_LONGEST_STEP, _QUICK_STEP = 0.5, 0.11  # seconds between frames
_SHORTEST_SHOT = 3  # frames

# Tiles find faces too small for the whole view. Their sides are shares of the picture's longer side. The finest are
# for a thorough search, or for a picture so large that a face of _PROMPT_FACE pixels needs them.
_TILE_SHARES, _FINE_SHARE, _SMALLEST_TILE, _SMALLEST_FINE_TILE, _TILE_OVERLAP = (0.56, 0.3), 0.16, 260, 300, 0.15
_OVERHANG = 0.03  # of a tile's side
_PROMPT_FACE, _FACES_PER_VIEW = 60, 18  # pixels; how many of the smallest face that is found span a view
# Seconds between looks at a view that has changed: one that finds faces of _PROMPT_FACE pixels, and any other.
_PROMPT_PERIOD, _SLOW_PERIOD = 0.65, 3.0
# The same at a view that seems unchanged: the whole picture, and a tile.
_WHOLE_REFRESH, _TILE_REFRESH = 6.0, 40.0
_SECOND_LOOK = 0.25  # seconds until a view that has stopped changing is looked at once more
_PATIENCE, _MOST_PASSED_OVER = 1.0, 3  # a view that is this many seconds overdue waits for only so many other looks
_CHECK_PERIOD = 0.2  # seconds between checks for change, while a face is followed
_MOST_CELLS, _SMALLEST_CELL = 192, 10  # along the map of changes; pixels
_CLOSE_VIEW, _WIDE_VIEW = 1.7, 3.5  # times a face's window


class Scene:
    """How the whole picture changes from frame to frame, judged on a thumbnail.

    After `advance`: `frozen` if the picture is the same as the last, `new_shot` if it is quite another, and `cut` if it
    is a new shot or follows a gap in time. `step` is the seconds since the last picture. `streaming` says that frames
    have been following each other quickly, as a camera's do and a series of photos does not.
    """

    def __init__(self) -> None:
        self._thumbnail = np.zeros((_HEIGHT, _WIDTH, 3), np.uint8)
        self._time = self.shot_start = -math.inf
        self.size, self.step = (0, 0), math.inf
        self.cut = self.new_shot = self.frozen = self.streaming = False
        self._unbroken = 0  # frames since the last cut

    def advance(self, picture: Picture, time: float) -> None:
        thumbnail, size = np.empty_like(self._thumbnail), (picture.shape[1], picture.shape[0])
        if size != self.size:
            self._spread = stretching(size[0] / _WIDTH, size[1] / _HEIGHT)
        sample(picture, self._spread, thumbnail, smooth=False)
        different, changed = _differences(thumbnail, self._thumbnail)
        self.new_shot = size != self.size or changed > _CUT_SHARE * thumbnail.size
        self.shot_start = time if self.new_shot else self.shot_start
        self.step = time - self._time
        self.cut = self.new_shot or not 0 <= self.step <= _LONGEST_STEP
        self.frozen = size == self.size and not different
        quick = size == self.size and 0 <= self.step < _QUICK_STEP
        self.streaming = quick and (self._unbroken >= _SHORTEST_SHOT or not self.cut)
        self._unbroken = 0 if self.cut else self._unbroken + 1
        self._thumbnail, self._time, self.size = thumbnail, time, size


@kernel
def _differences(first: Image, second: Image) -> tuple[int, int]:
    """How many of two pictures' values differ at all, and how many clearly."""
    values, others, different, changed = first.ravel(), second.ravel(), 0, 0
    for i in range(len(values)):
        gap = int(abs(np.int32(values[i]) - np.int32(others[i])))
        different, changed = different + (gap > 0), changed + (gap > _CHANGED)
    return different, changed


class Candidate(NamedTuple):
    """A window that may hold a face. A `weak` one is worth the mesh's time only if a closer look confirms it."""

    window: Window
    weak: bool = False


class View(NamedTuple):
    """A square that a detector looks at."""

    number: int
    window: Window
    level: int  # 0 for the whole picture, then one for each size of tile
    far: bool  # for the full-range detector


class _Views(NamedTuple):
    """The views of pictures of one size, from coarse to fine. The first two are the whole picture, upright."""

    views: list[View]
    turned: Flags  # only for when no face is followed
    prompt: Flags  # needed to find every face of _PROMPT_FACE pixels
    periods: Floats
    refreshes: Floats
    cell: float  # the side of a cell in the map of changes
    corners: Integers  # (4, views) in cells: top, left, bottom, right


class Search:
    """Call `advance` with each frame, then `look` at as many of the `due` views as there is time for."""

    def __init__(self, thorough: bool = False) -> None:
        self._near, self._far = Detector.short_range(), Detector.full_range()
        self._thorough = thorough
        self._running: Callable[[], list[Candidate]] | None = None
        self._found: list[Candidate] = []
        self._neglected: int | None = None

    def advance(self, picture: Picture, time: float, scene: Scene, followed: Sequence[Window], *, last: bool) -> None:
        """Note which views have changed beside the followed faces.

        After a cut all are due, and in the `last` frame all that have changed.
        """
        self._time = time
        if scene.cut:
            self._views = _views(*scene.size, self._thorough)
            count = len(self._views.views)
            self._looked, self._changed = np.full(count, -math.inf), np.ones(count, bool)
            self._looked_once = np.zeros(count, bool)  # since it last changed
            self._reference: Image | None = None
            self._checked = self._soonest = -math.inf
            self._cut, self._passed_over = time, 0
        if last or not followed or time - self._checked >= _CHECK_PERIOD:
            self._check(picture, followed)
            self._checked, self._soonest = time, -math.inf
        self._alone, self._last = not followed, last

    def due(self) -> list[View]:
        """The views that need a look, the most pressing first."""
        if self._time < self._soonest:
            return []
        views = self._views
        periods = np.where(self._changed, 0 if self._last else views.periods, views.refreshes)
        periods[self._looked_once & ~self._changed & views.prompt] = _SECOND_LOOK
        if self._alone:
            periods[:2][self._changed[:2]] = 0
        times = np.where(views.turned & (not self._alone), math.inf, self._looked + periods)
        self._soonest = float(times.min())
        due = np.flatnonzero((times <= self._time) & (self._looked < self._time))
        urgent = views.prompt & self._changed
        urgent[0] |= self._looked[0] == -math.inf or self._alone
        order = sorted(due.tolist(), key=lambda at: (not urgent[at], self._looked[at]))
        # In a busy picture the urgent views are always due, and would leave the others no turn.
        neglected = [at for at in order if not urgent[at] and self._time - max(times[at], self._cut) > _PATIENCE]
        self._neglected = neglected[0] if neglected else None
        if self._passed_over >= _MOST_PASSED_OVER:
            order.sort(key=lambda at: at != self._neglected)
        return [views.views[at] for at in order]

    def look(self, picture: Picture, view: View) -> list[Candidate]:
        window, detector = self._mark(view), self._far if view.far else self._near
        return _candidates(detector, window, detector.detect(picture, window), hints=view.far)

    def look_later(self, picture: Picture, view: View) -> None:
        """Begin a look of the full-range detector on another thread. `collect` must follow before the next look."""
        window = self._mark(view)
        faces = self._far.detect_later(picture, window)
        self._running = lambda: _candidates(self._far, window, faces(), hints=True)

    def collect(self) -> list[Candidate]:
        """Wait for the look on the other thread, if there is one."""
        self._finish()
        found, self._found = self._found, []
        return found

    def look_closely(self, picture: Picture, window: Window) -> list[Window]:
        """The faces in and around a window. One that is turned over 75 degrees from it gets a wrong roll."""
        return self._near.detect(picture, window._replace(side=_CLOSE_VIEW * window.side))

    def confirms(self, picture: Picture, window: Window) -> bool:
        """Whether the full-range detector, which fewer patterns fool, sees a face in this window too."""
        self._finish()
        faces = self._far.detect(picture, window._replace(side=_WIDE_VIEW * window.side))
        return any(face.offset(window) < SAME_FACE for face in faces)

    def _finish(self) -> None:
        if self._running:
            running, self._running = self._running, None
            self._found += running()

    def _mark(self, view: View) -> Window:
        """Note a look, and return its window.

        The second look at a change is upside down, since the full-range detector misses some small faces that are.
        """
        at, changed = view.number, self._changed[view.number]
        again = view.far and self._looked_once[at] and not changed
        self._looked[at], self._looked_once[at], self._changed[at] = self._time, changed, False
        self._soonest, self._passed_over = -math.inf, 0 if at == self._neglected else self._passed_over + 1
        return view.window._replace(angle=math.pi) if again else view.window

    def _check(self, picture: Picture, followed: Sequence[Window]) -> None:
        """Compare a map of the picture with what each of its cells showed when it last changed."""
        views, (height, width) = self._views, picture.shape[:2]
        cells = np.empty((math.ceil(height / views.cell), math.ceil(width / views.cell), 3), np.uint8)
        sample(picture, stretching(views.cell, views.cell), cells, smooth=False)
        if self._reference is None:
            self._reference = cells
            return
        changed = ~np.asarray(
            cv2.inRange(cv2.absdiff(cells, self._reference), np.zeros(3), np.full(3, float(_CHANGED))), np.uint8
        )
        for x, y, side, _ in followed:
            changed[_cells(x, y, 0.8 * side, views.cell)] = 0
        patches = np.asarray(cv2.erode(changed, np.ones((2, 2), np.uint8)), np.uint8)  # noise changes single cells
        if not cv2.countNonZero(patches):
            return
        # Hair and shoulders move with their face, so there only a patch as large as a face is news.
        span = max(round(0.8 * _PROMPT_FACE / views.cell), 2)
        large = (cv2.blur(changed, (span, span)) > 0.6 * 255).view(np.uint8)
        for x, y, side, angle in followed:
            patches[_cells(x, y, 1.25 * side, views.cell)] = 0
            patches[
                _cells(x - 1.3 * side * math.sin(angle), y + 1.3 * side * math.cos(angle), 2 * side, views.cell)
            ] = 0
        self._changed |= np.where(views.prompt, _any_in(patches | large, views), _any_in(patches, views))
        cv2.copyTo(cells, cv2.dilate(patches | large, np.ones((3, 3), np.uint8)), self._reference)


def _candidates(detector: Detector, view: Window, faces: list[Window], *, hints: bool) -> list[Candidate]:
    weak = [hint for hint in detector.hints(view) if all(hint.offset(f) >= SAME_FACE for f in faces)] if hints else []
    return [*map(Candidate, faces), *(Candidate(hint, weak=True) for hint in weak)]


def _cells(x: float, y: float, side: float, cell: float) -> tuple[slice, slice]:
    """The rows and columns of the map of changes that lie under a square."""
    top, left, bottom, right = (
        max(int((at + way * side / 2) / cell + (way > 0)), 0) for way in (-1, 1) for at in (y, x)
    )
    return slice(top, bottom), slice(left, right)


def _any_in(marks: Image, views: _Views) -> Flags:
    """For each view, whether it holds a marked cell."""
    sums, (top, left, bottom, right) = cv2.integral(marks), views.corners
    return np.asarray(sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left] > 0)


@lru_cache(maxsize=8)
def _views(width: int, height: int, thorough: bool) -> _Views:
    longer, prompt_side = max(width, height), _PROMPT_FACE * _FACES_PER_VIEW
    sides = [float(longer), *(share * longer for share in _TILE_SHARES if share * longer >= _SMALLEST_TILE)]
    if len(sides) > 1 and prompt_side < sides[-1] < 1.3 * prompt_side:  # a few more tiles, rather than a whole level
        sides[-1] = 0.9 * prompt_side
    if sides[-1] > prompt_side or (thorough and _FINE_SHARE * longer >= _SMALLEST_FINE_TILE):
        sides.append(_FINE_SHARE * longer)
    tiles = [[Window(x, y, s, 0.0) for y in _centres(height, s) for x in _centres(width, s)] for s in sides]
    whole = tiles[0][0]
    turned = [whole._replace(angle=turns * math.pi / 2) for turns in (2, 1, -1)]
    windows = [whole, whole, *turned, *(window for level in tiles[1:] for window in level)]
    levels = np.array([sides.index(window.side) for window in windows])
    prompt = levels <= sum(side > prompt_side for side in sides)
    prompt[0] = False
    cell = max(longer / _MOST_CELLS, _SMALLEST_CELL)
    spans = [_cells(x, y, side, cell) for x, y, side, _ in windows]
    limits = [math.ceil(height / cell), math.ceil(width / cell)] * 2
    corners = np.minimum([(rows.start, across.start, rows.stop, across.stop) for rows, across in spans], limits).T
    periods, refreshes = np.where(prompt, _PROMPT_PERIOD, _SLOW_PERIOD), np.where(levels, _TILE_REFRESH, _WHOLE_REFRESH)
    views = [View(at, window, int(levels[at]), at == 1 or levels[at] > 0) for at, window in enumerate(windows)]
    return _Views(
        views, np.array([bool(window.angle) for window in windows]), prompt, periods, refreshes, cell, corners
    )


def _centres(length: int, side: float) -> list[float]:
    """Where tiles lie along one side. The outer ones overhang, since a detector misses faces at its view's edge."""
    inset = (0.5 - _OVERHANG) * side
    steps = math.ceil((length - side) / ((1 - _TILE_OVERLAP) * side) - 0.05)
    return [length / 2] if steps < 1 else np.linspace(inset, length - inset, steps + 1).tolist()
