"""MediaPipe's two face detectors: a square of the picture becomes windows for the mesh."""

import math
import weakref
from _thread import start_new_thread
from collections.abc import Callable
from threading import Lock

import numpy as np

from liveau.pictures import Picture
from liveau.records import Floats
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
            (maps[f"scores {grid}"][1:-1, 1:-1, : len(places)], maps[f"boxes {grid}"][1:-1, 1:-1], np.array(places))
            for grid, places in enumerate(anchors)
        ]
        self._least_logit = math.log(threshold / (1 - threshold))
        self._running = Lock()
        weakref.finalize(self, self._running.acquire, timeout=1)  # the program must not end under a running kernel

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
            finally:
                self._running.release()

        self._running.acquire()
        start_new_thread(run, ())  # a Thread's `start` waits until it runs, which can take longer than a frame

        def faces() -> list[Window]:
            with self._running:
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

    def _candidates(self, least_logit: float) -> tuple[Floats, Floats]:
        """The scores of the anchors that see a face, highest first, and their (centre, size, eye, eye) in the crop."""
        found = []
        for logits, values, anchors in self._grids:
            for row, column, anchor in np.argwhere(logits > least_logit).tolist():
                box = values[row, column, _BOX_VALUES * anchor :][:8].astype(float).reshape(4, 2)
                box[0] += (anchors[anchor] + (column, row)) * len(self._crop) / len(logits)
                found.append((1 / (1 + math.exp(-logits[row, column, anchor])), box))
        found.sort(key=lambda candidate: -candidate[0])
        return np.array([score for score, _ in found]), np.array([box for _, box in found])

    def _faces(self, view: Window, least_logit: float) -> list[Window]:
        """Overlapping candidates are one face, at their weighted mean."""
        scores, boxes = self._candidates(least_logit)
        step, to_picture = view.side / len(self._crop), view.to_picture(len(self._crop))[:2]
        windows = []
        while len(boxes):
            same = _overlaps(boxes) > _SAME_FACE_OVERLAP
            same[0] = True
            centre, size, first_eye, second_eye = np.average(boxes[same], 0, scores[same])
            across, down = second_eye - first_eye
            if size.min() > 0:
                x, y = (to_picture @ (*centre, 1)).tolist()
                windows.append(
                    Window(x, y, WINDOW_MARGIN * step * float(size.max()), view.angle + math.atan2(down, across))
                )
            boxes, scores = boxes[~same], scores[~same]
        return windows


def _overlaps(boxes: Floats) -> Floats:
    """Intersection over union of each box with the first."""
    low, high = boxes[:, 0] - boxes[:, 1] / 2, boxes[:, 0] + boxes[:, 1] / 2
    shared = (np.minimum(high, high[0]) - np.maximum(low, low[0])).clip(0).prod(1)
    areas = boxes[:, 1].prod(1)
    return np.asarray(shared / np.maximum(areas + areas[0] - shared, 1e-9))
