"""The node's loop, the same in ROS 1 and ROS 2."""

from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from threading import Lock
from time import monotonic, sleep
from typing import Any

from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from liveau import Analyzer, InputError
from liveau.units import Unit
from liveau_ros.client import Client
from liveau_ros.images import ImageClock, read_compressed, read_lens, read_raw
from liveau_ros.parameters import Parameters
from liveau_ros.ros4hri import UNIT_SLOTS
from liveau_ros.topics import FaceTopics

_POLL = 0.1  # seconds
_DISCOVERY = 5.0  # seconds in which the first image is due
_FAREWELL = 0.2  # seconds for the last message to get out


class FaceNode:
    """Measures a topic's newest image and publishes its faces.

    Raises ValueError for a wrong parameter, and LiveauError for a file that cannot be used.
    """

    def __init__(self, ros: Client) -> None:
        self._ros = ros
        given = {p.name: ros.parameter(p.name, p.default, p.metadata["description"]) for p in fields(Parameters)}
        self._parameters = parameters = Parameters(**given)
        self._analyzer = Analyzer(
            model=_file(parameters.model),
            method=given["method"],
            neutral=_file(parameters.neutral),
            max_faces=parameters.max_faces,
            mirrored=parameters.mirrored,
        )
        self._analyzer.warm_up()
        if unplaced := [unit for unit in self._analyzer.units if Unit.parse(unit).number >= UNIT_SLOTS]:
            ros.warning(f"FacialActionUnits has no place for the model's {', '.join(unplaced)}")

        self._topics, self._clock = FaceTopics(ros, parameters), ImageClock()
        self._lock = Lock()  # of the analyzer
        self._stopping = self._seeing = False
        self._warn_once = lru_cache(maxsize=64)(ros.warning)
        self._topic = ros.resolve("image")
        compressed = parameters.compressed or self._topic.endswith("/compressed")
        self._kind, self._read = (CompressedImage, read_compressed) if compressed else (Image, read_raw)
        ros.subscribe(self._topic, self._kind, parameters.best_effort)
        folder, _, name = self._topic.removesuffix("/compressed").rpartition("/")
        self._is_rectified = "rect" in name.split("_")  # as in image_proc's image_rect_color
        self._camera_info: Any = None
        ros.listen(parameters.camera_info or f"{folder}/camera_info", CameraInfo, self._keep_camera_info)
        ros.serve("set_neutral", self._set_neutral)
        ros.serve("clear_neutral", self._clear_neutral)

    def stop(self) -> None:
        """End `run`. Safe in a signal handler."""
        self._stopping = True

    def run(self) -> None:
        self._ros.info(f"Measuring faces in {self._topic} ({self._kind.__name__})")
        due: float | None = monotonic() + max(_DISCOVERY, self._parameters.image_timeout)
        while self._ros.is_running() and not self._stopping:
            image = self._ros.newest_image(_POLL)
            if image is not None and self._measure(image):
                due = monotonic() + self._parameters.image_timeout
            elif due is not None and monotonic() > due:
                due = None
                self._ros.warning(f"No usable {self._kind.__name__} is arriving on {self._topic}")
                self._forget_faces()
        if self._ros.is_running():
            self._forget_faces()
            sleep(_FAREWELL)

    def _measure(self, image: Any) -> bool:
        try:
            picture = self._read(image)
        except InputError as error:
            self._warn_once(f"Skipping images on {self._topic}: {error}")
            return False
        time = self._clock.advance(self._ros.nanoseconds(image.header.stamp), monotonic())
        with self._lock:
            result = self._analyzer.process(picture, time)
        self._seeing = True
        if not image.header.frame_id:
            self._warn_once(f"The images on {self._topic} name no frame, so their faces get no TF frames")
        lens = read_lens(self._camera_info, picture.shape[1], picture.shape[0], rectified=self._is_rectified)
        self._topics.publish(result, picture, image.header, lens)
        return True

    def _keep_camera_info(self, info: Any) -> None:
        self._camera_info = info

    def _forget_faces(self) -> None:
        """Drop every face, so that a robot does not go on addressing the last person whom a dead camera saw."""
        self._seeing = False
        self._topics.clear()

    def _set_neutral(self) -> tuple[bool, str]:
        with self._lock:
            tracks = self._analyzer.set_neutral() if self._seeing else []
        ids = ", ".join(map(self._topics.id_of, tracks))
        news = f"Neutral set for {ids}" if tracks else "Neutral not set: no face was in clear view"
        self._ros.info(news)
        return bool(tracks), news

    def _clear_neutral(self) -> tuple[bool, str]:
        with self._lock:
            self._analyzer.clear_neutral()
        self._ros.info(news := "Neutral cleared")
        return True, news


def _file(parameter: str) -> Path | None:
    return Path(parameter).expanduser() if parameter else None
