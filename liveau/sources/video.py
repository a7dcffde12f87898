"""Video files, frame by frame, upright and with their true times."""

import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from types import TracebackType
from typing import NamedTuple

import cv2  # noqa: F401 (before av, or a user's own OpenCV windows hang)

# isort: split
import av

from liveau.errors import InputError
from liveau.pictures import Picture, RawFrame
from liveau.sources.containers import ends_early
from liveau.sources.conversion import Converter

LONGEST_SIDE = 8192  # pixels; 8K video has 7680

_TEXT_CODECS = {"ansi", "bintext", "idf", "xbin"}  # FFmpeg plays text files as terminal art
_USUAL_RATE = 25


class Entry(NamedTuple):
    """A way into the middle of a video. Stamps are in the stream's own time base."""

    seek_stamp: int  # somewhat before the keyframe, since seeking is not exact in every container
    keyframe_stamp: int
    origin: int  # the stamp of the video's first frame
    number: int  # of the piece's first frame


class Piece(NamedTuple):
    """The frames from `start` up to but not including `end` seconds, after a lead-in that begins at `lead`."""

    start: float = -math.inf
    end: float = math.inf
    lead: float = -math.inf
    entry: Entry | None = None


class VideoFile:
    """Read once. A damaged file gives its good frames, then raises InputError.

    `threads` is for decoding; 0 uses every core.
    """

    def __init__(self, path: Path, threads: int = 0) -> None:
        self._path, self._threads = path, threads
        try:
            # An absolute path cannot be mistaken for a URL, and a playlist may not reach the network.
            options = {"protocol_whitelist": "file"}
            self._container = av.open(str(path.absolute()), options=options, metadata_errors="replace")
        except av.FFmpegError as error:
            cause = "it is cut short, and its index is lost" if ends_early(path) else error.strerror
            raise InputError(f"cannot read {path} as a video or photo: {cause}") from error
        try:
            stream = self._container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or not stream.codec_context or stream.name in _TEXT_CODECS:
                raise InputError(f"{path} holds no video")
            self._check_size(stream.width, stream.height)
        except InputError:
            self._container.close()
            raise
        self._stream = stream
        stream.thread_type, stream.thread_count = "AUTO", threads
        # AVI stores no times of showing. A frame takes the decoding time at which it came out, a constant step late.
        self.stamps_lag = self._container.format.name == "avi"
        self._converter = Converter(stream, threads)
        self.origin: int | None = None  # the first frame's stamp, once that is decoded
        self.time_base = float(stream.time_base or 1)
        self.rate = float(stream.guessed_rate or _USUAL_RATE)
        self.duration = (self._container.duration or 0) / av.time_base  # seconds; 0 if unknown

    def __enter__(self) -> "VideoFile":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._container.close()

    def read(self, piece: Piece) -> Iterator[RawFrame]:
        """The piece's lead-in, whose numbers are negative, and then its frames."""
        entry, inside, led_in = piece.entry, False, False
        number = entry.number if entry else 0
        faults: list[str] = []
        for decoded, time in self._timed(entry, faults):
            if not inside and time < piece.start:
                faults.clear()  # what is wrong before the piece is no part of it
                number, led_in = number + (entry is None), True
                if time >= piece.lead:
                    yield RawFrame(self._upright(decoded), -1, time)
            elif time >= piece.end or (entry and not led_in):
                break
            else:
                yield RawFrame(self._upright(decoded), number, time)
                inside, number = True, number + 1
        else:
            if ends_early(self._path):
                faults.insert(0, "it is shorter than its header says")
        if entry and not led_in:  # the keyframe did not give a whole picture in time, as with intra refresh
            with VideoFile(self._path, self._threads) as whole:
                yield from whole.read(piece._replace(entry=None))
        elif faults:
            raise InputError(f"{self._path} is damaged or cut short ({faults[0]})")
        elif not number:
            raise InputError(f"{self._path} holds no frames")

    def stamps(self) -> tuple[list[int | None], list[int]]:
        """Without decoding: each frame's stamp in stored order, and the places of the keyframes."""
        stamps: list[int | None] = []
        keyframes = []
        for packet in self._packets(None, []):
            if not packet.is_discard:
                if packet.is_keyframe:
                    keyframes.append(len(stamps))
                stamps.append(self._stamp(packet))
        return stamps, keyframes

    def _stamp(self, item: "av.VideoFrame | av.Packet[av.VideoStream]") -> int | None:
        return item.dts if self.stamps_lag else item.pts

    def _timed(self, entry: Entry | None, faults: list[str]) -> Iterator[tuple[av.VideoFrame, float]]:
        time, self.origin = -1 / self.rate, entry.origin if entry else None
        for decoded in self._decode(entry, faults):
            if (stamp := self._stamp(decoded)) is None:  # a raw stream has a rate, but no timestamps
                time += 1 / self.rate
            else:
                self.origin = stamp if self.origin is None else self.origin
                time = (stamp - self.origin) * self.time_base
            if decoded.is_corrupt:
                faults.append(f"a frame at {time:.1f} s is incomplete")
            yield decoded, round(time, 6)

    def _packets(self, entry: Entry | None, faults: list[str]) -> "Iterator[av.Packet[av.VideoStream]]":
        try:
            if entry:
                self._container.seek(entry.seek_stamp, stream=self._stream)
            for packet in self._container.demux(self._stream):
                if entry and packet.is_keyframe and (self._stamp(packet) or 0) >= entry.keyframe_stamp:
                    entry = None
                if packet.size and not entry:
                    yield packet
        except av.FFmpegError as error:
            faults.append(str(error.strerror))

    def _decode(self, entry: Entry | None, faults: list[str]) -> Iterator[av.VideoFrame]:
        """Every frame that can be decoded. What went wrong on the way is added to `faults`."""
        for packet in chain(self._packets(entry, faults), [None]):
            if packet is not None and packet.is_corrupt:
                faults.append("a frame is incomplete")
            try:
                yield from self._stream.decode(packet)
            except av.FFmpegError as error:
                faults.append(str(error.strerror))

    def _upright(self, decoded: av.VideoFrame) -> Picture:
        self._check_size(self._converter.width_of(decoded), decoded.height)
        return self._converter.picture(decoded)

    def _check_size(self, width: int, height: int) -> None:
        if max(width, height) > LONGEST_SIDE:
            raise InputError(f"{self._path} is {width} x {height} pixels: the limit for video is {LONGEST_SIDE} a side")
