"""What needs more than one frame: whom an overlay or avatar follows, and what each face's eyes are doing."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from liveau.outputs.events import Eyes
from liveau.records import Face, Gaze

_LONGEST_ABSENCE = 60.0  # seconds for which a subject's place is kept for them
_GAZE_HOLD = 0.5  # seconds for which the last gaze stands in, which is longer than a blink


class Subject:
    """The one person whom an overlay or an avatar follows, while others come and go and numbers change.

    `track` is their number. Without one, the subject is the largest of the first faces in view.
    """

    def __init__(self, track: int | None = None) -> None:
        self.track = self._first = track
        self._last_seen = None if track is not None else -math.inf
        self._companions: set[int] = set()  # seen beside the subject, and so someone else

    def find(self, faces: Sequence[Face], time: float, taken: Collection[int | None] = ()) -> Face | None:
        """The subject's face in the next frame, if it is there.

        Once the subject has left for long, a newcomer who is not `taken` succeeds them, until they are back.
        """
        by_track = {face.landmarks.track: face for face in faces}
        if self._first in by_track:
            self.track = self._first
        elif self.track not in by_track and self._has_left(time):
            successor = _largest([face for face in self._newcomers(faces) if face.landmarks.track not in taken])
            if successor:
                self.track, self._companions = successor.landmarks.track, set()
        if self.track is None or self.track not in by_track:
            return None
        self._first, self._last_seen = self.track if self._first is None else self._first, time
        self._companions.update(by_track)
        return by_track[self.track]

    def find_or_stand_in(self, faces: Sequence[Face], time: float) -> Face | None:
        """The subject, or else a newcomer, who may be the subject unrecognised.

        A companion stands in only once the subject has left for long.
        """
        return self.find(faces, time) or _largest(faces if self._has_left(time) else self._newcomers(faces))

    def _has_left(self, time: float) -> bool:
        return self._last_seen is not None and time - self._last_seen > _LONGEST_ABSENCE

    def _newcomers(self, faces: Sequence[Face]) -> list[Face]:
        return [face for face in faces if face.landmarks.track not in self._companions]


def _largest(faces: Sequence[Face]) -> Face | None:
    """The first face of about the greatest size, so that between equals the lowest number wins."""
    greatest = max((face.landmarks.box.height for face in faces), default=0.0)
    return next((face for face in faces if face.landmarks.box.height >= 0.8 * greatest), None)


@dataclass
class EyeState:
    """One face's eyes in the newest frame."""

    detector: Eyes
    event: str | None = None  # "blink", "wink_left" or "wink_right"
    gaze: Gaze = field(default_factory=Gaze)  # held through a blink
    gaze_time: float = -math.inf


class EyeStates(dict[int, EyeState]):
    """The eyes of the faces in view, by track."""

    def follow(self, faces: Sequence[Face], time: float) -> None:
        """Call once for each frame."""
        for track in self.keys() - {face.landmarks.track for face in faces}:
            del self[track]
        for face in faces:
            track, gaze = face.landmarks.track, face.landmarks.gaze
            state = self[track] = self.get(track) or EyeState(Eyes(face.units))
            state.event = state.detector.update(face.values, time)
            if math.isfinite(gaze.yaw):
                state.gaze, state.gaze_time = gaze, time
            elif time - state.gaze_time > _GAZE_HOLD:
                state.gaze = gaze
