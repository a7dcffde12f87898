"""sensor_msgs images become BGR arrays. cv_bridge cannot help: it is built for the system's NumPy and OpenCV."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from liveau import InputError

Picture = NDArray[np.uint8]


class _Layout(NamedTuple):
    pixel_bytes: int
    to_bgr: int | None


_LAYOUTS = {
    "bgr8": _Layout(3, None),
    "rgb8": _Layout(3, cv2.COLOR_RGB2BGR),
    "bgra8": _Layout(4, cv2.COLOR_BGRA2BGR),
    "rgba8": _Layout(4, cv2.COLOR_RGBA2BGR),
    "mono8": _Layout(1, cv2.COLOR_GRAY2BGR),
    "yuyv": _Layout(2, cv2.COLOR_YUV2BGR_YUYV),
    "uyvy": _Layout(2, cv2.COLOR_YUV2BGR_UYVY),
    "bayer_rggb8": _Layout(1, cv2.COLOR_BayerRGGB2BGR),
    "bayer_bggr8": _Layout(1, cv2.COLOR_BayerBGGR2BGR),
    "bayer_gbrg8": _Layout(1, cv2.COLOR_BayerGBRG2BGR),
    "bayer_grbg8": _Layout(1, cv2.COLOR_BayerGRBG2BGR),
}
# The older names, and what cv_bridge writes when it is given no encoding.
_ALIASES = {"yuv422_yuy2": "yuyv", "yuv422": "uyvy", "8uc3": "bgr8", "8uc1": "mono8"}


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
    if len(image.data) < step * height:
        raise InputError(f"{named} with a step of {step} needs {step * height} bytes, and came with fewer")
    if layout.pixel_bytes == 2 and width % 2:
        raise InputError(f"{named} needs an even width")
    rows = np.frombuffer(image.data, np.uint8, step * height).reshape(height, step)
    pixels = rows[:, :row_bytes].reshape(height, width, layout.pixel_bytes)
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
