"""Decoded frames as upright pictures with square pixels."""

from functools import lru_cache, partial

import cv2  # before av, or a user's own OpenCV windows hang

# isort: split
import av
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from liveau.pictures import Picture, Planes, stretching
from liveau.records import Floats, Image

_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
_LARGE_BLOCK = 30 << 20  # bytes; beyond 32 MB it would not count
_PLANAR = {f"yuv{kind}{sampling}p" for kind in ("", "j") for sampling in (420, 422, 444)}
# Red's and blue's shares in luma, by FFmpeg's AVColorSpace: BT.709, unspecified, and the two names of BT.601.
_LUMA_SHARES = {1: (0.2126, 0.0722), **dict.fromkeys((2, 5, 6), (0.299, 0.114))}


class Converter:
    """For the frames of one stream. `threads` of 0 uses every core."""

    def __init__(self, stream: av.VideoStream, threads: int) -> None:
        self._aspect, self._threads, self._reformatter = stream.sample_aspect_ratio or 1, threads, VideoReformatter()
        # glibc keeps freed memory only up to twice the largest block that it has freed. Without a large one, it
        # hands each picture's pages back to the system, and faulting them in again costs as much as a face.
        np.empty(_LARGE_BLOCK, np.uint8)

    def width_of(self, frame: av.VideoFrame) -> int:
        return max(round(frame.width * self._aspect), 1)

    def image(self, frame: av.VideoFrame) -> Image:
        # FFmpeg takes longer from 4:2:0 straight to BGR.
        padded = self._reformatter.reformat(frame, width=self.width_of(frame), format="bgra", threads=self._threads)
        image, turns = cv2.cvtColor(padded.to_ndarray(), cv2.COLOR_BGRA2BGR), _quarter_turns(frame)
        return np.asarray(cv2.rotate(image, _TURNS[turns]) if turns else image, np.uint8)

    def picture(self, frame: av.VideoFrame) -> Picture:
        """The usual kinds of frame stay as they are."""
        if frame.format.name not in _PLANAR or frame.colorspace not in _LUMA_SHARES:
            return self.image(frame)
        planes = [np.asarray(plane).reshape(plane.height, plane.line_size)[:, : plane.width] for plane in frame.planes]
        turns, shape = _quarter_turns(frame), (frame.height, self.width_of(frame))
        placements = _placements(shape, planes[0].shape, planes[1].shape, turns)
        colours = _colours(frame.colorspace, frame.color_range == ColorRange.JPEG or "j" in frame.format.name)
        return Planes(planes, placements, colours, shape[::-1] if turns % 2 else shape, partial(self.image, frame))


def _quarter_turns(frame: av.VideoFrame) -> int:
    """Anticlockwise, to make it upright."""
    return round(frame.rotation / 90) % 4


@lru_cache(maxsize=16)
def _placements(shape: tuple[int, int], luma: tuple[int, int], chroma: tuple[int, int], turns: int) -> Floats:
    height, width = shape
    placements = np.array([stretching(columns / width, rows / height)[:2] for rows, columns in (luma, chroma, chroma)])
    for _ in range(turns):
        placements = placements @ [[0, -1, width - 1], [1, 0, 0], [0, 0, 1]]
        height, width = width, height
    return placements


@lru_cache
def _colours(space: int, full_range: bool) -> Floats:
    red, blue = _LUMA_SHARES[space]
    luma = np.array([blue, 1 - red - blue, red])
    encoding = np.array([luma, ([1, 0, 0] - luma) / (2 - 2 * blue), ([0, 0, 1] - luma) / (2 - 2 * red)])
    spans, black = ([255, 255, 255], 0) if full_range else ([219, 224, 224], 16)
    decoding = np.linalg.inv(encoding) * 255 / spans
    return np.column_stack([decoding, -decoding @ [black, 128, 128]])
