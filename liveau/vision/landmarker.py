"""Landmarkers: a picture and a window on a face give an Observation.

`MeshLandmarker` is liveau's own. `MediaPipeLandmarker` lets Google's current Face Landmarker place the points.
"""

import math
import weakref
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from liveau.alignment import align
from liveau.errors import ModelError
from liveau.files import MODELS, PRETRAINED_APPEARANCE
from liveau.pictures import Picture
from liveau.records import NO_FACE, POINT_COUNT, Floats, Floats32, Gaze, Observation, Pose
from liveau.vision.appearance import TOO_DARK, UNREADABLE_YAW, Appearance
from liveau.vision.geometry import find_pose
from liveau.vision.mesh import Mesh, MeshFit
from liveau.vision.window import Window

TASK_URL = (
    "https://storage.googleapis.com/mediapipe-models/face_landmarker/face_landmarker/float16/1/face_landmarker.task"
)
TASK_SHA256 = "64184e229b263107bc2b804c6625db1341ff2bb731874b0bcc2fe6544e0bc9ff"
_CROP_SIZE, _MARGIN = 320, 1.25  # its own crop, of 256 pixels, then lies inside ours at about the same scale
PRETRAINED_ADAPTER = MODELS / "adapter.npz"
_VIEW_WEIGHT = 3.0  # cm, so that the direction of view counts among the main modes

LEAST_CONFIDENCE = 0.5
_SMALLEST_WINDOW = 20.0  # pixels
# The mesh looks again if the face is this far from its window in place and size, or in roll (radians).
_OFF_CENTRE, _OFF_LEVEL, _MOST_REFITS = 0.1, 0.3, 2
COVERED = 0.5  # the chance from which a point is hidden
_TOWARDS_PROFILE = 40.0, 60.0  # degrees of yaw
_FIRM_FIT, _DOUBTFUL_YAW = 0.95, 55.0  # past a profile the yaw can fall again, but the mesh then doubts its fit
_UPPER_LIDS = 159, 386


class Landmarker(Protocol):
    def observe(self, picture: Picture, window: Window, *, settled: bool) -> Observation | None:
        """The face in this window, if there is one. Its `track` and `continuous` are for the tracker to fill.

        A `settled` window is the one around this face in the frame before, and no detector's rough guess.
        """


class MeshLandmarker:
    """The attention mesh places the points, and liveau's own network reads the rest from the mesh's features."""

    def __init__(self, appearance: Path = PRETRAINED_APPEARANCE) -> None:
        self._mesh, self._appearance = Mesh(), Appearance(appearance)

    def observe(self, picture: Picture, window: Window, *, settled: bool) -> Observation | None:
        fit = self._mesh.fit(picture, window)
        # The mesh is accurate only in a window that it chose itself.
        for _ in range(_MOST_REFITS):
            level = math.cos(window.angle - fit.window.angle) > math.cos(_OFF_LEVEL)
            if fit.confidence < LEAST_CONFIDENCE or (settled and level and window.offset(fit.window) <= _OFF_CENTRE):
                break
            window, settled = fit.window, True
            fit = self._mesh.fit(picture, window)
        (height, width), (x, y, side, _) = picture.shape[:2], fit.window
        if not (fit.confidence >= LEAST_CONFIDENCE and side >= _SMALLEST_WINDOW and 0 < x < width and 0 < y < height):
            return None
        appearance, covered, descriptor, gaze, coarse_yaw = self._appearance.read(self._mesh)
        points, visible = self._points(picture, fit), covered < COVERED
        pose = _beyond_landmarks(find_pose(self._appearance.mean_face, points, visible, width, height), coarse_yaw)
        in_profile = abs(pose.yaw) > (UNREADABLE_YAW if fit.confidence >= _FIRM_FIT else _DOUBTFUL_YAW)
        if in_profile or self._mesh.brightness < TOO_DARK:
            visible[:] = False
        gaze = gaze if visible[_UPPER_LIDS[0]] or visible[_UPPER_LIDS[1]] else Gaze()
        seen = fit.confidence, fit.box, pose, points, visible
        return Observation(NO_FACE, *seen, False, gaze, appearance, descriptor, covered=covered)

    def _points(self, picture: Picture, fit: MeshFit) -> Floats32:
        return fit.points


def _beyond_landmarks(pose: Pose, coarse_yaw: float) -> Pose:
    """Towards a profile the landmarks stop turning with the head, so the network's own yaw takes over."""
    start, end = _TOWARDS_PROFILE
    share = min(max((abs(coarse_yaw) - start) / (end - start), 0.0), 1.0)
    return pose._replace(yaw=pose.yaw + share * (min(max(coarse_yaw, -90.0), 90.0) - pose.yaw)) if share else pose


class MediaPipeLandmarker(MeshLandmarker):
    """Google's Face Landmarker places the points. Visibility, appearance and gaze still come from the mesh."""

    def __init__(self, task: Path, appearance: Path = PRETRAINED_APPEARANCE) -> None:
        super().__init__(appearance)
        self._theirs, self._adapter = FaceLandmarker(task), Adapter.load()

    def _points(self, picture: Picture, fit: MeshFit) -> Floats32:
        theirs = self._theirs.locate(picture, fit.window)
        return fit.points if theirs is None else self._adapter.adapt(theirs)


def find_task(choice: str | PathLike[str]) -> Path | None:
    """The .task file that a choice of landmarker means, if any. Google's is fetched once."""
    landmarker = str(choice)
    if landmarker.lower() == "onnx":
        return None
    named = landmarker.lower() != "mediapipe"
    if named and not Path(landmarker).is_file():
        raise ModelError(f"the landmarker must be onnx, mediapipe or a .task file, and there is no file {landmarker}")
    if not (find_spec("mediapipe") and find_spec("pooch")):
        raise ModelError("Google's Face Landmarker needs an extra: pip install 'liveau[mediapipe]'")
    if named:
        return Path(landmarker).absolute()
    import pooch

    try:
        return Path(pooch.retrieve(TASK_URL, TASK_SHA256, "face_landmarker.task", pooch.os_cache("liveau")))
    except (OSError, ValueError) as error:
        cause = "it is not the file that Google released" if type(error) is ValueError else type(error).__name__
        raise ModelError(f"cannot fetch {TASK_URL} ({cause}): get a copy, and name it as the landmarker") from error


class FaceLandmarker:
    """Google's task. It sees one crop at a time, so that no smoothing of its own delays a blink or crosses a cut."""

    def __init__(self, task: Path) -> None:
        from mediapipe.tasks.python import BaseOptions, vision

        try:
            options = vision.FaceLandmarkerOptions(BaseOptions(model_asset_buffer=task.read_bytes()))
            self._task = vision.FaceLandmarker.create_from_options(options)
        except (OSError, RuntimeError, ValueError) as error:
            raise ModelError(f"{task} is not a Face Landmarker that mediapipe can load") from error
        weakref.finalize(self, self._task.close)  # or the process cannot end
        self._crop = np.zeros((_CROP_SIZE, _CROP_SIZE, 3), np.uint8)

    def locate(self, picture: Picture, window: Window) -> Floats32 | None:
        """The 478 points of the face in this window, if it finds one."""
        import mediapipe

        window = window._replace(side=_MARGIN * window.side)
        window.cut(picture, self._crop)
        found = self._task.detect(mediapipe.Image(mediapipe.ImageFormat.SRGB, self._crop[..., ::-1].copy()))
        if not found.face_landmarks:
            return None
        shares, matrix = np.array([(p.x, p.y, p.z) for p in found.face_landmarks[0]]), window.to_picture(1)[:2]
        return np.column_stack([shares[:, :2] @ matrix[:, :2].T + matrix[:, 2], shares[:, 2] * window.side]).astype("f")


class Adapter(NamedTuple):
    """Moves the Face Landmarker's points to where the attention mesh, on which models are trained, would put them.

    It is a linear regression from the main modes of a face's shape to each point's shift, in the face's own axes.
    """

    template: Floats  # (478, 3) cm
    centre: Floats  # (inputs,)
    modes: Floats  # (inputs, M)
    shifts: Floats  # (M + 1, 478 * 3), the last row the mean

    @classmethod
    def load(cls, path: Path = PRETRAINED_ADAPTER) -> "Adapter":
        with np.load(path) as stored:
            return cls._make(stored[name].astype(float) for name in cls._fields)

    def adapt(self, points: Floats32) -> Floats32:
        inputs, to_picture = in_face_axes(points, self.template)
        shift = np.append((inputs - self.centre) @ self.modes, 1) @ self.shifts
        return np.asarray(points + shift.reshape(-1, 3) @ to_picture, np.float32)


def in_face_axes(points: Floats32, template: Floats) -> tuple[Floats, Floats]:
    """The aligned points followed by the direction of view, and the 3 x 3 map from those axes to the picture's."""
    rotation, aligned = np.empty((3, 3)), np.empty_like(template)
    align(points, np.arange(POINT_COUNT), np.ones(POINT_COUNT, bool), template, rotation, aligned)
    scale = np.linalg.norm(points - points.mean(0)) / np.linalg.norm(aligned - aligned.mean(0))
    return np.append(aligned, _VIEW_WEIGHT * rotation[:2, 2]), scale * rotation
