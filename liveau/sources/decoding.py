"""Pictures from a camera or stream that FFmpeg has opened, each as soon as it is whole."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from threading import Event
from time import perf_counter

import cv2  # noqa: F401 (before av, or a user's own OpenCV windows hang)

# isort: split
import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from liveau.sources.capture import Shot

SILENCE = 5.0  # seconds without data, after which a source counts as gone
_POLL = 0.002


def decode(container: InputContainer, stop: Event, *, lent: bool = False) -> Generator[Shot, None, None]:
    """`time` is the frame's timestamp, and `clock` when its data arrived. Raises OSError or FFmpegError.

    `lent` says that packets lie in a driver's buffers, which nothing may refer to once the container has closed.
    """
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or not stream.codec_context:
        raise OSError(0, "it holds no video")
    stream.thread_type = "SLICE"  # frame threads would each hold a frame back
    reformatter = VideoReformatter()
    for packet in _packets(container, stream, stop, lent):
        arrival, frames = perf_counter(), []
        with suppress(av.FFmpegError):  # torn frames are ordinary on USB, and when joining a stream midway
            frames = stream.decode(packet)
        for frame in frames:
            width = round(frame.width * (stream.sample_aspect_ratio or 1))
            picture = reformatter.reformat(frame, width=width, format="bgr24", threads=1).to_ndarray()
            image = np.ascontiguousarray(np.rot90(picture, round(frame.rotation / 90)), np.uint8)
            yield Shot(image, arrival if frame.pts is None else float(frame.pts * (stream.time_base or 0)), arrival)


def _packets(
    container: InputContainer, stream: av.VideoStream, stop: Event, lent: bool
) -> Iterator["av.Packet[av.VideoStream]"]:
    heard = perf_counter()
    while not stop.is_set():
        try:
            for packet in container.demux(stream):
                packet = _copied(packet) if lent and packet.size else packet
                yield packet
                heard = perf_counter()
                if stop.is_set():
                    break
            return
        except BlockingIOError:  # how macOS says that the next frame is not there yet
            if perf_counter() - heard > SILENCE:
                raise TimeoutError(0, "it delivers no frames") from None
            stop.wait(_POLL)


def _copied(packet: "av.Packet[av.VideoStream]") -> "av.Packet[av.VideoStream]":
    copy: av.Packet[av.VideoStream] = av.Packet(packet.size)
    copy.update(memoryview(packet))
    copy.pts, copy.time_base = packet.pts, packet.time_base
    return copy
