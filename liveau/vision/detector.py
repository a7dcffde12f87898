"""MediaPipe's two face detectors: a square of the picture becomes windows for the mesh."""

import math
from collections.abc import Callable
from threading import Thread

import numpy as np

from liveau.compiled import inner_kernel, kernel
from liveau.pictures import Picture
from liveau.records import Floats, Floats32
from liveau.vision.convnet import GOOGLE_NETWORKS, ConvNet, read_layers
from liveau.vision.mesh import WINDOW_MARGIN
from liveau.vision.window import Window

_SAME_FACE_OVERLAP = 0.3
_HINT_LOGIT = -1.6  # a score of 0.17
_BOX_VALUES = 16  # per anchor, pairs: the box's centre and size, the two eyes, and four more points


class Detector:
    def __init__(self, name: str, anchors: list[list[tuple[float, float]]], threshold: float) -> None:
        """`anchors` gives, for each of the network's grids, where in a cell its anchors are, from 0 to 1."""
        ((stem, *layers),), description = read_layers(GOOGLE_NETWORKS / f"{name}.npz")
        # It reads RGB from -1 to 1, and is given BGR from -255 to 255.
        stem = stem._replace(filters=stem.filters[:, :, ::-1] / np.float32(255), limit=255.0)
        outputs = [f"{name} {grid}" for name in ("scores", "boxes") for grid in range(len(anchors))]
        self._network = ConvNet([[stem, *layers]], description["inputs"], outputs)
        size, maps = description["inputs"]["picture"][0], self._network.maps
        self._crop = np.zeros((size, size, 3), np.uint8)
        self._grids = [
            _grid(maps[f"scores {grid}"], maps[f"boxes {grid}"], places, size) for grid, places in enumerate(anchors)
        ]
        self._least_logit = math.log(threshold / (1 - threshold))

    @classmethod
    def short_range(cls) -> "Detector":
        """The detector for faces wider than about a fifth of the view."""
        return cls("detector_short_range", [[(0.5, 0.5)] * 2, [(0.5, 0.5)] * 6], 0.5)

    @classmethod
    def full_range(cls) -> "Detector":
        """The detector for faces down to about a twentieth of the view."""
        return cls("detector_full_range", [[(0.25, 0.25), (0.75, 0.25), (0.25, 0.75), (0.75, 0.75)]], 0.6)

    def detect(self, picture: Picture, view: Window) -> list[Window]:
        """The faces in a view, the surest first."""
        self._show(picture, view)
        self._network.run()
        return self._faces(view, self._least_logit)

    def detect_later(self, picture: Picture, view: Window) -> Callable[[], list[Window]]:
        """Detect on another thread. Call the result, which waits for it, before using this detector again."""
        self._show(picture, view)
        failures: list[Exception] = []

        def run() -> None:
            try:
                self._network.run()
            except Exception as error:
                failures.append(error)

        thread = Thread(target=run)
        thread.start()

        def faces() -> list[Window]:
            thread.join()
            if failures:
                raise failures[0]
            return self._faces(view, self._least_logit)

        return faces

    def hints(self, view: Window) -> list[Window]:
        """After a detection in this view: all that might be a face. Small and turned faces get low scores."""
        return self._faces(view, _HINT_LOGIT)

    def _show(self, picture: Picture, view: Window) -> None:
        view.cut(picture, self._crop, on_black=True)
        self._network.show("picture", self._crop, 2, -255)

    def _candidates(self, least_logit: float) -> Floats:
        """A row for each anchor that sees a face, the surest first: its logit, centre, size and two eyes."""
        found = []
        for logits, boxes, centres in self._grids:
            places = np.unravel_index(np.flatnonzero(logits > least_logit), logits.shape)
            found.append(np.column_stack([logits[places], boxes[places] + centres[places]]))
        joined = np.vstack(found)
        return joined[np.argsort(-joined[:, 0], kind="stable")]

    def _faces(self, view: Window, least_logit: float) -> list[Window]:
        size = len(self._crop)
        (a, b, left), (c, d, top), _ = view.to_picture(size).tolist()
        windows = []
        for x, y, width, height, first_x, first_y, second_x, second_y in _merged(
            self._candidates(least_logit)
        ).tolist():
            if min(width, height) > 0:
                side, roll = max(width, height) * view.side / size, math.atan2(second_y - first_y, second_x - first_x)
                windows.append(
                    Window(a * x + b * y + left, c * x + d * y + top, WINDOW_MARGIN * side, view.angle + roll)
                )
        return windows


def _grid(
    scores: Floats32, boxes: Floats32, anchors: list[tuple[float, float]], size: int
) -> tuple[Floats32, Floats32, Floats]:
    """By row, column and anchor: the logits, the boxes, and what to add to those for places in the crop."""
    side, count = len(scores) - 2, len(anchors)
    centres = np.zeros((side, side, count, 8))
    centres[..., :2] = (np.indices((side, side)).T[:, :, None] + anchors) * size / side
    return scores[1:-1, 1:-1, :count], boxes.reshape(side + 2, side + 2, -1, _BOX_VALUES)[1:-1, 1:-1, :, :8], centres


@kernel
def _merged(candidates: Floats) -> Floats:
    """Overlapping candidates are one face, at the mean that their scores weigh."""
    faces, taken = np.zeros((len(candidates), 8)), np.zeros(len(candidates), np.bool_)
    count = 0
    for best in range(len(candidates)):
        if taken[best]:
            continue
        total = 0.0
        for other in range(best, len(candidates)):
            overlaps = _overlap(candidates[best, 1:], candidates[other, 1:]) > _SAME_FACE_OVERLAP
            if other == best or (overlaps and not taken[other]):
                score = 1 / (1 + math.exp(-candidates[other, 0]))
                taken[other], total = True, total + score
                for i in range(8):
                    faces[count, i] += (candidates[other, 1 + i] - faces[count, i]) * score / total
        count += 1
    return faces[:count]


@inner_kernel
def _overlap(first: Floats, second: Floats) -> float:
    """Intersection over union of two boxes, each given by its centre and its size."""
    shared = 1.0
    for axis in range(2):
        one, other = first[2 + axis], second[2 + axis]
        shared *= max(min((one + other) / 2 - abs(first[axis] - second[axis]), one, other), 0.0)
    return float(shared / max(first[2] * first[3] + second[2] * second[3] - shared, 1e-9))
