"""Where a rendered head stands, how it is lit, and what a cheap camera does to the picture."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from liveau.records import Floats, Floats32, Image
from tools.faces.raster import project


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
        return np.asarray(Rotation.from_euler("xyz", [self.pitch, self.yaw, self.roll], degrees=True).as_matrix())

    @property
    def centre(self) -> tuple[float, float]:
        return self.width / 2 + self.offset[0], self.height / 2 + self.offset[1]

    def view(self, vertices: Floats32) -> Floats32:
        return project(vertices, self.rotation, self.distance, self.zoom, *self.centre)


class Sensor:
    """One camera's colour, sharpness, noise and compression. A `poor` one shows a small, dim and hazy face."""

    def __init__(self, random: np.random.Generator, *, poor: bool = False) -> None:
        gains = np.exp(random.normal(*(-0.55, 0.35) if poor else (-0.08, 0.2)) + random.normal(0, 0.06, 3))
        haze = random.uniform(0, 0.35) if poor else random.uniform(0, 0.25) ** 2 * 3
        curve = (np.arange(256) / 255)[:, None] ** np.exp(random.normal(0.03, 0.22))
        self._tones = (255 * (haze + (1 - haze) * curve * gains)).clip(0, 255).astype(np.uint8)[None]
        self._saturation = 0.0 if random.random() < 0.04 else random.uniform(0.6, 1.2)
        # The share of the rendered resolution that survives: small, distant faces are common.
        self._detail = 1.0 if random.random() < 0.45 else float(np.exp(random.uniform(np.log(0.28), 0)))
        if poor:
            self._detail = float(np.exp(random.uniform(np.log(0.18), np.log(0.6))))
        self._blur = random.uniform(0, 1) ** 2
        self._noise = random.uniform(0, 2.2) ** 2
        self._quality = int(random.uniform(35, 95))

    def record(self, image: Image, random: np.random.Generator) -> Image:
        size = image.shape[1::-1]
        image = cv2.resize(image, None, fx=self._detail, fy=self._detail, interpolation=cv2.INTER_AREA)
        grey = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        image = cv2.LUT(cv2.addWeighted(image, self._saturation, grey, 1 - self._saturation, 0), self._tones)
        image = cv2.GaussianBlur(image, (5, 5), 0.35 + self._blur * self._detail * random.uniform(0.5, 1.3))
        grain = random.integers(0, 256, image.shape, np.uint8)
        strength = self._noise / 74  # the standard deviation of uniform bytes
        image = cv2.addWeighted(image, 1, grain, strength, -127.5 * strength)
        image = cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, self._quality])[1], 1)
        return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
