"""Video files, frame by frame, upright and with their true times."""

from collections.abc import Iterator
from pathlib import Path
from types import TracebackType

import cv2  # before av, or a user's own OpenCV windows hang

# isort: split
import av
import numpy as np
from av.video.reformatter import VideoReformatter

from liveau.errors import InputError
from liveau.records import Frame, Image

_TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}
_TEXT_CODECS = {"ansi", "bintext", "idf", "xbin"}  # FFmpeg plays text files as terminal art
_USUAL_RATE = 25


class VideoFile:
    """Iterate once. A damaged file gives its good frames, then raises InputError."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            # An absolute path cannot be mistaken for a URL, and a playlist may not reach the network.
            self._container = av.open(str(path.absolute()), options={"protocol_whitelist": "file"})
        except av.FFmpegError as error:
            raise InputError(f"cannot read {path} as a video or photo: {error.strerror}") from error
        stream = self._container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or not stream.codec_context or stream.name in _TEXT_CODECS:
            self._container.close()
            raise InputError(f"{path} holds no video")
        self._stream = stream
        stream.thread_type = "AUTO"
        self._step = 1 / float(stream.guessed_rate or _USUAL_RATE)
        self._reformatter = VideoReformatter()
        self.duration = (self._container.duration or 0) / av.time_base  # seconds; 0 if unknown

    def __enter__(self) -> "VideoFile":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._container.close()

    def __iter__(self) -> Iterator[Frame]:
        number, start, time = 0, None, -self._step
        faults: list[str] = []
        for decoded in self._decode(faults):
            if decoded.pts is None:  # a raw stream has a rate, but no timestamps
                time += self._step
            else:
                start = decoded.time if start is None else start
                time = decoded.time - start
            yield Frame(self._upright(decoded), number, time)
            number += 1
        if faults:
            raise InputError(f"{self._path} is damaged or cut short ({faults[0]}); {number} frames could be read")
        if not number:
            raise InputError(f"{self._path} holds no frames")

    def _decode(self, faults: list[str]) -> Iterator[av.VideoFrame]:
        """Every frame that can be decoded. What went wrong on the way is added to `faults`."""
        packets = 0
        try:
            for packet in self._container.demux(self._stream):
                if not packet.size:
                    continue
                packets += 1
                if packet.is_corrupt:
                    faults.append("a frame is incomplete")
                yield from self._decode_packet(packet, faults)
        except av.FFmpegError as error:
            faults.append(str(error.strerror))
        yield from self._decode_packet(None, faults)

    def _decode_packet(self, packet: "av.Packet[av.VideoStream] | None", faults: list[str]) -> list[av.VideoFrame]:
        try:
            frames = self._stream.decode(packet)
        except av.FFmpegError as error:
            faults.append(str(error.strerror))
            return []
        for frame in frames:
            frame.time_base = self._stream.time_base
        return frames

    def _upright(self, decoded: av.VideoFrame) -> Image:
        width = round(decoded.width * (self._stream.sample_aspect_ratio or 1))
        image = self._reformatter.reformat(decoded, width=width, format="bgr24").to_ndarray()
        turn = _TURNS.get(round(decoded.rotation) % 360)
        return np.asarray(image if turn is None else cv2.rotate(image, turn), np.uint8)
