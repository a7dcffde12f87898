"""The one drawing routine: each face's mesh, what is hidden of it, its number and its AU bars."""

from collections.abc import Sequence

import cv2
import numpy as np

from liveau.records import Face, Image
from liveau.units import LEVEL_COUNT, SEEN_THRESHOLD

# BGRA. On a picture without alpha the fourth value is ignored.
_SEEN, _HIDDEN, _INFERRED = (190, 230, 70, 255), (60, 110, 255, 255), (140, 140, 140, 255)
_TEXT, _PANEL, _TROUGH = (245, 245, 245, 255), (30, 24, 20, 225), (70, 60, 54, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_SUBPIXEL_BITS = 3

_OUTLINES = [
    [10, 338, 297, 332, 284, 251, 389, 356, 454, 323, 361, 288, 397, 365, 379, 378, 400, 377, 152, 148, 176, 149, 150,
     136, 172, 58, 132, 93, 234, 127, 162, 21, 54, 103, 67, 109, 10],
    [61, 185, 40, 39, 37, 0, 267, 269, 270, 409, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146, 61],
    [78, 191, 80, 81, 82, 13, 312, 311, 310, 415, 308, 324, 318, 402, 317, 14, 87, 178, 88, 95, 78],
    [33, 246, 161, 160, 159, 158, 157, 173, 133, 155, 154, 153, 145, 144, 163, 7, 33],
    [263, 466, 388, 387, 386, 385, 384, 398, 362, 382, 381, 380, 374, 373, 390, 249, 263],
    [70, 63, 105, 66, 107, 55, 65, 52, 53, 46, 70],
    [300, 293, 334, 296, 336, 285, 295, 282, 283, 276, 300],
    [168, 6, 197, 195, 5, 4],
    [129, 98, 97, 2, 326, 327, 358],
]  # fmt: skip
_SEGMENTS = np.concatenate([np.column_stack([line[:-1], line[1:]]) for line in _OUTLINES])


def draw_faces(image: Image, faces: Sequence[Face], *, bars: bool = True) -> None:
    """Draw onto a BGR or BGRA picture, in place. Hidden landmarks are orange, and inferred AUs grey."""
    for face in faces:
        _draw_mesh(image, face)
    for face in faces:
        _draw_number(image, face)
        if bars:
            _draw_bars(image, face)


def _draw_mesh(image: Image, face: Face) -> None:
    found = face.landmarks
    points = (found.points[:, :2] * (1 << _SUBPIXEL_BITS)).astype(np.int32)
    weight, shown = 1 + int(found.box.height / 450), found.visible[_SEGMENTS].all(1)
    dotted = found.visible if found.box.height > 120 else np.zeros_like(found.visible)  # or dots would hide the face
    for segments, dots, colour in (_SEGMENTS[shown], dotted, _SEEN), (_SEGMENTS[~shown], ~found.visible, _HIDDEN):
        cv2.polylines(image, list(points[segments]), False, colour, weight, cv2.LINE_AA, _SUBPIXEL_BITS)
        for step in np.ndindex(*[weight + (colour == _HIDDEN and found.box.height > 120)] * 2):
            x, y = ((points[dots] >> _SUBPIXEL_BITS) + step).T
            inside = (x >= 0) & (x < image.shape[1]) & (y >= 0) & (y < image.shape[0])
            image[y[inside], x[inside]] = colour[: image.shape[2]]


def _draw_number(image: Image, face: Face) -> None:
    box, label = face.landmarks.box, str(face.landmarks.track)
    scale = max(0.4, box.height / 400)
    (width, height), _ = cv2.getTextSize(label, _FONT, scale, 1)
    left, bottom = max(int(box.x), 0), max(int(box.y) - 2, height + 6)
    cv2.rectangle(image, (left, bottom - height - 6), (left + width + 6, bottom), _PANEL, cv2.FILLED)
    cv2.putText(image, label, (left + 3, bottom - 3), _FONT, scale, _TEXT, 1, cv2.LINE_AA)


def _draw_bars(image: Image, face: Face) -> None:
    """Beside the face, on the side with room."""
    box, (picture_height, picture_width) = face.landmarks.box, image.shape[:2]
    row = int(min(max(1.3 * box.height / len(face.units), 10), picture_height / (len(face.units) + 1)))
    width, height, label_width = 8 * row, row * len(face.units) + row // 2, 3 * row + 3
    left = int(box.x + 1.1 * box.width)
    left = max(int(box.x - 0.1 * box.width) - width, 0) if left + width > picture_width else left
    top = max(min(int(box.y + (box.height - height) / 2), picture_height - height), 0)
    cv2.rectangle(image, (left, top), (left + width, top + height), _PANEL, cv2.FILLED)
    start, length = left + label_width, width - label_width - row // 2
    for line, (unit, (intensity, _, _, seen)) in enumerate(zip(face.units, face.values.T.tolist(), strict=True)):
        bottom, measured = top + (line + 1) * row, seen >= SEEN_THRESHOLD
        cv2.putText(image, unit, (left + 3, bottom), _FONT, row / 33, _TEXT if measured else _INFERRED, 1, cv2.LINE_AA)
        corner, filled = (start, bottom - row * 6 // 10), round(length * intensity / (LEVEL_COUNT - 1))
        cv2.rectangle(image, corner, (start + length, bottom), _TROUGH, cv2.FILLED)
        if filled:
            cv2.rectangle(image, corner, (start + filled, bottom), _SEEN if measured else _INFERRED, cv2.FILLED)
