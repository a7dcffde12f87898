"""The dashboard's picture: scaled, perhaps mirrored, drawn on, and compressed."""

from dataclasses import replace

import cv2
import numpy as np

from liveau.records import Box, Face
from liveau.sinks.drawing import draw_faces
from liveau.sinks.message import LiveResult

_WIDEST, _QUALITY = 960, 80


def render_picture(result: LiveResult, mirror: bool) -> bytes:
    """Mirrored before drawing, so that the faces' numbers stay readable."""
    height, width = result.image.shape[:2]
    scale = _WIDEST / max(width, height)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    image = np.asarray(cv2.resize(result.image, size), np.uint8)
    if mirror:
        cv2.flip(image, 1, image)
    draw_faces(image, [_moved(face, scale, size[0] if mirror else None) for face in result.faces], bars=False)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()


def _moved(face: Face, scale: float, mirror_width: int | None) -> Face:
    points, box = face.landmarks.points * np.float32(scale), Box(*(scale * part for part in face.landmarks.box))
    if mirror_width is not None:
        points[:, 0], box = mirror_width - points[:, 0], box._replace(x=mirror_width - box.x - box.width)
    return replace(face, landmarks=replace(face.landmarks, points=points, box=box))
