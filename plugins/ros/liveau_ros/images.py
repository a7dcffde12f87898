"""A camera's messages: images become BGR arrays, their stamps a time, and CameraInfo a lens.

cv_bridge cannot help: it is built for the system's NumPy and OpenCV.
"""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from liveau import InputError

Picture = NDArray[np.uint8]


class _Layout(NamedTuple):
    pixel_bytes: int
    to_bgr: int | None
    is_planar: bool = False  # rows of brightness, and then half as many of colour


_LAYOUTS = {
    "bgr8": _Layout(3, None),
    "rgb8": _Layout(3, cv2.COLOR_RGB2BGR),
    "bgra8": _Layout(4, cv2.COLOR_BGRA2BGR),
    "rgba8": _Layout(4, cv2.COLOR_RGBA2BGR),
    "mono8": _Layout(1, cv2.COLOR_GRAY2BGR),
    "yuyv": _Layout(2, cv2.COLOR_YUV2BGR_YUYV),
    "uyvy": _Layout(2, cv2.COLOR_YUV2BGR_UYVY),
    "nv12": _Layout(1, cv2.COLOR_YUV2BGR_NV12, is_planar=True),
    "nv21": _Layout(1, cv2.COLOR_YUV2BGR_NV21, is_planar=True),
    "bayer_rggb8": _Layout(1, cv2.COLOR_BayerRGGB2BGR),
    "bayer_bggr8": _Layout(1, cv2.COLOR_BayerBGGR2BGR),
    "bayer_gbrg8": _Layout(1, cv2.COLOR_BayerGBRG2BGR),
    "bayer_grbg8": _Layout(1, cv2.COLOR_BayerGRBG2BGR),
}
# The older names, and what cv_bridge writes when it is given no encoding.
_ALIASES = {"yuv422_yuy2": "yuyv", "yuv422": "uyvy", "8uc3": "bgr8", "8uc1": "mono8"}
_ASSUMED_VIEW = math.radians(60)  # across the longer side of the picture, where a camera has no calibration


def read_raw(image: Any) -> Picture:
    """The pixels of an Image. Raises InputError, in the same words for every image that has the same fault."""
    encoding, width, height, step = image.encoding.lower(), image.width, image.height, image.step
    layout = _LAYOUTS.get(_ALIASES.get(encoding, encoding))
    if layout is None:
        raise InputError(f"the encoding {image.encoding!r} is not one of {', '.join(_LAYOUTS)}")
    row_bytes, named = width * layout.pixel_bytes, f"{width}x{height} {image.encoding}"
    if not (width and height):
        raise InputError(f"{named} has no pixels")
    if step < row_bytes:
        raise InputError(f"{named} needs a step of {row_bytes} bytes or more, not {step}")
    if layout.pixel_bytes == 2 and width % 2:
        raise InputError(f"{named} needs an even width")
    if layout.is_planar and (width % 2 or height % 2):
        raise InputError(f"{named} needs an even width and height")
    row_count = height * 3 // 2 if layout.is_planar else height
    if len(image.data) < step * row_count:
        raise InputError(f"{named} with a step of {step} needs {step * row_count} bytes, and came with fewer")
    rows = np.frombuffer(image.data, np.uint8, step * row_count).reshape(row_count, step)
    pixels = rows[:, :row_bytes].reshape(row_count, width, layout.pixel_bytes)
    return np.ascontiguousarray(pixels if layout.to_bgr is None else cv2.cvtColor(pixels, layout.to_bgr), np.uint8)


def read_compressed(image: Any) -> Picture:
    """The pixels of a CompressedImage. Raises InputError as `read_raw` does."""
    # Coordinates must fit what other nodes see, and they do not turn a picture by its EXIF tag.
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        pixels = cv2.imdecode(np.frombuffer(image.data, np.uint8), flags)
    except cv2.error:  # no data, or an absurd size
        pixels = None
    if pixels is None:
        raise InputError(f"the data, of format {image.format!r}, is not a whole JPEG or PNG picture")
    if "compressed rgb" in image.format:  # image_transport's way to say that red and blue were stored swapped
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return np.asarray(pixels, np.uint8)


class Lens(NamedTuple):
    """How directions from the camera become an image's pixels."""

    matrix: NDArray[np.float64]  # 3 x 3
    distortion: tuple[float, ...] = ()
    is_fisheye: bool = False

    def rays(self, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
        """(N, 3) unit vectors in the optical frame, through (N, 2) pixels."""
        undistort = cv2.fisheye.undistortPoints if self.is_fisheye else cv2.undistortPoints
        flat = undistort(pixels[:, None], self.matrix, np.array(self.distortion or [0.0] * 4))[:, 0]
        rays = np.column_stack([flat, np.ones(len(flat))])
        return np.asarray(rays / np.linalg.norm(rays, axis=1, keepdims=True))


def read_lens(info: Any | None, width: int, height: int, *, rectified: bool) -> Lens:
    """The lens of an image of this size, from a CameraInfo. Without one, or its calibration, a usual lens."""
    # ROS 1 spells these fields with capitals.
    k, d, p = (np.array(getattr(info, name, getattr(info, name.upper(), ())), float) for name in "kdp")
    matrix = np.zeros((3, 3)) if info is None else p.reshape(3, 4)[:, :3] if rectified else k.reshape(3, 3)
    if info is None or not (np.isfinite(matrix).all() and min(matrix[0, 0], matrix[1, 1], info.width, info.height) > 0):
        focal = max(width, height) / 2 / math.tan(_ASSUMED_VIEW / 2)
        return Lens(np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]]))
    # The calibration is of the whole sensor. The image is its region of interest, binned or scaled.
    region = info.roi
    across, down = width / (region.width or info.width), height / (region.height or info.height)
    to_image = np.array([[across, 0, -across * region.x_offset], [0, down, -down * region.y_offset], [0, 0, 1]])
    usable = not rectified and len(d) in (4, 5, 8, 12, 14) and np.isfinite(d).all()
    is_fisheye = bool(usable and len(d) == 4 and info.distortion_model == "equidistant")
    return Lens(to_image @ matrix, tuple(d) if usable else (), is_fisheye)


class ImageClock:
    """Turns images' stamps into a time that only moves forward.

    Stamps set the pace, so a bag gives the same smoothing at any speed. Where they are zero, stand still or jump back,
    as when a bag loops, the time between arrivals stands in.
    """

    def __init__(self) -> None:
        self._time = 0.0
        self._last: tuple[int, float] | None = None

    def advance(self, stamp: int, arrival: float) -> float:
        """Seconds since the first image, from this one's stamp in nanoseconds and its arrival in seconds."""
        if self._last:
            last_stamp, last_arrival = self._last
            self._time += (stamp - last_stamp) / 1e9 if 0 < last_stamp < stamp else arrival - last_arrival
        self._last = stamp, arrival
        return self._time
