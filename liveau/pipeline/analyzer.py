"""One frame in, one Result out. The caller owns the loop."""

import logging
import math
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from time import monotonic

import numpy as np

from liveau.choices import LIVE_FACES, Method
from liveau.engine.model import Model
from liveau.errors import InputError, ModelError
from liveau.files import DEMO_CLIP
from liveau.pipeline.calibration import LEAST_VISIBLE
from liveau.pipeline.live import LiveEstimator
from liveau.pipeline.settings import FilePath, Settings
from liveau.records import Face, Image, Observation, Result
from liveau.sources.files import read_raw_frames
from liveau.vision.landmarker import find_task
from liveau.vision.tracker import Tracker

_log = logging.getLogger("liveau")

AT_REST = 1.0  # seconds that make a neutral face
_MOST_RECENT = 240  # results, should time crawl


class Analyzer:
    """Measures the frames of one video, in order. It follows faces and learns each one's neutral face as it goes.

    `model` is a model or its file, by default the pretrained one. `neutral` is a photo, a clip or a saved profile of
    the person at rest. `landmarker` is "onnx", "mediapipe" or a .task file.
    Use one Analyzer per video and per thread.
    """

    def __init__(
        self,
        *,
        model: Model | FilePath | None = None,
        method: Method = "fused",
        neutral: FilePath | None = None,
        max_faces: int = LIVE_FACES,
        landmarker: FilePath = "onnx",
    ) -> None:
        task = find_task(landmarker)
        self._settings = settings = Settings.load(model, method, neutral, max_faces, task)
        self.units = settings.model.units
        self._tracker, self._estimator = Tracker(max_faces, task=task), LiveEstimator(settings)
        self._frame, self._said_crowded = 0, False
        self._start: float | None = None
        self._recent = deque[tuple[float, list[Observation]]](maxlen=_MOST_RECENT)

    def process(self, bgr: Image, time: float | None = None) -> Result:
        """`bgr` is (height, width, 3) bytes, as OpenCV gives them. `time` is in seconds, by default the clock's."""
        if not (isinstance(bgr, np.ndarray) and bgr.dtype == np.uint8 and bgr.shape[2:] == (3,) and bgr.size):
            given = f"{bgr.dtype} of shape {bgr.shape}" if isinstance(bgr, np.ndarray) else type(bgr).__name__
            raise InputError(f"a frame must be a uint8 array of shape (height, width, 3) in BGR order, not {given}")
        if time is None:
            now = monotonic()
            self._start = now if self._start is None else self._start
            time = now - self._start
        elif not math.isfinite(time := float(time)):
            raise InputError(f"a frame's time must be a finite number of seconds, not {time}")
        result = Result(self._frame, time, self._estimator.estimate(self._tracker.update(bgr, time), time, bgr))
        self._frame += 1
        self._remember(result)
        if self._tracker.crowded and not self._said_crowded:
            self._said_crowded = True
            _log.warning("Faces beyond the limit of %d are left out: raise max faces.", self._settings.max_faces)
        return result

    def warm_up(self) -> None:
        """Load or compile every kernel now, so that the first face waits for none. No result changes."""
        tracker, estimator = Tracker(1), LiveEstimator(self._settings)
        for picture, _, time in islice(read_raw_frames(DEMO_CLIP), 3):
            estimator.estimate(tracker.update(picture, time), time, picture)

    def set_neutral(self, faces: Iterable[Face] | None = None) -> list[int]:
        """Take these faces from recent results, by default all of the last second, as their people at rest.

        Returns the tracks that have a new neutral face: not those that were too covered or turned away.
        """
        try:
            self._settings.model.check_takes_neutral()
        except ModelError as error:  # a button must not end the run
            _log.warning("%s", error)
            return []
        recent = [face for _, frame in self._recent for face in frame]
        chosen = recent if faces is None else [face.landmarks for face in faces]
        clear = [face for face in chosen if face.visible.mean() >= LEAST_VISIBLE]
        tracks = sorted({face.track for face in clear})
        for track in tracks:
            self._estimator.set_neutral(track, [face for face in clear if face.track == track])
        return tracks

    def _remember(self, result: Result) -> None:
        """Copies, since the result's arrays are the caller's to change."""
        recent, found = self._recent, (face.landmarks for face in result.faces)
        while recent and (result.time < recent[-1][0] or result.time - recent[0][0] > AT_REST):
            recent.popleft()
        recent.append((result.time, [replace(f, points=f.points.copy(), visible=f.visible.copy()) for f in found]))
