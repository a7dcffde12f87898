"""Decoded frames as upright pictures with square pixels."""

import struct
from functools import lru_cache, partial

import cv2  # before av, or a user's own OpenCV windows hang

# isort: split
import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import ColorRange, VideoReformatter

from liveau.pictures import Picture, Plane, Planes, stretching
from liveau.records import Floats, Image

Shape = tuple[int, int]  # height, width
Matrix = tuple[int, int, int, int]

_AS_STORED: Matrix = 1, 0, 0, 1
_NEARLY_SQUARE = 0.02  # a turn within about a degree of a quarter is that quarter
_LARGE_BLOCK = 30 << 20  # bytes; beyond 32 MB it would not count
_PLANAR = {f"yuv{kind}{sampling}p" for kind in ("", "j") for sampling in (420, 422, 444)}
# Red's and blue's shares in luma, by FFmpeg's AVColorSpace: BT.709, unspecified, and the two names of BT.601.
_LUMA_SHARES = {1: (0.2126, 0.0722), **dict.fromkeys((2, 5, 6), (0.299, 0.114))}


class Converter:
    """Makes upright pictures of one stream's frames. `threads` of 0 uses every core."""

    def __init__(self, stream: av.VideoStream, threads: int) -> None:
        self._aspect, self._threads, self._reformatter = stream.sample_aspect_ratio or 1, threads, VideoReformatter()
        self._display: Matrix | None = None
        # glibc keeps freed memory only up to twice the largest block that it has freed. Without a large one, it
        # hands each picture's pages back to the system, and faulting them in again costs as much as a face.
        np.empty(_LARGE_BLOCK, np.uint8)

    def width_of(self, frame: av.VideoFrame) -> int:
        return max(round(frame.width * self._aspect), 1)

    def image(self, frame: av.VideoFrame) -> Image:
        return self._image(frame, self._display_of(frame))

    def _image(self, frame: av.VideoFrame, display: Matrix) -> Image:
        # FFmpeg takes longer from 4:2:0 straight to BGR.
        padded = self._reformatter.reformat(frame, width=self.width_of(frame), format="bgra", threads=self._threads)
        image = cv2.cvtColor(padded.to_ndarray(), cv2.COLOR_BGRA2BGR)
        if display != _AS_STORED:
            (height, width), to_stored = _upright(display, (image.shape[0], image.shape[1]))
            image = cv2.warpAffine(image, to_stored[:2], (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
        return np.asarray(image, np.uint8)

    def picture(self, frame: av.VideoFrame) -> Picture:
        """A frame's picture. The usual kinds of frame stay as they are."""
        if frame.format.name not in _PLANAR or frame.colorspace not in _LUMA_SHARES:
            return self.image(frame)
        planes = [Plane(np.asarray(part).reshape(part.height, part.line_size), part.width) for part in frame.planes]
        square, display = (frame.height, self.width_of(frame)), self._display_of(frame)
        shape, placements = _placements(display, square, *((len(rows), width) for rows, width in planes[:2]))
        colours = _colours(frame.colorspace, frame.color_range == ColorRange.JPEG or "j" in frame.format.name)
        return Planes(planes, placements, colours, shape, partial(self._image, frame, display))

    def _display_of(self, frame: av.VideoFrame) -> Matrix:
        if self._display is None or frame.key_frame:  # a stream turns only at a keyframe
            self._display = _display_matrix(frame)
        return self._display


def _display_matrix(frame: av.VideoFrame) -> Matrix:
    """How a player must turn and flip the frame: a, b, c and d in x' = a x + c y and y' = b x + d y."""
    # `frame.side_data` would tie the frame into a cycle, and leave its memory to the garbage collector.
    stored = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    a, b, c, d = struct.unpack_from("2i4x2i", bytes(stored)) if stored else _AS_STORED
    return (a, b, c, d) if a * d != b * c and (b or c or min(a, d) < 0) else _AS_STORED


def _upright(display: Matrix, shape: Shape) -> tuple[Shape, Floats]:
    """The upright picture's shape, and the 3 x 3 map from its pixels to those of the stored one.

    As in FFmpeg, only a quarter turn swaps the sides. Scaling is left out: it is in the pixels' aspect ratio.
    """
    turn = np.reshape(display, (2, 2)).T.astype(float)
    turn /= np.linalg.norm(turn, axis=1, keepdims=True)
    if np.abs(turn - turn.round()).max() < _NEARLY_SQUARE:
        turn = turn.round()
    shown, to_stored = shape if turn[0, 0] else (shape[1], shape[0]), np.eye(3)
    to_stored[:2, :2] = np.linalg.inv(turn)
    to_stored[:2, 2] = (np.array(shape[::-1]) - 1 - to_stored[:2, :2] @ (np.array(shown[::-1]) - 1)) / 2
    return shown, to_stored


@lru_cache(maxsize=16)
def _placements(display: Matrix, square: Shape, luma: Shape, chroma: Shape) -> tuple[Shape, Floats]:
    """The upright shape, and for each plane the 2 x 3 map from upright pixels to its own."""
    (height, width), (shape, to_stored) = square, _upright(display, square)
    stretches = [stretching(columns / width, rows / height)[:2] for rows, columns in (luma, chroma, chroma)]
    return shape, np.array(stretches) @ to_stored


@lru_cache
def _colours(space: int, full_range: bool) -> Floats:
    red, blue = _LUMA_SHARES[space]
    luma = np.array([blue, 1 - red - blue, red])
    encoding = np.array([luma, ([1, 0, 0] - luma) / (2 - 2 * blue), ([0, 0, 1] - luma) / (2 - 2 * red)])
    spans, black = ([255, 255, 255], 0) if full_range else ([219, 224, 224], 16)
    decoding = np.linalg.inv(encoding) * 255 / spans
    return np.column_stack([decoding, -decoding @ [black, 128, 128]])
