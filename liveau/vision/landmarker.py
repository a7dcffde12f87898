"""Google's current Face Landmarker, as a second opinion on where a followed face's points are."""

import weakref
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from liveau.errors import ModelError
from liveau.pictures import Picture
from liveau.records import Floats32
from liveau.vision.window import Window

TASK_URL = (
    "https://storage.googleapis.com/mediapipe-models/face_landmarker/face_landmarker/float16/1/face_landmarker.task"
)
TASK_SHA256 = "64184e229b263107bc2b804c6625db1341ff2bb731874b0bcc2fe6544e0bc9ff"
_CROP_SIZE, _MARGIN = 320, 1.25  # its own crop, of 256 pixels, then lies inside ours at about the same scale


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
    """Sees one crop at a time, so that no smoothing of its own delays a blink or crosses a cut."""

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
        window.cut(picture, self._crop, cv2.BORDER_REPLICATE)
        found = self._task.detect(mediapipe.Image(mediapipe.ImageFormat.SRGB, self._crop[..., ::-1].copy()))
        if not found.face_landmarks:
            return None
        shares, matrix = np.array([(p.x, p.y, p.z) for p in found.face_landmarks[0]]), window.to_picture(1)[:2]
        return np.column_stack([shares[:, :2] @ matrix[:, :2].T + matrix[:, 2], shares[:, 2] * window.side]).astype("f")
