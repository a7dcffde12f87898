"""The node's loop, the same in ROS 1 and ROS 2."""

from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from threading import Lock
from time import monotonic, sleep
from typing import Any

from sensor_msgs.msg import CompressedImage, Image

from liveau import Analyzer, InputError
from liveau_ros.client import Client
from liveau_ros.clock import ImageClock
from liveau_ros.images import read_compressed, read_raw
from liveau_ros.parameters import Parameters
from liveau_ros.ros4hri import slot_of
from liveau_ros.topics import FaceTopics

_POLL = 0.1  # seconds
_DISCOVERY = 5.0  # seconds in which the first image is due
_FAREWELL = 0.2  # seconds for the last message to get out


class FaceNode:
    """Raises ValueError for a wrong parameter, and LiveauError for a file that cannot be used."""

    def __init__(self, ros: Client) -> None:
        self._ros = ros
        given = {p.name: ros.parameter(p.name, p.default, p.metadata["description"]) for p in fields(Parameters)}
        self._parameters = parameters = Parameters(**given)
        self._analyzer = Analyzer(
            model=_file(parameters.model),
            method=given["method"],
            neutral=_file(parameters.neutral),
            max_faces=parameters.max_faces,
        )
        self._analyzer.warm_up()
        if unplaced := [unit for unit in self._analyzer.units if slot_of(unit) is None]:
            ros.warning(f"FacialActionUnits has no place for the model's {', '.join(unplaced)}")

        self._topics, self._clock = FaceTopics(ros, parameters), ImageClock()
        self._lock = Lock()  # of the analyzer
        self._stopping = self._seeing = False
        self._warn_once = lru_cache(maxsize=64)(ros.warning)
        self._topic = ros.resolve("image")
        compressed = parameters.compressed or self._topic.endswith("/compressed")
        self._kind, self._read = (CompressedImage, read_compressed) if compressed else (Image, read_raw)
        ros.subscribe(self._topic, self._kind, parameters.best_effort)
        ros.serve("set_neutral", self._set_neutral)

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
        self._topics.publish(result, picture, image.header)
        return True

    def _forget_faces(self) -> None:
        """Or a robot would go on addressing someone whom a dead camera saw last."""
        self._seeing = False
        self._topics.clear()

    def _set_neutral(self) -> tuple[bool, str]:
        with self._lock:
            tracks = self._analyzer.set_neutral() if self._seeing else []
        ids = ", ".join(map(self._topics.id_of, tracks))
        news = f"Neutral set for {ids}" if tracks else "Neutral not set: no face was in clear view"
        self._ros.info(news)
        return bool(tracks), news


def _file(parameter: str) -> Path | None:
    return Path(parameter).expanduser() if parameter else None
