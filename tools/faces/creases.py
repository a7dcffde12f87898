"""The furrows and bulges that each Action Unit raises in the skin, as shading on a puppet's texture.

The texture shows the resting face, so what is drawn on it moves with the skin. Places follow the descriptions of FACS.
"""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from liveau.records import Floats, Floats32, Image

Knot = tuple[int, float, float]  # a landmark on the picture's left or the midline; cm outwards and down from it

_MIRRORED = {33: 263, 133: 362, 145: 374, 159: 386, 105: 334, 107: 336, 55: 285, 129: 358, 61: 291, 39: 269, 181: 405}
_LEFT, _TOP, _WIDTH, _HEIGHT = -8.0, -11.0, 16.0, 20.0  # the part of the texture that can crease, in cm
_KEPT_AT_REST = (1, 2, 4, 6, 7, 12, 15)  # with age
_SHADOW_TINT = np.array([1.12, 1.04, 0.84], np.float32)  # BGR: light that has passed through skin is red


class Furrow(NamedTuple):
    """A groove along a curve through `knots`, or a ridge if its depth is negative. It repeats at steps of `step` cm."""

    knots: list[Knot]
    width: float  # cm
    depth: float
    chance: float = 1.0
    most: int = 1
    step: tuple[float, float] = (0.0, 0.0)
    across: bool = False  # it crosses the midline, and `knots` are its left half


_FURROWS: dict[int, list[Furrow]] = {
    1: [
        Furrow([(9, 2.4, -0.9), (9, 1.2, -1.3), (9, 0, -1.45)], 0.08, 0.42, 0.85, 4, (0, -0.75), across=True),
        Furrow([(159, -1.2, -0.6), (159, -0.5, -1.0), (159, 0.9, -0.55)], 0.14, 0.22, 0.6),
    ],
    2: [Furrow([(105, -2.2, -1.0), (105, -0.2, -1.25), (105, 1.4, -0.55)], 0.08, 0.38, 0.85, 4, (0.05, -0.72))],
    4: [
        Furrow([(168, 0.7, -0.5), (9, 0.5, 0.2), (9, 0.75, -1.0)], 0.1, 0.8, 0.9, 2, (0.5, -0.1)),
        Furrow([(168, 0, -0.5), (9, 0, -0.9)], 0.1, 0.45, 0.3),
        Furrow([(168, 0.85, 0.05), (168, 0, -0.1)], 0.08, 0.45, 0.5, 2, (0, -0.3), across=True),
        Furrow([(107, 0.1, -0.3), (107, 0.8, -0.85), (107, 1.7, -0.7)], 0.22, 0.24, 0.75),
        Furrow([(133, -0.35, -0.35), (159, -0.6, -0.55), (159, 0.9, -0.5)], 0.24, 0.32),
        Furrow([(55, 0.1, 0.0), (107, -0.1, -0.2)], 0.25, -0.16, 0.7),
    ],
    6: [
        Furrow([(33, 0.35, -0.05), (33, 1.0, -0.1), (33, 1.6, -0.25)], 0.065, 0.42, 0.9, 4, (-0.08, 0.33)),
        Furrow([(133, 0.1, 0.55), (145, 0, 0.95), (33, 0.5, 0.85)], 0.12, 0.42, 0.9, 2, (0.1, 0.45)),
        Furrow([(145, -0.4, 1.9), (33, 0.3, 2.0)], 0.55, -0.13),
    ],
    7: [
        Furrow([(133, 0.15, 0.3), (145, 0, 0.5), (33, 0.25, 0.4)], 0.085, 0.6, 0.95, 2, (0, 0.28)),
        Furrow([(133, 0.4, 0.15), (145, 0, 0.2), (33, -0.2, 0.2)], 0.1, -0.25),
        Furrow([(133, -0.1, 0.15), (133, 0.55, 0.7)], 0.06, 0.35, 0.6, 3, (-0.12, 0.15)),
    ],
    9: [
        Furrow([(168, 0.95, 0.0), (168, 0, -0.1)], 0.075, 0.8, 0.9, 3, (0, 0.3), across=True),
        Furrow([(6, 0.2, 0.1), (6, 0.65, -0.1), (6, 1.05, -0.5)], 0.065, 0.65, 0.95, 4, (0.06, 0.36)),
        Furrow([(133, -0.25, 0.3), (133, 0.5, 1.0), (145, 0.5, 1.15)], 0.11, 0.5, 0.9),
        Furrow([(129, -0.55, -1.1), (129, 0.3, -0.4), (129, 0.9, 1.5)], 0.15, 0.8),
        Furrow([(129, 0.6, -1.5), (129, 1.5, 0.1)], 0.45, -0.16),
    ],
    10: [
        Furrow([(129, -0.15, -0.6), (129, 0.9, 0.25), (61, 0.5, -0.3)], 0.15, 0.7),
        Furrow([(129, 1.0, -0.8), (129, 1.8, 0.6)], 0.45, -0.12),
    ],
    12: [
        Furrow([(129, 0, -0.3), (61, 0.4, -1.3), (61, 0.75, 0.6)], 0.15, 0.75),
        Furrow([(61, 1.2, -0.7), (61, 1.35, 0.4), (61, 0.9, 1.7)], 0.14, 0.4, 0.5),
        Furrow([(61, -0.2, 0), (61, 0.2, -0.1)], 0.15, 0.5),
    ],
    14: [
        Furrow([(61, 0.2, -0.6), (61, 0.42, 0), (61, 0.2, 0.7)], 0.11, 0.95, 1.0, 2, (0.5, 0)),
        Furrow([(61, -0.3, 0), (61, 0.35, 0)], 0.16, 0.75),
        Furrow([(61, 0.1, 0.7), (61, 0.6, 0.5)], 0.28, -0.16),
    ],
    15: [
        Furrow([(61, -0.35, 0), (61, 0.35, 0.35), (61, 0.55, 1.4)], 0.12, 0.72),
        Furrow([(61, -0.5, 0.75), (61, -0.1, 1.2)], 0.26, -0.14, 0.7),
        Furrow([(129, 0.3, 0), (61, 0.7, -0.4), (61, 0.9, 0.9)], 0.18, 0.25, 0.6),
    ],
    17: [
        Furrow([(17, 1.9, 1.25), (17, 1.0, 0.65), (17, 0, 0.5)], 0.15, 0.85, across=True),
        Furrow([(200, 0.7, 0.7), (200, 0, 0.5)], 0.45, -0.14, across=True),
    ],
    18: [Furrow([(39, -0.4, -0.1), (39, -0.3, -0.8)], 0.06, 0.3, 0.7, 4, (0.4, 0.12))],
    20: [
        Furrow([(61, 0.3, -0.8), (61, 0.65, 0.3), (61, 0.3, 1.7)], 0.15, 0.48, 0.9, 2, (0.6, 0.1)),
        Furrow([(61, -0.3, 0), (61, 0.3, 0.15)], 0.12, 0.35),
    ],
    23: [
        Furrow([(39, -0.7, 0.15), (39, -0.6, -0.6)], 0.055, 0.5, 1.0, 4, (0.38, 0.1)),
        Furrow([(181, -1.0, 0.0), (181, -0.9, 0.65)], 0.055, 0.45, 1.0, 4, (0.38, -0.1)),
        Furrow([(39, 0.6, -0.2), (0, 0, -0.35)], 0.22, -0.16, across=True),
    ],
    24: [
        Furrow([(61, 0, 0), (13, 0, 0)], 0.11, 0.6, across=True),
        Furrow([(181, 0.5, 0.7), (17, 0, 0.85)], 0.24, 0.26, 0.8, across=True),
        Furrow([(39, 0.4, -0.45), (0, 0, -0.5)], 0.28, -0.16, across=True),
    ],
}
_PITTED_UNIT, _CHIN = 17, 199  # AU17 pits the chin


class Creases:
    """One person's expression lines, under one light. `depth` 1 is usual, and 0 leaves the skin smooth."""

    def __init__(self, marks: Floats, zoom: float, texture: Image, depth: float, random: np.random.Generator) -> None:
        """`marks` are the 478 landmarks in cm from the texture's centre, and `zoom` its pixels per cm."""
        self._marks, self._zoom, self._texture, self._depth = marks, zoom, texture, depth
        self._seed, self._light = int(random.integers(2**32)), random.normal([0, 0.07], 0.04)
        self._shape = round(_HEIGHT * zoom), round(_WIDTH * zoom)
        top, left = (round(len(texture) / 2 + edge * zoom) for edge in (_TOP, _LEFT))
        self._area = np.s_[top : top + self._shape[0], left : left + self._shape[1]]
        self._rightness = (np.tanh((np.arange(self._shape[1]) / zoom + _LEFT) / 0.7) / 2 + 0.5).astype(np.float32)
        self._shadings: dict[int, Floats32] = {}
        age = 3.0 * random.random() if random.random() < 0.25 else 0.0
        self._at_rest = {unit: np.full(2, age * random.random() ** 2) for unit in _KEPT_AT_REST}

    def drawn(self, levels: Mapping[int, Floats]) -> Image:
        """The texture with the lines of each unit, at its levels on the picture's left and right."""
        total = np.zeros(self._shape, np.float32)
        for unit in _FURROWS:
            left, right = ((levels.get(unit, 0) + self._at_rest.get(unit, np.zeros(2))) / 5).tolist()
            if max(left, right) > 0.02:
                total += self._shading(unit) * (left + (right - left) * self._rightness)
        texture = self._texture.copy()
        light = cv2.merge([cv2.exp(total * tint) for tint in _SHADOW_TINT])
        texture[self._area] = cv2.multiply(texture[self._area], light, dtype=cv2.CV_8U)
        return texture

    def _shading(self, unit: int) -> Floats32:
        """The log of the light at level 5. A hollow is dark, and its wall that faces the light is bright."""
        if unit not in self._shadings:
            random = np.random.default_rng([self._seed, unit])
            hollow = sum(self._hollow(furrow, random) for furrow in _FURROWS[unit])
            if unit == _PITTED_UNIT:
                hollow += self._pits(random)
            slope_down, slope_across = np.gradient(hollow)
            lit = self._zoom * (self._light[0] * slope_across + self._light[1] * slope_down)
            shading = lit - hollow + 0.6 * cv2.blur(hollow, (13, 13))
            self._shadings[unit] = (shading * self._depth * random.lognormal(-0.35, 0.33)).astype(np.float32)
        return self._shadings[unit]

    def _hollow(self, furrow: Furrow, random: np.random.Generator) -> Floats32:
        lines = np.zeros(self._shape, np.float32)
        if random.random() > furrow.chance:
            return lines
        shift, spacing = random.normal(0, 0.12, 2), random.lognormal(0, 0.18)
        for repeat in range(random.integers(-(-furrow.most // 2), furrow.most + 1)):
            moved = shift + repeat * spacing * np.array(furrow.step)
            halves = [self._knots(furrow, side, moved) for side in (-1, 1)]
            for knots in [np.vstack([halves[0], halves[1][-2::-1]])] if furrow.across else halves:
                _trace(lines, self._pixels(knots + random.normal(0, 0.07, knots.shape)), random)
        spread = furrow.width * self._zoom * random.lognormal(0, 0.22)
        return np.asarray(cv2.GaussianBlur(lines, (0, 0), spread) * np.float32(2.5 * spread * furrow.depth))

    def _knots(self, furrow: Furrow, side: int, moved: Floats) -> Floats:
        landmarks = [_MIRRORED.get(mark, mark) if side > 0 else mark for mark, _, _ in furrow.knots]
        return self._marks[landmarks] + (np.array(furrow.knots)[:, 1:] + moved) * (side, 1)

    def _pits(self, random: np.random.Generator) -> Floats32:
        pits = np.zeros(self._shape, np.float32)
        places = self._pixels(self._marks[_CHIN] + random.normal([0, -0.4], [0.8, 0.5], (random.integers(10, 40), 2)))
        columns, rows = places.astype(int).clip(0, np.subtract(self._shape[::-1], 1)).T
        pits[rows, columns] = random.uniform(1, 5, len(places))
        return np.asarray(cv2.GaussianBlur(pits, (0, 0), 0.095 * self._zoom))

    def _pixels(self, places: Floats) -> Floats:
        return (places - (_LEFT, _TOP)) * self._zoom


def _trace(lines: Floats32, knots: Floats, random: np.random.Generator) -> None:
    """Add a smooth line of one pixel's width through the knots, which fades at its ends."""
    count = int(2 * np.linalg.norm(np.diff(knots, axis=0), axis=1).sum()) + 2
    along = np.linspace(0, 1, count)
    through = np.linalg.solve(np.vander(np.linspace(0, 1, len(knots))), knots)
    columns, rows = (np.vander(along, len(knots)) @ through).round().astype(int).T
    unevenness = 1 + 0.25 * np.sin(along * random.uniform(4, 12) + random.uniform(0, 7))
    strength = np.sqrt(4 * along * (1 - along)) * unevenness * random.uniform(0.3, 0.65)
    np.add.at(lines, (rows.clip(0, len(lines) - 1), columns.clip(0, lines.shape[1] - 1)), strength)
