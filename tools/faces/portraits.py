"""The real portraits, with the landmarks that liveau finds in them."""

import csv
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from liveau.records import Box, Floats32, Image
from liveau.vision.detector import Detector
from liveau.vision.mesh import WINDOW_MARGIN, Mesh
from liveau.vision.window import Window


class Person(NamedTuple):
    name: str
    gender: str
    ethnic_group: str
    neutral: Path
    smiling: Path | None


class Portrait(NamedTuple):
    photo: Image
    points: Floats32


def list_people(data: Path) -> list[Person]:
    folder = data / "portraits"
    with (folder / "people.csv").open(encoding="utf-8", newline="") as table:
        rows = list(csv.DictReader(table))
    people = []
    for row in rows:
        neutral, smiling = (folder / kind / f"{row['person']}.jpg" for kind in ("neutral", "smiling"))
        group = row["ethnic_group"]
        people.append(Person(row["person"], row["gender"], group, neutral, smiling if smiling.exists() else None))
    return people


class PortraitReader:
    def __init__(self) -> None:
        self._mesh, self._detector = Mesh(), Detector.short_range()

    def read(self, path: Path, box: Box | None = None, *, mirrored: bool = False) -> Portrait:
        """The face in `box`, or else the one that the detector is surest of."""
        photo = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
        if mirrored:
            photo, box = cv2.flip(photo, 1), box and box._replace(x=photo.shape[1] - box.x - box.width)
        return self.measure(photo, box)

    def measure(self, photo: Image, box: Box | None = None) -> Portrait:
        height, width = photo.shape[:2]
        if box:
            window = Window(box.x + box.width / 2, box.y + box.height / 2, WINDOW_MARGIN * max(box[2:]), 0.0)
        else:
            window = self._detector.detect(photo, Window(width / 2, height / 2, max(width, height), 0.0))[0]
        for _ in range(3):
            fit = self._mesh.fit(photo, window)
            window = fit.window
        return Portrait(photo, fit.points)
