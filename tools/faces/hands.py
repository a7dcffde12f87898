"""Photographed hands, cut out of their plain wall."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from liveau.records import Floats32

_PHOTOS_PER_BLOCK, _TEST_STRIDE = 100, 5  # one student's photos have neighbouring numbers
_PLAUSIBLE_AREAS = 0.08, 0.33  # of the photo; outside them the wall or a shadow was taken for skin


class CutOut(NamedTuple):
    shade: Floats32  # BGR over the hand's median colour
    alpha: Floats32
    tip: tuple[int, int]  # the column and row of its highest point
    length: float  # pixels from the tip to about the wrist


@cache
def cut_out_hands(data: Path, *, for_test: bool) -> list[CutOut]:
    """The hands for training, or the fifth that is kept from it."""
    paths = sorted((data / "hands").glob("*.jpg"))
    chosen = [path for path in paths if (int(path.stem) // _PHOTOS_PER_BLOCK % _TEST_STRIDE == 0) == for_test]
    return [hand for path in chosen if (hand := _cut_out(cv2.imread(str(path)).astype(np.float32)))]


def _cut_out(photo: Floats32) -> CutOut | None:
    """Skin is redder than the wall, in light and in shadow."""
    blue, _, red = cv2.split(cv2.GaussianBlur(photo, (0, 0), 0.6))
    redness = cv2.normalize((red - blue) / (red + blue + 60), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    _, labels, sizes, _ = cv2.connectedComponentsWithStats(cv2.threshold(redness, 0, 1, cv2.THRESH_OTSU)[1])
    inside = labels == 1 + sizes[1:, cv2.CC_STAT_AREA].argmax()
    rows, columns = np.nonzero(inside)
    touches_a_side = inside[0].any() or inside[:, [0, -1]].any()
    if touches_a_side or not _PLAUSIBLE_AREAS[0] < inside.mean() < _PLAUSIBLE_AREAS[1]:
        return None
    alpha = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), 0.8)
    length = 1.9 * np.sqrt(inside.sum())  # also for a fist
    return CutOut(photo / np.median(photo[inside], 0), alpha, (int(columns[0]), int(rows[0])), float(length))
