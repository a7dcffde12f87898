"""MediaPipe's two face detectors: a square of the picture becomes windows for the mesh."""

import math
from collections.abc import Callable
from threading import Thread

import cv2
import numpy as np

from liveau.pictures import Picture
from liveau.records import Floats
from liveau.vision.mesh import WINDOW_MARGIN
from liveau.vision.network import GOOGLE_NETWORKS, Network
from liveau.vision.window import Window

_SAME_FACE_OVERLAP = 0.3


class Detector:
    def __init__(self, name: str, grids: list[tuple[int, int]], threshold: float) -> None:
        """`grids` gives each layer of anchors as (cells per side, anchors per cell)."""
        self._network = Network(GOOGLE_NETWORKS / f"{name}.onnx")
        size = self._network.input.shape[-1]
        self._crop = np.zeros((size, size, 3), np.uint8)
        self._anchors = np.concatenate([_cell_centres(cells, size).repeat(count, 0) for cells, count in grids])
        self._least_logit = math.log(threshold / (1 - threshold))

    @classmethod
    def short_range(cls) -> "Detector":
        """For faces wider than about a fifth of the view."""
        return cls("detector_short_range", [(16, 2), (8, 6)], 0.5)

    @classmethod
    def full_range(cls) -> "Detector":
        """For faces down to about a twentieth of the view."""
        return cls("detector_full_range", [(48, 1)], 0.6)

    def detect(self, picture: Picture, view: Window) -> list[Window]:
        """The faces in an upright view, the surest first."""
        self._show(picture, view)
        self._network.run()
        return self._faces(view)

    def detect_later(self, picture: Picture, view: Window) -> Callable[[], list[Window]]:
        """The same on another thread. Call the result, which waits for it, before using this detector again."""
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
            return self._faces(view)

        return faces

    def _show(self, picture: Picture, view: Window) -> None:
        view.cut(picture, self._crop, cv2.BORDER_CONSTANT)
        np.multiply(self._crop.transpose(2, 0, 1)[::-1], np.float32(2 / 255), out=self._network.input)
        self._network.input -= 1  # RGB planes, from -1 to 1

    def _faces(self, view: Window) -> list[Window]:
        logits = self._network.outputs["scores"][:, 0]
        found = np.flatnonzero(logits > self._least_logit)
        found = found[np.argsort(-logits[found])]
        scores = 1 / (1 + np.exp(-logits[found].astype(float)))
        # Per anchor, four pairs: the box's centre and size, then the two eyes.
        boxes = self._network.outputs["boxes"][found, :8].astype(float).reshape(-1, 4, 2)
        boxes[:, 0] += self._anchors[found]
        step, origin = view.side / len(self._crop), np.array([view.x, view.y]) - view.side / 2
        windows = []
        while len(boxes):
            same = _overlaps(boxes) > _SAME_FACE_OVERLAP
            same[0] = True
            centre, size, first_eye, second_eye = np.average(boxes[same], 0, scores[same]) * step
            across, down = second_eye - first_eye
            if size.min() > 0:
                x, y = (centre + origin).tolist()
                windows.append(Window(x, y, WINDOW_MARGIN * float(size.max()), math.atan2(down, across)))
            boxes, scores = boxes[~same], scores[~same]
        return windows


def _cell_centres(cells: int, size: int) -> Floats:
    rows, columns = np.indices((cells, cells)).reshape(2, -1)
    return (np.column_stack([columns, rows]) + 0.5) * (size / cells)


def _overlaps(boxes: Floats) -> Floats:
    """Intersection over union of each box with the first."""
    low, high = boxes[:, 0] - boxes[:, 1] / 2, boxes[:, 0] + boxes[:, 1] / 2
    shared = (np.minimum(high, high[0]) - np.maximum(low, low[0])).clip(0).prod(1)
    areas = boxes[:, 1].prod(1)
    return np.asarray(shared / np.maximum(areas + areas[0] - shared, 1e-9))
