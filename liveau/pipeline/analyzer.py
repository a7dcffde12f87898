"""One frame in, one Result out. The caller owns the loop."""

import logging
import math
from collections import deque
from collections.abc import Iterable
from itertools import islice
from time import monotonic

import numpy as np

from liveau.choices import LIVE_FACES, Method
from liveau.engine.model import Model
from liveau.errors import InputError, ModelError
from liveau.files import DEMO_CLIP
from liveau.pictures import as_bgr
from liveau.pipeline.calibration import clear_rows
from liveau.pipeline.estimation import LiveEstimator
from liveau.pipeline.settings import FilePath, Settings
from liveau.records import Face, Image, Result, Track, join_tracks, rows_by_face, track_of_frame
from liveau.sources.files import read_frames
from liveau.vision.landmarker import find_task
from liveau.vision.tracker import Tracker

_log = logging.getLogger("liveau")

AT_REST = 1.0  # seconds that make a neutral face
_FRAMES_TO_FIT = 15
_MOST_RECENT = 240  # results, should time crawl


class Analyzer:
    """Measures the frames of one video, in order. It follows faces and learns each one's neutral face as it goes.

    `model` is a model or its file, by default the pretrained one. `neutral` shows the person at rest: a photo, a clip,
    a saved profile or a frame. `landmarker` is "onnx", "mediapipe" or a .task file. `mirrored` says that the pictures
    are mirror images, and swaps the sides of units back. Use one Analyzer per video and per thread.
    """

    def __init__(
        self,
        *,
        model: Model | FilePath | None = None,
        method: Method = "fused",
        neutral: FilePath | Image | None = None,
        max_faces: int = LIVE_FACES,
        landmarker: FilePath = "onnx",
        mirrored: bool = False,
    ) -> None:
        task = find_task(landmarker)
        self._settings = settings = Settings.load(model, method, neutral, max_faces, task, mirrored=mirrored)
        self.units = settings.model.units
        self._tracker, self._estimator = Tracker(max_faces, task=task), LiveEstimator(settings)
        self._frame, self._said_crowded = 0, False
        self._patience = _FRAMES_TO_FIT if settings.neutral else 0
        self._start: float | None = None
        self._recent = deque[tuple[float, Track]](maxlen=_MOST_RECENT)

    def process(self, bgr: Image, time: float | None = None) -> Result:
        """Measure the next frame: (height, width, 3) bytes, as OpenCV gives them, or grey ones.

        `time` is in seconds, by default the clock's.
        """
        bgr = as_bgr(bgr, "a frame")
        if time is None:
            now = monotonic()
            self._start = now if self._start is None else self._start
            time = now - self._start
        elif not math.isfinite(time := float(time)):
            raise InputError(f"a frame's time must be a finite number of seconds, not {time}")
        result = Result(self._frame, time, self._estimator.estimate(self._tracker.update(bgr, time), time, bgr))
        self._frame += 1
        self._remember(time)
        for face in result.faces:
            face.landmarks.descriptor = None
        if self._tracker.crowded_at is not None and not self._said_crowded:
            self._said_crowded = True
            _log.warning("Faces beyond the limit of %d are left out: raise max faces.", self._settings.max_faces)
        self._check_given_neutral(result)
        return result

    def warm_up(self) -> None:
        """Load or compile every kernel now, so that the first face waits for none. No result changes."""
        tracker, estimator = Tracker(1), LiveEstimator(self._settings)
        for picture, _, time in islice(read_frames(DEMO_CLIP), 3):
            estimator.estimate(tracker.update(picture, time), time, picture)

    def set_neutral(self, faces: Iterable[Face] | None = None, *, track: int | None = None) -> list[int]:
        """Take these faces from recent results as their people at rest, or only those with the number `track`.

        By default they are the last second of everyone in the latest result. Returns the numbers that have a new
        neutral face: not of those who were too covered or turned away.
        """
        model = self._settings.model
        try:
            model.check_takes_neutral()
        except ModelError as error:  # a button must not end the run
            _log.warning("%s", error)
            return []
        if faces is None:
            rows = join_tracks([frame for _, frame in self._recent])
            rows = rows[np.isin(rows["track"], self._estimator.rows["track"])]
        else:
            rows = track_of_frame(0, 0.0, [face.landmarks for face in faces])
        rows = clear_rows(rows if track is None else rows[rows["track"] == track])
        chosen = {number: model.given_neutral(rows[places]) for number, places in rows_by_face(rows).items()}
        self._estimator.neutrals.chosen.update(chosen)
        return list(chosen)

    def clear_neutral(self, track: int | None = None) -> None:
        """Undo `set_neutral`, for one face or for all."""
        chosen = self._estimator.neutrals.chosen
        for number in list(chosen) if track is None else [track]:
            chosen.pop(number, None)

    @property
    def neutral_tracks(self) -> list[int]:
        """The numbers of the faces for which `set_neutral` is in force."""
        return sorted(self._estimator.neutrals.chosen)

    def _check_given_neutral(self, result: Result) -> None:
        """Warn once if the given neutral face has fitted nobody in the first frames with a face."""
        if self._patience and result.faces:
            neutrals, given = self._estimator.neutrals, self._settings.neutral
            if any(neutrals.of(face.landmarks.track) is given for face in result.faces):
                self._patience = 0
                return
            self._patience -= 1
            if not self._patience:
                _log.warning("The given neutral face is someone else's. It will be used if that person appears.")

    def _remember(self, time: float) -> None:
        """Keep the last second's rows. They are copies, since a result's arrays are the caller's to change."""
        recent = self._recent
        while recent and (time < recent[-1][0] or time - recent[0][0] > AT_REST):
            recent.popleft()
        recent.append((time, self._estimator.rows))
