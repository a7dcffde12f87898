"""Render the clip of `liveau demo`: `python -m tools.demo_clip DATA`. Its face is the mean of all London portraits."""

import sys
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator

from liveau.files import DEMO_CLIP
from liveau.records import Image
from tools.faces.actor import Actor, gesture_shapes
from tools.faces.camera import Shot
from tools.faces.clip import play, swayed, write_video
from tools.faces.head import Head
from tools.faces.portraits import Portrait, PortraitReader, list_people
from tools.faces.puppet import Puppet
from tools.faces.rigs import Rigs

RATE = 30
EVENTS = [
    (0.7, 1.4, {12: 3.1, 6: 3.2, 25: 2.5}),
    (0.4, 1.3, {1: 4.0, 2: 4.2, 5: 3.8, 26: 3.0}),
    (0.4, 1.2, {4: 4.2, 7: 3.8}),
    (0.3, 0.2, {43: 5.0}),
    (0.3, 1.2, {9: 4.2}),
    (0.4, 1.3, {15: 4.2, 17: 3.8, 1: 3.0}),
    (0.4, 1.2, {20: 4.2, 25: 2.0}),
    (0.4, 0.9, {43: 5.0}),
    (0.5, 0.0, {}),
]


def averaged_face(portraits: list[Portrait]) -> Image:
    """Each portrait is bent so that its landmarks meet the mean ones, then all are averaged."""
    height, width = portraits[0].photo.shape[:2]
    marks = np.array([portrait.points[:468:3, :2] for portrait in portraits], float)
    rim = np.array(
        [(x, y) for x in (0, width / 2, width) for y in (0, height / 2, height) if (x, y) != (width / 2, height / 2)]
    )
    coarse = np.stack(np.meshgrid(np.arange(4.5, width, 10), np.arange(4.5, height, 10)), -1)
    pixels = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1)
    total = np.zeros((height, width, 3))
    for portrait, own in zip(portraits, marks, strict=True):
        bend = RBFInterpolator(np.r_[marks.mean(0), rim], np.r_[own - marks.mean(0), 0 * rim], smoothing=20)
        shifts = cv2.resize(bend(coarse.reshape(-1, 2)).reshape(coarse.shape), (width, height))
        total += cv2.remap(
            portrait.photo, (pixels + shifts).astype("f4"), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
    return (total / len(portraits)).round().astype(np.uint8)


def main(data: Path) -> None:
    reader, head = PortraitReader(), Head(data)
    portraits = [reader.read(person.neutral) for person in list_people(data) if person.name.startswith("london")]
    puppet = Puppet(head, reader.measure(averaged_face(portraits)))
    actor, shot = Actor(puppet, Rigs(head).published("ict"), gesture_shapes(head)), Shot(640, 480, 14.5, 120)
    moments = enumerate(play(EVENTS, RATE))
    images = (actor.perform(expression, swayed(shot, frame / RATE))[0].image for frame, expression in moments)
    write_video(DEMO_CLIP, images, RATE, quality=21, preset="slow")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
