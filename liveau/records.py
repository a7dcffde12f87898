"""What the stages pass to each other: Frame -> Landmarks -> Estimate, gathered in a Result."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
Floats = NDArray[np.float64]
Floats32 = NDArray[np.float32]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

POINT_COUNT = 478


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


@dataclass(slots=True)
class Observation:
    """One face in one frame, as the vision stage found it."""

    track: int
    confidence: float
    box: Box
    pose: Pose
    points: Floats32  # (478, 3) pixels: x to the right, y down, z away from the camera
    visible: Flags  # (478,)
    continuous: bool  # followed here from the previous frame, with no cut or gap between
    texture: NDArray[np.uint8] | None = None  # LBP histograms, only for a model that reads them


@dataclass(slots=True)
class Estimate:
    """The engine's answer for one face."""

    units: tuple[str, ...]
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

    def _named(self, row: int) -> dict[str, float]:
        return dict(zip(self.units, self.values[row].tolist(), strict=True))


@dataclass(slots=True)
class Face(Estimate):
    """One face's estimate, with the landmarks that it came from."""

    landmarks: Observation


@dataclass(slots=True)
class Result:
    """Everything measured in one frame. A frame without a face has no `faces`."""

    frame: int
    time: float
    faces: list[Face]
