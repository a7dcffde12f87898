"""The dashboard's picture: scaled, perhaps mirrored, drawn on, and compressed."""

import cv2
import numpy as np

from liveau.live.message import LiveResult
from liveau.outputs.drawing import draw_faces

_WIDEST, _QUALITY = 960, 80


def render_picture(result: LiveResult, mirror: bool) -> bytes:
    """Mirrored before drawing, so that the faces' numbers stay readable."""
    height, width = result.image.shape[:2]
    scale = _WIDEST / max(width, height)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    image = np.asarray(cv2.resize(result.image, size), np.uint8)
    if mirror:
        cv2.flip(image, 1, image)
    draw_faces(image, result.faces, bars=False, scale=scale, mirror=mirror)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _QUALITY])[1].tobytes()
