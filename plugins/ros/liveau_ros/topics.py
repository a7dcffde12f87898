"""The topics under /humans/faces, which come and go with the faces. ROS 1 and 2 name their messages alike."""

import random
import string
from dataclasses import dataclass
from typing import Any

from hri_msgs.msg import (
    FacialActionUnits,
    FacialLandmarks,
    IdsList,
    NormalizedPointOfInterest2D,
    NormalizedRegionOfInterest2D,
)
from sensor_msgs.msg import Image

from liveau import Face, Result
from liveau_ros import ros4hri
from liveau_ros.client import Client, Outlet
from liveau_ros.images import Picture
from liveau_ros.parameters import Parameters

_ROOT = "/humans/faces"


@dataclass
class _Tracked:
    outlets: dict[str, Outlet]
    last_seen: float = 0.0


class FaceTopics:
    """A face is in `tracked` for exactly as long as it has topics. Subscribers take a while to connect, so a face
    that is missed for a moment keeps both.
    """

    def __init__(self, ros: Client, parameters: Parameters) -> None:
        self._ros, self._parameters = ros, parameters
        # Random, so that ids differ between cameras and between runs.
        self._prefix = parameters.id_prefix or "".join(random.choices(string.ascii_lowercase, k=4))
        self._list = ros.advertise(f"{_ROOT}/tracked", IdsList)
        self._faces: dict[int, _Tracked] = {}
        self._header: Any = None
        self._subtopics = {
            "roi": (NormalizedRegionOfInterest2D, self._roi),
            "facs": (FacialActionUnits, self._facs),
            "landmarks": (FacialLandmarks, self._landmarks),
            "cropped": (Image, self._cropped),
        }

    def id_of(self, track: int) -> str:
        return f"{self._prefix}{track}"

    def publish(self, result: Result, picture: Picture, header: Any) -> None:
        self._header = header
        for face in result.faces:
            track = face.landmarks.track
            tracked = self._faces.get(track) or self._add(track)
            tracked.last_seen = result.time
            for name, (kind, make_fields) in self._subtopics.items():
                if tracked.outlets[name].count_subscribers():
                    tracked.outlets[name].publish(kind(header=header, **make_fields(face, picture)))
        oldest = result.time - self._parameters.face_timeout
        self._publish_list(lost=[track for track, tracked in self._faces.items() if tracked.last_seen < oldest])

    def clear(self) -> None:
        """Drop every face, under the last image's header."""
        if self._faces:
            self._publish_list(lost=list(self._faces))

    def _add(self, track: int) -> _Tracked:
        namespace = f"{_ROOT}/{self.id_of(track)}"
        outlets = {
            name: self._ros.advertise(f"{namespace}/{name}", kind) for name, (kind, _) in self._subtopics.items()
        }
        self._faces[track] = _Tracked(outlets)
        self._ros.info(f"Face {self.id_of(track)} is tracked")
        return self._faces[track]

    def _publish_list(self, lost: list[int]) -> None:
        """The lost faces leave the list before their topics go."""
        gone = {track: self._faces.pop(track) for track in lost}
        self._list.publish(IdsList(header=self._header, ids=[self.id_of(track) for track in sorted(self._faces)]))
        for track, tracked in gone.items():
            for outlet in tracked.outlets.values():
                outlet.close()
            self._ros.info(f"Face {self.id_of(track)} is gone")

    def _roi(self, face: Face, picture: Picture) -> dict[str, Any]:
        left, top, right, bottom = ros4hri.region(face, picture.shape[1], picture.shape[0])
        return {"xmin": left, "ymin": top, "xmax": right, "ymax": bottom, "c": float(face.landmarks.confidence)}

    def _facs(self, face: Face, picture: Picture) -> dict[str, Any]:
        intensities, confidences = ros4hri.action_units(face)
        return {"intensity": intensities, "confidence": confidences}

    def _landmarks(self, face: Face, picture: Picture) -> dict[str, Any]:
        height, width = picture.shape[:2]
        points = [NormalizedPointOfInterest2D(x=x, y=y, c=c) for x, y, c in ros4hri.landmarks(face, width, height)]
        return {"landmarks": points, "height": height, "width": width}

    def _cropped(self, face: Face, picture: Picture) -> dict[str, Any]:
        width, height = self._parameters.crop_width, self._parameters.crop_height
        pixels = ros4hri.cropped(face, picture, width, height).tobytes()
        return {"height": height, "width": width, "encoding": "bgr8", "step": 3 * width, "data": pixels}
