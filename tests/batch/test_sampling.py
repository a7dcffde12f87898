"""Crops cut straight from a decoder's planes, against FFmpeg's conversion of the whole frame."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

from liveau.pictures import Planes
from liveau.sources.files import read_raw_frames
from liveau.vision.window import Window
from tests.batch.media import mark_rotated, write_video

KINDS = {
    "bt601": {},
    "bt709": {"colorspace": 1},
    "full range": {"color_range": 2},
    "jpeg 4:2:2": {"codec": "mjpeg", "pixels": "yuvj422p"},
    "4:4:4": {"pixels": "yuv444p"},
    "wide pixels": {"sample_aspect_ratio": Fraction(4, 3)},
}


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("kind", KINDS)
def test_a_crop_of_the_planes_is_a_crop_of_the_picture(tmp_path, kind, degrees):
    colours = cv2.resize(np.random.default_rng(0).integers(20, 236, (6, 9, 3), np.uint8), (330, 250))
    path = write_video(tmp_path / "clip.mp4", [colours], **KINDS[kind])
    if degrees:
        mark_rotated(path, degrees)
    (frame,) = read_raw_frames(path)
    image = frame.converted().image
    assert isinstance(frame.picture, Planes)
    assert frame.picture.shape == image.shape[:2]

    turned, shrunk, over_the_edge = Window(120, 130, 90, 0.4), Window(125, 125, 210, -0.1), Window(20, 20, 90, 0)
    for window in turned, shrunk, over_the_edge:
        from_planes, from_image = np.zeros((2, 48, 48, 3), np.uint8)
        window.cut(frame.picture, from_planes, cv2.BORDER_CONSTANT)
        window.cut(image, from_image, cv2.BORDER_CONSTANT)
        assert cv2.absdiff(from_planes, from_image).mean() < 2


@pytest.mark.parametrize("seed", range(20))
def test_a_crop_is_what_opencv_makes(seed):
    random = np.random.default_rng(seed)
    height, width = random.integers(3, 90, 2)
    image = cv2.GaussianBlur(random.integers(0, 256, (height, width, 3), np.uint8), (0, 0), 1)
    image[-2:, -3:] = 77  # the kernel stops one pixel short of the very last one
    window = Window(*random.uniform(-10, 100, 2), random.uniform(5, 90), random.uniform(-4, 4))
    crop, flags = np.zeros((47, 47, 3), np.uint8), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    window.cut(image, crop, cv2.BORDER_REPLICATE)
    expected = cv2.warpAffine(image, window.to_picture(47)[:2], (47, 47), None, flags, cv2.BORDER_REPLICATE)
    assert cv2.absdiff(crop, expected).max() <= 2
