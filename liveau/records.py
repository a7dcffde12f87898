"""What the stages pass to each other: Frame -> Observation -> Estimate, gathered in a Result.

Many observations together are a Track: a structured array with a row for each face in each frame.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from liveau.units import SEEN_THRESHOLD, Unit

Image = NDArray[np.uint8]
Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Textures = NDArray[np.uint8]  # (..., patches, bins): histograms of local binary patterns
Track = NDArray[np.void]  # its columns are those of `track_dtype`

POINT_COUNT = 478
APPEARANCE_SIZE = 960
DESCRIPTOR_SIZE = 64
TEXTURE_SHAPE = 36, 59
NO_FACE = -1  # the `track` of the one row that stands for a frame without a face
_MOST_IN_REPR = 4


class Frame(NamedTuple):
    """One upright BGR picture with square pixels, and its place in its source."""

    image: Image
    number: int
    time: float


class Box(NamedTuple):
    """A rectangle in pixels, from its top left corner."""

    x: float
    y: float
    width: float
    height: float


class Pose(NamedTuple):
    """Degrees. Positive pitch looks up, positive yaw turns to the picture's right, positive roll tilts clockwise."""

    pitch: float
    yaw: float
    roll: float

    def rotation(self) -> Floats:
        """The 3 x 3 matrix that turns a frontal head into this one, with x to the right, y down and z away."""
        angles = np.radians([-self.pitch, -self.yaw, self.roll])
        (cx, cy, cz), (sx, sy, sz) = np.cos(angles), np.sin(angles)
        nod, turn = np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]]), np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
        return np.asarray(np.array([[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]]) @ turn @ nod)


class Gaze(NamedTuple):
    """Degrees, with the signs of Pose. Zero looks at the camera. NaN while the eyes are shut or hidden."""

    pitch: float = math.nan
    yaw: float = math.nan

    def direction(self) -> Floats:
        """The unit vector along which the eyes look, in the axes of `points`."""
        pitch, yaw = math.radians(self.pitch), math.radians(self.yaw)
        return np.array([math.sin(yaw) * math.cos(pitch), -math.sin(pitch), -math.cos(yaw) * math.cos(pitch)])


def quaternion_of(rotation: Floats) -> list[float]:
    """The x, y, z and w of a rotation matrix, with w at or above 0."""
    trace, axis = np.trace(rotation), (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]]
    # This is 4 q q', of which the longest row is the best conditioned.
    products = np.block([[rotation + rotation.T + (1 - trace) * np.eye(3), axis[:, None]], [axis, 1 + trace]])
    row = products[products.diagonal().argmax()]
    return [float(part) for part in row / math.copysign(float(np.linalg.norm(row)), row[3])]


@dataclass(slots=True, repr=False)
class Observation:
    """Where one face is in one frame, how it is turned, and what can be seen of it."""

    track: int  # the number that the person keeps from frame to frame
    confidence: float  # 0 to 1, that this is a face
    box: Box
    pose: Pose
    points: Floats32  # (478, 3) pixels: x to the right, y down, z away from the camera
    visible: Flags  # (478,) False where a point is covered, turned away or outside the picture
    continuous: bool  # followed here from the previous frame, with no cut or gap between
    gaze: Gaze = field(default_factory=Gaze)
    appearance: Floats32 | None = None  # (APPEARANCE_SIZE,) what the skin shows and the points do not
    descriptor: Floats32 | None = None  # (DESCRIPTOR_SIZE,) of unit length: tells people apart, and is in no output
    texture: Textures | None = None  # only for a model that reads it
    covered: Floats32 | None = None  # (478,) the chance that something covers each point; a track does not keep it

    def __repr__(self) -> str:
        box, pose = (" ".join(f"{value:.0f}" for value in values) for values in (self.box, self.pose))
        return f"<Observation of face {self.track}: box {box}, pose {pose}, {self.visible.mean():.0%} visible>"


@dataclass(slots=True, repr=False)
class Estimate:
    """One face's Action Units. Each property is a dictionary by unit."""

    units: tuple[str, ...]  # the model's, such as "AU12" and "AU12_left"
    values: Floats  # (4, units): intensity, level, standard deviation, seen

    @property
    def intensities(self) -> dict[str, float]:
        """Continuous intensity, 0 to 5."""
        return self._named(0)

    @property
    def levels(self) -> dict[str, int]:
        """FACS level, 0 to 5 (A to E)."""
        return {unit: int(level) for unit, level in self._named(1).items()}

    @property
    def sd(self) -> dict[str, float]:
        """Standard deviation of the intensity."""
        return self._named(2)

    @property
    def seen(self) -> dict[str, float]:
        """How much of each unit's evidence is visible, 0 to 1."""
        return self._named(3)

    def to_dict(self) -> dict[str, Any]:
        """Plain Python values, under the names of the properties."""
        return {"intensities": self.intensities, "levels": self.levels, "sd": self.sd, "seen": self.seen}

    def __repr__(self) -> str:
        return f"<Estimate: {self._strongest()}>"

    def _strongest(self) -> str:
        """The few strongest units that are active and seen, in words."""
        intensities, _, _, seen = self.values
        shown = [at for at in np.argsort(-intensities) if intensities[at] >= 1 and seen[at] >= SEEN_THRESHOLD]
        words = [f"{self.units[at]} {intensities[at]:.1f}" for at in shown if not Unit.parse(self.units[at]).side]
        return ", ".join(words[:_MOST_IN_REPR] + ["..."] * (len(words) > _MOST_IN_REPR)) or "no unit active"

    def _named(self, row: int) -> dict[str, float]:
        return dict(zip(self.units, self.values[row].tolist(), strict=True))


@dataclass(slots=True, repr=False)
class Face(Estimate):
    """One face's Action Units, as dictionaries by unit, with the landmarks that they came from."""

    landmarks: Observation  # the face's number, box, pose, gaze and points

    def to_dict(self) -> dict[str, Any]:
        """Plain Python values that `json.dumps` takes, without the points. An unknown gaze angle is None."""
        found = self.landmarks
        parts = {"box": found.box._asdict(), "pose": found.pose._asdict(), "gaze": found.gaze._asdict()}
        plain = {
            name: {k: None if math.isnan(v) else float(v) for k, v in part.items()} for name, part in parts.items()
        }
        return {"face": found.track, "confidence": float(found.confidence), **plain, **Estimate.to_dict(self)}

    def __repr__(self) -> str:
        return f"<Face {self.landmarks.track}: {self._strongest()}>"


@dataclass(slots=True)
class Result:
    """Everything measured in one frame. A frame without a face has no `faces`."""

    frame: int  # its number, from 0
    time: float  # seconds
    faces: list[Face]  # in order of their numbers

    def to_dict(self) -> dict[str, Any]:
        """Plain Python values that `json.dumps` takes."""
        return {"frame": self.frame, "time": self.time, "faces": [face.to_dict() for face in self.faces]}


@cache
def track_dtype(point_shape: tuple[int, ...] = (POINT_COUNT, 3), *, textured: bool = False) -> np.dtype[np.void]:
    """A track's columns: `frame`, `time`, and then fields of Observation under their own names."""
    columns = [
        ("frame", "<i8"),
        ("time", "<f8"),
        ("track", "<i8"),
        ("confidence", "<f8"),
        ("box", "<f8", 4),
        ("pose", "<f8", 3),
        ("gaze", "<f8", 2),
        ("points", "<f4", point_shape),
        ("appearance", "<f2", APPEARANCE_SIZE),
        ("descriptor", "<f2", DESCRIPTOR_SIZE),
        ("visible", "?", point_shape[0]),
        ("continuous", "?"),
        ("texture", "u1", TEXTURE_SHAPE if textured else (0, 0)),
    ]
    return np.dtype(columns)


# The columns between `time` and `texture`. What is absent is NaN or False, and NumPy stores None as NaN.
_OBSERVED = (track_dtype().names or ())[2:-1]
_observed = attrgetter(*_OBSERVED)
_NOBODY = tuple({"track": NO_FACE, "visible": False, "continuous": False}.get(name) for name in _OBSERVED)


def track_of_frame(frame: int, time: float, faces: Sequence[Observation], *, textured: bool = False) -> Track:
    """The rows of one frame."""
    return track_of_frames([(frame, time, faces)], textured=textured)


def track_of_frames(frames: Sequence[tuple[int, float, Sequence[Observation]]], *, textured: bool = False) -> Track:
    """The rows of some frames, each given as its number, its time and its faces."""
    rows: list[tuple[object, ...]] = []
    for number, time, faces in frames:
        rows += [
            (number, time, *_observed(face), face.texture if textured and face.texture is not None else 0)
            for face in faces
        ] or [(number, time, *_NOBODY, 0)]
    return np.array(rows, track_dtype(textured=textured))


def track_of_points(points: Floats32, visible: Flags, textures: Textures | None = None) -> Track:
    """The rows of one person of whom only (N, P, 2 or 3) points are known, as frames 0 to N - 1."""
    textured = textures is not None and textures.size > 0
    rows = np.array([(0, 0.0, *_NOBODY, 0)], track_dtype(points.shape[1:], textured=textured)).repeat(len(points))
    rows["frame"], rows["track"] = np.arange(len(rows)), 0
    rows["points"], rows["visible"] = points, visible
    if textured:
        rows["texture"] = textures
    return rows


def join_tracks(parts: Sequence[Track]) -> Track:
    """Tracks of one dtype, one after another. Joined as bytes, which is several times quicker than by column."""
    if not parts:
        return np.empty(0, track_dtype())
    return np.concatenate([np.ascontiguousarray(part).view(np.uint8) for part in parts]).view(parts[0].dtype)


def copy_column(track: Track, name: str) -> NDArray[Any]:
    """A copy of one column, laid out as a kernel needs it. Half-precision columns come as float32."""
    values = track[name]
    return np.array(values, np.float32 if values.dtype == np.float16 else None, order="C")


def rows_by_face(track: Track) -> dict[int, Integers]:
    """The places of each person's rows, by their number."""
    numbers = track["track"]
    return {number: (numbers == number).nonzero()[0] for number in sorted(set(numbers.tolist()) - {NO_FACE})}


def frame_starts(track: Track) -> Integers:
    """The place of each frame's first row."""
    frames = track["frame"]
    return np.flatnonzero(np.diff(frames, prepend=frames[:1] - 1))


def summed_descriptors(rows: Track) -> Floats32:
    """The sum of one person's descriptors, in which clear views count the most. It is zero if they have none."""
    weights = rows["visible"].mean(1, dtype=np.float32) ** 4 + np.float32(1e-3)
    return np.asarray(weights @ np.nan_to_num(copy_column(rows, "descriptor")))


def likeness(first: Floats32, second: Floats32) -> float:
    """The cosine between two descriptors, or sums of them. NaN if either is zero."""
    return float(first @ second) / (math.sqrt(float(first @ first) * float(second @ second)) or math.nan)
