"""Where a rendered head stands, how it is lit, and what a cheap camera does to the picture."""

from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from liveau.records import Floats, Floats32, Image
from tools.faces.raster import project

SensorKind = Literal["studio", "webcam", "dim", "poor"]


class Shot(NamedTuple):
    """Angles in degrees, with the signs of liveau's Pose. `side_light` is added light, along the surface normal."""

    width: int
    height: int
    zoom: float  # pixels per cm
    distance: float = 80.0  # cm
    pitch: float = 0.0
    yaw: float = 0.0
    roll: float = 0.0
    side_light: tuple[float, float] = (0.0, 0.0)
    offset: tuple[float, float] = (0.0, 0.0)  # pixels from the picture's centre

    @property
    def rotation(self) -> Floats:
        about_x, about_y, about_z = (cv2.Rodrigues(turn)[0] for turn in np.diag(np.radians(self[4:7])))
        return np.asarray(about_z @ about_y @ about_x)

    @property
    def centre(self) -> tuple[float, float]:
        return self.width / 2 + self.offset[0], self.height / 2 + self.offset[1]

    def view(self, vertices: Floats32) -> Floats32:
        return project(vertices, self.rotation, self.distance, self.zoom, *self.centre)


class Sensor:
    """One camera's colour, sharpness, noise and compression, and the light that it gets."""

    def __init__(self, random: np.random.Generator, kind: SensorKind = "webcam") -> None:
        """A "studio" camera is sharp and clean. A "poor" one shows a small, hazy face, and a "dim" one a dark one."""
        poor, studio = kind == "poor", kind == "studio"
        gains = np.exp(random.normal(*(-0.55, 0.35) if poor else (-0.08, 0.2)) + random.normal(0, 0.06, 3))
        haze = random.uniform(0, 0.35) if poor else random.uniform(0, 0.25) ** 2 * (1 if studio else 3)
        curve = (np.arange(256) / 255)[:, None] ** np.exp(random.normal(0.03, 0.22))
        light = _log_uniform(random, 0.05, 0.35) if kind == "dim" else 1.0
        self._tones = (255 * light * (haze + (1 - haze) * curve * gains)).clip(0, 255).astype(np.uint8)[None]
        self._saturation = 0.0 if random.random() < 0.05 else random.uniform(0.6, 1.2)
        # The share of the rendered resolution that survives: small, distant faces are common.
        self._detail = 1.0 if studio or random.random() < 0.45 else _log_uniform(random, 0.28, 1)
        if poor:
            self._detail = _log_uniform(random, 0.18, 0.6)
        self._sharpening = random.uniform(0, 0.9) if studio else 0.0
        self._blur = random.uniform(0, 1) ** 2
        self._noise = random.uniform(0, 1.0 if studio else 2.2) ** 2 * np.sqrt(light)
        self._quality = int(random.uniform(85 if studio or light < 1 else 35, 95))

    def record(self, image: Image, random: np.random.Generator) -> Image:
        size = image.shape[1::-1]
        image = cv2.resize(image, None, fx=self._detail, fy=self._detail, interpolation=cv2.INTER_AREA)
        grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        image = cv2.LUT(cv2.addWeighted(image, self._saturation, grey, 1 - self._saturation, 0), self._tones)
        if self._sharpening:
            image = cv2.addWeighted(image, 1 + self._sharpening, cv2.blur(image, (3, 3)), -self._sharpening, 0)
        else:
            image = cv2.GaussianBlur(image, (5, 5), 0.35 + self._blur * self._detail * random.uniform(0.5, 1.3))
        grain = np.frombuffer(random.bytes(image.size), np.uint8).reshape(image.shape)
        strength = self._noise / 74  # the standard deviation of uniform bytes
        image = cv2.addWeighted(image, 1, grain, strength, -127.5 * strength)
        image = cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, self._quality])[1], 1)
        return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def with_backdrop(image: Image, marks: NDArray[np.int32], random: np.random.Generator) -> Image:
    """The head whose landmarks are at these pixels, with some of its hair and neck, before a new wall."""
    centre, height = marks.mean(0), np.ptp(marks[:, 1])
    grown = centre + (marks - centre) * random.uniform(1.1, 1.4)
    around = np.vstack([grown, grown - (0, 0.2 * height), (marks + centre) / 2 + (0, 0.6 * height)])
    kept = np.zeros(image.shape[:2], np.float32)
    cv2.fillConvexPoly(kept, cv2.convexHull(around.astype(np.int32)), 1)
    kept, colour = cv2.blur(kept, (7, 7)), random.uniform(20, 245) * (1 - random.random() * random.random(3))
    patches = (colour + random.normal(0, 45 * random.random() ** 2, (6, 6, 1))).clip(0, 255).astype(np.uint8)
    return np.asarray(cv2.blendLinear(image, cv2.resize(patches, image.shape[1::-1]), kept, 1 - kept), np.uint8)


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))
