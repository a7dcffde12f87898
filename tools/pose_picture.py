"""Draw the picture of pose signs in docs/outputs.md, from the synthetic demo clip: `python -m tools.pose_picture`."""

from pathlib import Path

import cv2
import numpy as np

from liveau.files import DEMO_CLIP
from liveau.records import Image, Observation
from liveau.sources.files import read_frames
from liveau.vision.tracker import Tracker

TARGET = Path(__file__).parents[1] / "docs" / "images" / "pose.jpg"
NOSE_TIP, ARROW, COLOUR = 4, 90, (40, 60, 230)
# The arrow's way from the nose, or from the brow for roll, when the angle is positive.
WAYS = {"pitch": (0, -1), "yaw": (1, 0), "roll": (1, 0)}


def tile(image: Image, face: Observation, angle: str) -> Image:
    degrees, image = getattr(face.pose, angle), image.copy()
    start = face.points[10 if angle == "roll" else NOSE_TIP, :2]
    end = start + ARROW * np.sign(degrees) * np.array(WAYS[angle])
    cv2.arrowedLine(image, start.astype(int).tolist(), end.astype(int).tolist(), COLOUR, 6, cv2.LINE_AA, tipLength=0.3)
    small = cv2.resize(image[60:420, 170:470], (150, 180), interpolation=cv2.INTER_AREA)
    small = cv2.copyMakeBorder(small, 0, 28, 2, 2, cv2.BORDER_CONSTANT, value=(255, 255, 255))
    cv2.putText(small, f"{angle} {degrees:+.0f}", (32, 200), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0), 1, cv2.LINE_AA)
    return small


def main() -> None:
    images, tracker = [frame.image for frame in read_frames(DEMO_CLIP)][::3], Tracker(1)
    for degrees in -20, 20:  # the clip itself has no roll
        turn = cv2.getRotationMatrix2D((320, 240), degrees, 1)
        images.append(cv2.warpAffine(images[0], turn, (640, 480), borderMode=cv2.BORDER_REPLICATE))
    shots = [(image, tracker.update(image, time)[0]) for time, image in enumerate(images)]
    tiles = [
        tile(*extreme(shots, key=lambda shot, angle=angle: getattr(shot[1].pose, angle)), angle)
        for angle in WAYS
        for extreme in (min, max)
    ]
    TARGET.parent.mkdir(exist_ok=True)
    cv2.imwrite(str(TARGET), np.hstack(tiles), [cv2.IMWRITE_JPEG_QUALITY, 85])


if __name__ == "__main__":
    main()
