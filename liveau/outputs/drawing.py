"""The one drawing routine: each face's mesh, what is hidden of it, its gaze, its number and its AU bars."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from liveau.compiled import kernel
from liveau.landmarks import OUTLINES
from liveau.records import Box, Face, Flags, Image
from liveau.units import LEVEL_COUNT, SEEN_THRESHOLD, SIDES, Unit, unit_name

# BGRA. On a picture without alpha the fourth value is ignored.
_SEEN, _HIDDEN, _INFERRED = (190, 230, 70, 255), (60, 110, 255, 255), (165, 165, 165, 255)
_GAZE = 102, 224, 255, 255
_TEXT, _PANEL, _TROUGH = (245, 245, 245, 255), (30, 24, 20, 245), (70, 60, 54, 255)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_SUBPIXEL_BITS = 3
_SHORT_PANEL, _SMALLEST_ROW = 3, 10  # units; pixels
_PUPILS, _GAZE_LENGTH = [468, 473], 0.3  # of the face's height

_SEGMENTS = np.concatenate([np.column_stack([line[:-1], line[1:]]) for line in OUTLINES])


class _Panel(NamedTuple):
    box: Box
    row: int  # pixels
    bars: list["_Bar"]


class _Bar(NamedTuple):
    """Places among a face's units: of a whole unit, and of its lanes, which are its left and right or else itself."""

    unit: int
    lanes: tuple[int, ...]


@cache
def _bars_of(units: tuple[str, ...]) -> list[_Bar]:
    """A bar for each whole unit, in order of number."""
    bars = []
    for place, unit in sorted(enumerate(map(Unit.parse, units)), key=lambda entry: entry[1].number):
        sides = [] if unit.side else [unit_name(unit.number, side) for side in SIDES]
        lanes = tuple(units.index(side) for side in sides if side in units)
        if not unit.side or unit.whole.name not in units:
            bars.append(_Bar(place, lanes if len(lanes) == len(SIDES) else (place,)))
    return bars


def draw_faces(
    image: Image,
    faces: Sequence[Face],
    *,
    mesh: bool = True,
    bars: bool = True,
    scale: float = 1.0,
    mirror: bool = False,
) -> None:
    """Draw onto a BGR or BGRA picture, in place. Hidden landmarks are orange, and inferred AUs grey.

    A bar with two lanes has the person's left above their right.
    `scale` and `mirror` say how `image` differs from the picture in which the faces were measured.
    """
    if scale != 1 or mirror:
        faces = [_moved(face, scale, image.shape[1] if mirror else None) for face in faces]
    for face in faces if mesh else ():
        _draw_mesh(image, face)
        _draw_gaze(image, face)
    taken = [face.landmarks.box for face in faces]
    for face in faces if bars else ():
        if panel := _place_panel(image, face, taken, alone=len(faces) == 1):
            taken.append(panel.box)
            _draw_bars(image, face, panel)
    for face in faces if mesh else ():
        _draw_number(image, face)


def _moved(face: Face, scale: float, mirror_width: int | None) -> Face:
    points, box = face.landmarks.points * np.float32(scale), Box(*(scale * part for part in face.landmarks.box))
    gaze = face.landmarks.gaze
    if mirror_width is not None:
        gaze = gaze._replace(yaw=-gaze.yaw)
        points[:, 0], box = mirror_width - points[:, 0], box._replace(x=mirror_width - box.x - box.width)
    return replace(face, landmarks=replace(face.landmarks, points=points, box=box, gaze=gaze))


def _draw_mesh(image: Image, face: Face) -> None:
    found = face.landmarks
    points = (found.points[:, :2] * (1 << _SUBPIXEL_BITS)).astype(np.int32)
    weight, large = 1 + int(found.box.height / 450), int(found.box.height > 120)  # dots would hide a small face
    segments, shown = points.take(_SEGMENTS, 0), found.visible[_SEGMENTS[:, 0]] & found.visible[_SEGMENTS[:, 1]]
    for lines, dots, colour, size in (
        (segments[shown], found.visible, _SEEN, weight * large),
        (segments[~shown], ~found.visible, _HIDDEN, weight + large),
    ):
        cv2.polylines(image, cast(Sequence[Image], lines), False, colour, weight, cv2.LINE_AA, _SUBPIXEL_BITS)
        _draw_dots(image, points, dots, size, colour)


@kernel
def _draw_dots(image: Image, points: NDArray[np.int32], chosen: Flags, size: int, colour: tuple[int, ...]) -> None:
    height, width, channels = image.shape
    for i in range(len(points)):
        left, top = points[i, 0] >> _SUBPIXEL_BITS, points[i, 1] >> _SUBPIXEL_BITS
        for y in range(max(top, 0), min(top + size * chosen[i], height)):
            for x in range(max(left, 0), min(left + size, width)):
                for channel in range(channels):
                    image[y, x, channel] = colour[channel]


def _draw_gaze(image: Image, face: Face) -> None:
    """A line from each visible pupil. It shrinks to a dot for a look at the camera."""
    found = face.landmarks
    if np.isfinite(reach := found.gaze.direction()[:2] * _GAZE_LENGTH * found.box.height).all():
        pupils = found.points[_PUPILS, :2][found.visible[_PUPILS]]
        lines = (np.stack([pupils, pupils + reach], 1) * (1 << _SUBPIXEL_BITS)).astype(np.int32)
        cv2.polylines(image, list(lines), False, _GAZE, 1 + int(found.box.height / 220), cv2.LINE_AA, _SUBPIXEL_BITS)


def _draw_number(image: Image, face: Face) -> None:
    box, label = face.landmarks.box, str(face.landmarks.track)
    scale = max(0.4, box.height / 400)
    (width, height), _ = cv2.getTextSize(label, _FONT, scale, 1)
    left, bottom = max(int(box.x), 0), max(int(box.y) - 2, height + 6)
    cv2.rectangle(image, (left, bottom - height - 6), (left + width + 6, bottom), _PANEL, cv2.FILLED)
    cv2.putText(image, label, (left + 3, bottom - 3), _FONT, scale, _TEXT, 1, cv2.LINE_AA)
    _restore_alpha(image, Box(left, bottom - height - 6, width + 7, height + 7))


def _restore_alpha(image: Image, panel: Box) -> None:
    """OpenCV 5 writes a letter's coverage into the alpha channel, which would punch its edges out of the panel."""
    left, top, width, height = map(int, panel)
    image[top : top + height, left : left + width, 3:] = _PANEL[3]


def _place_panel(image: Image, face: Face, taken: list[Box], *, alone: bool) -> _Panel | None:
    """Next to the face, covering no face or panel: all units if there is room, else the strongest, else none."""
    box, (picture_height, picture_width), every = face.landmarks.box, image.shape[:2], _bars_of(face.units)
    count = len(every)
    usual = max(int(min(max(1.3 * box.height / count, _SMALLEST_ROW), picture_height / (count + 1))), 1)
    strength = np.where(face.values[3] >= SEEN_THRESHOLD, face.values[0], -1).tolist()
    by_strength = sorted(every, key=lambda bar: -max(strength[bar.lanes[0]], strength[bar.lanes[-1]]))
    strongest = sorted(by_strength[:_SHORT_PANEL], key=every.index)
    towering = not alone and usual * count > 2 * box.height  # nobody could tell whose it is
    smaller = max(usual * 2 // 3, min(usual, _SMALLEST_ROW))
    for bars, row in [(strongest, usual)] if towering else [(every, usual), (every, smaller), (strongest, usual)]:
        width, height, gap = 8 * row, row * len(bars) + row // 2, 0.1 * box.width
        middle, centre = box.y + (box.height - height) / 2, box.x + (box.width - width) / 2
        beside = [(box.x + box.width + gap, middle), (box.x - gap - width, middle)]
        below, above = (centre, box.y + box.height + gap), (centre, box.y - gap - height)
        for x, y in [below, *beside, above] if bars is strongest else beside:  # below, it can be nobody else's
            left, top = max(min(int(x), picture_width - width), 0), max(min(int(y), picture_height - height), 0)
            panel = _Panel(Box(left, top, width, height), row, bars)
            if not any(_overlap(panel.box, other) for other in taken):
                return panel
    return _Panel(Box(0, 0, 8 * row, row * count + row // 2), row, every) if alone else None


def _overlap(a: Box, b: Box) -> bool:
    return a.x < b.x + b.width and b.x < a.x + a.width and a.y < b.y + b.height and b.y < a.y + a.height


def _draw_bars(image: Image, face: Face, panel: _Panel) -> None:
    (left, top, width, height), row = map(int, panel.box), panel.row
    intensities, _, _, seen = face.values.tolist()
    labels = tuple((face.units[unit], seen[unit] >= SEEN_THRESHOLD) for unit, _ in panel.bars)
    part = image[top : top + height, left : left + width]
    part[:] = _empty_panel(labels, width, height, row, image.shape[2])[: len(part), : part.shape[1]]
    start, length, thickness = _trough(width, row)
    for line, (_, lanes) in enumerate(panel.bars):
        trough_top = top + (line + 1) * row - thickness
        for place, lane in enumerate(lanes):
            if filled := round(length * intensities[lane] / (LEVEL_COUNT - 1)):
                upper, lower = (trough_top + thickness * edge // len(lanes) for edge in (place, place + 1))
                colour = _SEEN if seen[lane] >= SEEN_THRESHOLD else _INFERRED
                cv2.rectangle(image, (left + start, upper + 1), (left + start + filled, lower), colour, cv2.FILLED)
    _restore_alpha(image, panel.box)


def _trough(width: int, row: int) -> tuple[int, int, int]:
    """In a panel of this width: where a bar starts, its full length and its thickness."""
    return 3 * row + 3, width - 3 * row - 3 - row // 2, max(row * 7 // 10, 2)


@lru_cache(maxsize=32)
def _empty_panel(labels: tuple[tuple[str, bool], ...], width: int, height: int, row: int, channels: int) -> Image:
    """A panel without its bars. Each label says whether its unit is seen. Lettering is the slowest part to draw."""
    panel = np.full((height, width, channels), _PANEL[:channels], np.uint8)
    start, length, thickness = _trough(width, row)
    for line, (label, seen) in enumerate(labels):
        bottom = (line + 1) * row
        cv2.putText(panel, label, (3, bottom), _FONT, row / 33, _TEXT if seen else _INFERRED, 1, cv2.LINE_AA)
        cv2.rectangle(panel, (start, bottom - thickness + 1), (start + length, bottom), _TROUGH, cv2.FILLED)
    return panel
