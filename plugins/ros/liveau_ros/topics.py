"""The topics under /humans/faces and the frames on /tf, which come and go with the faces.

ROS 1 and 2 name their messages alike.
"""

import random
import string
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from geometry_msgs.msg import TransformStamped
from hri_msgs.msg import (
    FacialActionUnits,
    FacialLandmarks,
    IdsList,
    NormalizedPointOfInterest2D,
    NormalizedRegionOfInterest2D,
)
from sensor_msgs.msg import Image
from tf2_msgs.msg import TFMessage

from liveau import Face, Result
from liveau.live.following import EyeStates
from liveau_ros import ros4hri
from liveau_ros.client import Client, Outlet
from liveau_ros.images import Lens, Picture
from liveau_ros.parameters import Parameters

_ROOT = "/humans/faces"


@dataclass
class _Tracked:
    outlets: dict[str, Outlet]
    last_seen: float = 0.0


class FaceTopics:
    """Publishes each result's faces.

    A face is in `tracked` for exactly as long as it has topics. Subscribers take a while to connect, so a face that is
    missed for a moment keeps both.
    """

    def __init__(self, ros: Client, parameters: Parameters) -> None:
        self._ros, self._parameters = ros, parameters
        # Random, so that ids differ between cameras and between runs.
        self._prefix = parameters.id_prefix or "".join(random.choices(string.ascii_lowercase, k=4))
        self._list = ros.advertise(f"{_ROOT}/tracked", IdsList)
        self._tf, self._eyes = ros.advertise("/tf", TFMessage), EyeStates()
        self._faces: dict[int, _Tracked] = {}
        self._header: Any = None
        self._subtopics: dict[str, tuple[type, Callable[[Face, Picture], dict[str, Any]]]] = {
            "roi": (NormalizedRegionOfInterest2D, self._roi),
            "facs": (FacialActionUnits, self._facs),
            "landmarks": (FacialLandmarks, self._landmarks),
            "cropped": (Image, partial(self._image, ros4hri.cropped)),
            "aligned": (Image, partial(self._image, ros4hri.aligned)),
        }

    def id_of(self, track: int) -> str:
        return f"{self._prefix}{track}"

    def publish(self, result: Result, picture: Picture, header: Any, lens: Lens) -> None:
        self._header = header
        self._eyes.follow(result.faces, result.time)
        if result.faces and header.frame_id and self._tf.count_subscribers():
            frames = [frame for face in result.faces for frame in self._frames(face, picture, lens)]
            self._tf.publish(TFMessage(transforms=frames))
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

    def _frames(self, face: Face, picture: Picture, lens: Lens) -> list[Any]:
        track, mirror_width = face.landmarks.track, picture.shape[1] if self._parameters.mirrored else None
        head, gaze = ros4hri.frames(face, self._eyes[track].gaze, lens, mirror_width=mirror_width)
        face_frame, gaze_frame = (f"{kind}_{self.id_of(track)}" for kind in ("face", "gaze"))
        return [self._stamped(self._header.frame_id, face_frame, head), self._stamped(face_frame, gaze_frame, gaze)]

    def _stamped(self, parent: str, child: str, transform: ros4hri.Transform) -> Any:
        message = TransformStamped(child_frame_id=child)
        message.header.stamp, message.header.frame_id = self._header.stamp, parent
        place, turn = message.transform.translation, message.transform.rotation
        place.x, place.y, place.z = transform.translation
        turn.x, turn.y, turn.z, turn.w = transform.rotation
        return message

    def _roi(self, face: Face, picture: Picture) -> dict[str, Any]:
        left, top, right, bottom = ros4hri.region(face, picture.shape[1], picture.shape[0])
        return {"xmin": left, "ymin": top, "xmax": right, "ymax": bottom, "c": float(face.landmarks.confidence)}

    def _facs(self, face: Face, picture: Picture) -> dict[str, Any]:
        intensities, confidences = ros4hri.action_units(face, self._eyes[face.landmarks.track].event)
        return {"intensity": intensities, "confidence": confidences}

    def _landmarks(self, face: Face, picture: Picture) -> dict[str, Any]:
        height, width = picture.shape[:2]
        points = [NormalizedPointOfInterest2D(x=x, y=y, c=c) for x, y, c in ros4hri.landmarks(face, width, height)]
        return {"landmarks": points, "height": height, "width": width}

    def _image(self, cut: Callable[[Face, Picture, int, int], Picture], face: Face, picture: Picture) -> dict[str, Any]:
        width, height = self._parameters.crop_width, self._parameters.crop_height
        pixels = cut(face, picture, width, height).tobytes()
        return {"height": height, "width": width, "encoding": "bgr8", "step": 3 * width, "data": pixels}
