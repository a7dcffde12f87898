"""Pictures from a camera or stream that FFmpeg has opened, each as soon as it is whole."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from threading import Event
from time import perf_counter
from typing import Any

import cv2  # noqa: F401 (before av, or a user's own OpenCV windows hang)

# isort: split
import av
from av.container import InputContainer

from liveau.sources.capture import Shot
from liveau.sources.conversion import Converter

SILENCE = 5.0  # seconds without data, after which a source counts as gone
_POLL, _NO_WAIT = 0.002, 0.0005  # seconds
_LONGEST_QUEUE = 32  # frames

Packets = Iterator["av.Packet[av.VideoStream]"]


def decode(container: InputContainer, stop: Event, *, camera: bool = False) -> Generator[Shot, None, None]:
    """`time` is the frame's timestamp, and `clock` when its data arrived. Raises OSError or FFmpegError."""
    stream = container.streams.best("video")
    if not isinstance(stream, av.VideoStream) or not stream.codec_context:
        raise OSError(0, "it holds no video")
    stream.thread_type = "SLICE"  # frame threads would each hold a frame back
    converter = Converter(stream, threads=1)
    packets = _packets(container, stream, stop)
    for packet in _fresh_copies(packets, stream.codec_context.codec.intra_only) if camera else packets:
        arrival, frames = perf_counter(), []
        with suppress(av.FFmpegError):  # torn frames are ordinary on USB, and when joining a stream midway
            frames = stream.decode(packet)
        for frame in frames:
            time = arrival if frame.pts is None else float(frame.pts * (stream.time_base or 0))
            yield Shot(converter.image(frame), time, arrival)


def _packets(container: InputContainer, stream: av.VideoStream, stop: Event) -> Packets:
    heard = perf_counter()
    while not stop.is_set():
        try:
            for packet in container.demux(stream):
                yield packet
                del packet  # or a traceback would keep a driver's buffer
                heard = perf_counter()
                if stop.is_set():
                    break
            return
        except BlockingIOError:  # how macOS says that the next frame is not there yet
            if perf_counter() - heard > SILENCE:
                raise TimeoutError(0, "it delivers no frames") from None
            stop.wait(_POLL)


def _fresh_copies(packets: Packets, may_skip: bool) -> Packets:
    """A packet that came without a wait was lying in the driver's queue, and is passed over for a fresh one.

    Copied, because nothing may refer to a driver's buffer once the camera has closed.
    """
    asked, skipped = perf_counter(), 0
    for packet in packets:
        queued = may_skip and skipped < _LONGEST_QUEUE and perf_counter() - asked < _NO_WAIT
        skipped = skipped + 1 if queued else 0
        if packet.size and not queued:
            copy: av.Packet[Any] = av.Packet(packet.size)
            copy.update(bytes(packet))
            copy.pts, copy.time_base = packet.pts, packet.time_base
            yield copy
        del packet
        asked = perf_counter()
