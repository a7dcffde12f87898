"""Crops cut straight from a decoder's planes, against FFmpeg's conversion of the whole frame."""

import ctypes
import io
import mmap
import sys
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.bitstream import BitStreamFilterContext
from scipy.ndimage import map_coordinates

from liveau.errors import InputError
from liveau.pictures import Plane, Planes, as_bgr, as_image
from liveau.sources.conversion import Converter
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
        window.cut(frame.picture, from_planes, on_black=True)
        window.cut(image, from_image, on_black=True)
        assert cv2.absdiff(from_planes, from_image).mean() < 2


@pytest.mark.parametrize("on_black", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_a_crop_is_what_scipy_makes(seed, on_black):
    random = np.random.default_rng(seed)
    height, width = random.integers(2, 90 if seed % 4 else 5, 2)
    image = random.integers(0, 256, (height, width, 3), np.uint8)
    window = Window(*random.uniform(-0.1, 1.1, 2) * (width, height), random.uniform(5, 90), random.uniform(-4, 4))
    crop, mode = np.zeros((47, 47, 3), np.uint8), "grid-constant" if on_black else "nearest"
    window.cut(image, crop, on_black=on_black)
    x, y = np.tensordot(window.to_picture(47)[:2], [*np.indices((47, 47))[::-1], np.ones((47, 47))], 1)
    for channel in range(3):
        expected = map_coordinates(image[..., channel], [y, x], float, order=1, mode=mode)
        np.testing.assert_allclose(crop[..., channel], expected, atol=0.51)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1)])
def test_a_picture_of_one_row_or_column_is_continued(shape):
    crop = np.zeros((20, 20, 3), np.uint8)
    Window(2, 2, 30, 0.3).cut(np.full((*shape, 3), (10, 20, 30), np.uint8), crop)
    assert (crop == (10, 20, 30)).all()


@pytest.mark.skipif(sys.platform != "linux", reason="it protects pages with Linux's mprotect")
@pytest.mark.parametrize("channels", [1, 3])
def test_no_byte_outside_a_picture_is_read(channels):
    """The picture lies between two pages that cannot be read, so one byte too many would end the process."""
    page, protect = mmap.PAGESIZE, ctypes.CDLL(None).mprotect
    memory = np.frombuffer(mmap.mmap(-1, (2 + channels) * page), np.uint8)
    rows = memory[page:-page].reshape(-1, 64, channels)
    rows[:] = 128
    for start in 0, len(memory) - page:
        assert protect(ctypes.c_void_p(memory[start:].ctypes.data), page, 0) == 0
    planes = Planes([Plane(rows[..., 0], 64)] * 3, np.array([np.eye(2, 3)] * 3), np.eye(3, 4), rows.shape[:2], None)
    crop = np.zeros((200, 200, 3), np.uint8)
    Window(32, len(rows) / 2, 390, 0.0).cut(rows if channels == 3 else planes, crop)
    assert (crop == 128).all()


def test_a_frame_that_is_converted_late_keeps_its_own_turn():
    """A stream may turn at a keyframe, and frames are read ahead of their use."""
    image, encoder, packets = np.zeros((48, 64, 3), np.uint8), av.CodecContext.create("libx264", "w"), []
    encoder.width, encoder.height, encoder.pix_fmt, encoder.options = 64, 48, "yuv420p", {"g": "3", "bf": "0"}
    image[:16] = 255
    for frame in [*(av.VideoFrame.from_ndarray(image, "bgr24") for _ in range(3)), None]:
        packets += encoder.encode(frame)
    upright = b"".join(map(bytes, packets))
    with av.open(io.BytesIO(upright), format="h264") as source:
        turn = BitStreamFilterContext("h264_metadata=display_orientation=insert:rotate=180", source.streams.video[0])
        turned = b"".join(bytes(made) for packet in source.demux() if packet.size for made in turn.filter(packet))
    with av.open(io.BytesIO(upright + turned), format="h264") as source:
        converter = Converter(source.streams.video[0], 1)
        pictures = [converter.picture(frame) for frame in source.decode()]
    assert [as_image(picture)[4, 4, 0] > 128 for picture in pictures] == [True] * 3 + [False] * 3


def test_an_array_beyond_the_limit_is_refused():
    with pytest.raises(InputError, match="27000 x 27000 pixels: the limit is 700 megapixels"):
        as_bgr(np.broadcast_to(np.uint8(0), (27000, 27000, 3)), "a frame")
