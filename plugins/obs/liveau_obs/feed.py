"""Transparent pictures for OBS's media source: raw BGRA in a NUT stream, over TCP on loopback."""

import socket
from contextlib import suppress
from fractions import Fraction
from itertools import count
from math import inf
from threading import Condition, Thread
from time import monotonic

import av
import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint32]  # (height, width), each pixel's bytes in BGRA order

# Stamps advance far slower than the clock. OBS then finds every frame overdue, shows it at once and builds no queue.
_STAMP = Fraction(1, 1000)
_HEARTBEAT = 0.5  # seconds after which a frame is repeated
_OBS_PATIENCE = 2  # seconds. After two such silences OBS clears the picture, as when liveau is suspended.
_SEND_PATIENCE, _FAREWELL = 10, 1  # seconds
_FIRST_FRAMES, _HURRY = 3, 0.01  # OBS's own thread may be waiting for these, and for the last ones


class Feed:
    """Serves one reader at a time, from a thread. A slow reader skips to the newest frame."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.size = size
        self.has_had_reader = False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(_HEARTBEAT)
        self.url = f"tcp://127.0.0.1:{self._listener.getsockname()[1]}?timeout={_OBS_PATIENCE * 10**6}"
        self._blank = self._frame = self.new_frame()
        self._changed, self._end = Condition(), inf
        self._thread = Thread(target=self._serve, name="liveau overlay", daemon=True)
        self._thread.start()

    def new_frame(self) -> Frame:
        return np.zeros(self.size[::-1], np.uint32)

    def show(self, frame: Frame | None) -> None:
        with self._changed:
            last, self._frame = self._frame, self._blank if frame is None else frame
            if self._frame is not last or self._end < inf:
                self._changed.notify()

    def close(self) -> None:
        """Stop serving, and let OBS hang up first.

        If the stream just ends, OBS retries it, and stalls when it is told not to.
        """
        self._end = monotonic() + _FAREWELL
        self.show(None)
        self._thread.join(2 * _FAREWELL)

    def _serve(self) -> None:
        with self._listener:
            while self._end == inf:
                with suppress(OSError), self._listener.accept()[0] as reader:
                    self.has_had_reader = True
                    reader.settimeout(_SEND_PATIENCE)
                    reader.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    self._stream_to(reader)

    def _stream_to(self, reader: socket.socket) -> None:
        # PyAV writes to memory, because it cannot pass on a socket's errors cleanly.
        written = _Chunks()
        with av.open(written, "w", "nut", {"flush_packets": "1", "write_index": "0"}, buffer_size=1 << 20) as container:
            stream = container.add_stream("rawvideo", 30)
            assert isinstance(stream, av.VideoStream)
            (stream.width, stream.height), stream.pix_fmt, stream.time_base = self.size, "bgra", _STAMP
            frame = None
            for number in count():
                if (frame := self._next_frame(frame, hurry=number < _FIRST_FRAMES)) is None:
                    return
                packet = av.Packet(frame.data.cast("B"))
                packet.stream, packet.time_base, packet.is_keyframe = stream, _STAMP, True
                packet.pts = packet.dts = number
                container.mux(packet)
                while written:
                    reader.sendall(written.pop(0))

    def _next_frame(self, last: Frame | None, hurry: bool) -> Frame | None:
        with self._changed:
            if self._frame is last:
                self._changed.wait(_HURRY if hurry or self._end < inf else _HEARTBEAT)
            return self._frame if monotonic() < self._end else None


class _Chunks(list[bytes]):
    write = list.append
