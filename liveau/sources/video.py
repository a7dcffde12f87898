"""Video files, frame by frame, upright and with their true times."""

import math
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path
from types import TracebackType
from typing import NamedTuple, TypeAlias

import cv2  # noqa: F401 (before av, or a user's own OpenCV windows hang)

# isort: split
import av
from av.container import InputContainer
from av.stream import Disposition

from liveau.errors import InputError
from liveau.pictures import Picture, RawFrame
from liveau.sources.containers import find_damage
from liveau.sources.conversion import Converter

Packet: TypeAlias = "av.Packet[av.VideoStream]"

LONGEST_SIDE = 8192  # pixels; 8K video has 7680

_TEXT_CODECS = {"ansi", "bintext", "idf", "xbin"}  # FFmpeg plays text files as terminal art
_USUAL_RATE = 25
_JOIN_PACKETS = 3
_AVI_CHUNK_HEADER = 8  # bytes
_LONGEST_JITTER = 0.25  # seconds; timestamps that go further back have started again
_STARTING_AT_ZERO = "mov", "matroska"  # other containers' clocks begin anywhere, and players count from their start


class Entry(NamedTuple):
    """A way into the middle of a video. Stamps are in the stream's own time base."""

    seek_stamp: int  # somewhat before the keyframe, since seeking is not exact in every container
    keyframe_stamp: int | None  # None for the first that comes
    origin: int  # the stamp of the video's first frame
    number: int  # of the piece's first frame


class Piece(NamedTuple):
    """The frames from `start` up to but not including `end` seconds, after a lead-in that begins at `lead`."""

    start: float = -math.inf
    end: float = math.inf
    lead: float = -math.inf
    entry: Entry | None = None
    is_last: bool = True  # of those that are read, so it answers for the file's structure up to its end
    origin: int | None = None  # the stamp of the video's first frame, if its stamps allow seeking


def _main_stream(container: InputContainer, path: Path) -> tuple[av.VideoStream, tuple[str, ...]]:
    """The video stream to measure, and a warning if there are others. Cover art is no video."""
    pictures = [
        stream for stream in container.streams.video if stream.codec_context and stream.name not in _TEXT_CODECS
    ]
    videos = [stream for stream in pictures if not stream.disposition & Disposition.attached_pic]
    if not videos:
        raise InputError(f"{path} holds no video" + ", only cover art" * bool(pictures))
    best = container.streams.best("video")
    main = next((stream for stream in videos if best and stream.index == best.index), videos[0])
    warning = (
        f"only one of its {len(videos)} video streams is measured (stream {main.index}): save each as its own file"
    )
    return main, (warning,) * (len(videos) > 1)


def _is_stray(before: int | None, stamp: int, after: int | None) -> bool:
    """Whether one stamp is out of line with its two neighbours."""
    return before is not None and after is not None and before < after and not before <= stamp <= after


class VideoFile:
    """A video that can be read once. A damaged file gives its good frames, then raises InputError.

    `threads` is for decoding; 0 uses every core. `warnings` name what is in the file and is not read.
    """

    def __init__(self, path: Path, threads: int = 0) -> None:
        self._path, self._threads = path, threads
        try:
            # An absolute path cannot be mistaken for a URL, and a playlist may not reach the network.
            options = {"protocol_whitelist": "file"}
            self._container = av.open(str(path.absolute()), options=options, metadata_errors="replace")
        except av.FFmpegError as error:
            damage = find_damage(path)
            cause = "it is cut short, and its index is lost" if damage and damage.cut_short else error.strerror
            raise InputError(f"cannot read {path} as a video or photo: {cause}") from error
        try:
            stream, self.warnings = _main_stream(self._container, path)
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
        self._place: float = 0  # how many bytes have been read
        self.time_base = float(stream.time_base or 1)
        self.rate = float(stream.guessed_rate or _USUAL_RATE)
        self.duration = (self._container.duration or 0) / av.time_base  # seconds; 0 if unknown
        from_zero = self._container.format.name.startswith(_STARTING_AT_ZERO)
        self.clock_start = 0.0 if from_zero else (self._container.start_time or 0) / av.time_base  # a player's 0:00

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
            self._place = math.inf
        if piece.is_last and (damage := find_damage(self._path)) and damage.place < self._place:
            faults.insert(0, str(damage))
        if entry and not led_in:  # the keyframe did not give a whole picture in time, as with intra refresh
            with VideoFile(self._path, self._threads) as whole:
                yield from whole.read(piece._replace(entry=None))
        elif faults:
            raise InputError(f"{self._path} is damaged or cut short ({faults[0]})")
        elif not number:
            raise InputError(f"{self._path} holds no frames")

    def stamps(self) -> tuple[list[int | None], list[int]]:
        """Without decoding: each frame's stamp in stored order, and the places of the keyframes.

        A frame at which the stamps start again has None, like one without a stamp.
        """
        stamps: list[int | None] = []
        keyframes, before = [], None
        for packet in self._packets(None, []):
            if not packet.is_discard:
                if packet.is_keyframe:
                    keyframes.append(len(stamps))
                stamps.append(None if self._starts_again(before, packet) else self._stamp(packet))
                before = packet
        return stamps, keyframes

    def _starts_again(self, before: "Packet | None", packet: Packet) -> bool:
        if before is None or before.dts is None or packet.dts is None:
            return False
        return (before.dts - packet.dts) * self.time_base > _LONGEST_JITTER

    def _stamp(self, item: "av.VideoFrame | Packet") -> int | None:
        return item.dts if self.stamps_lag else item.pts

    def _timed(self, entry: Entry | None, faults: list[str]) -> Iterator[tuple[av.VideoFrame, float]]:
        """Each frame with its seconds since the first, which never go back.

        Where stamps are missing or start again, as in two recordings joined end to end, time goes on at the usual rate.
        """
        step, self.origin = 1 / self.rate, entry.origin if entry else None
        time, shift, last = -step, 0.0, None
        for decoded, following in pairwise(chain(self._decode(entry, faults), [None])):
            stamp, coming = (None if frame is None else self._stamp(frame) for frame in (decoded, following))
            if stamp is None or _is_stray(last, stamp, coming):
                time += step
            else:
                if self.origin is None:
                    self.origin, shift = stamp, time + step
                stated, last = (stamp - self.origin) * self.time_base + shift, stamp
                if stated < time - _LONGEST_JITTER:
                    stated, shift = time + step, shift + time + step - stated
                time = max(time, stated)
            if decoded is not None:
                if decoded.is_corrupt:
                    faults.append(f"a frame at {time:.1f} s is incomplete")
                yield decoded, round(time, 6)

    def _packets(self, entry: Entry | None, faults: list[str]) -> Iterator[Packet]:
        try:
            if entry:
                self._container.seek(entry.seek_stamp, stream=self._stream)
            packets = (packet for packet in self._container.demux(self._stream) if packet.size)
            for packet in self._as_indexed(packets, faults) if self.stamps_lag else packets:
                if entry and packet.is_keyframe:
                    wanted = entry.keyframe_stamp
                    entry = None if wanted is None or (self._stamp(packet) or 0) >= wanted else entry
                if not entry:
                    self._place = max(self._place, packet.pos or 0)
                    yield packet
        except av.FFmpegError as error:
            faults.append(str(error.strerror))

    def _as_indexed(self, packets: Iterator[Packet], faults: list[str]) -> Iterator[Packet]:
        """An AVI's packets with its index's times. FFmpeg counts packets, so a lost one would shift all the rest."""
        indexed = {listed.pos + _AVI_CHUNK_HEADER: listed.timestamp for listed in self._stream.index_entries}
        lost, place = 0, -1
        for packet in packets:
            place = packet.pos or 0
            if packet.dts is not None:
                if (missing := indexed.get(place, packet.dts + lost) - packet.dts) > lost:
                    faults.append(f"frames before {(packet.dts + missing) * self.time_base:.1f} s are missing")
                    lost = missing
                packet.dts += lost
            yield packet
        if place in indexed and place < max(indexed):
            faults.append("its last frames are missing")

    def _decode(self, entry: Entry | None, faults: list[str]) -> Iterator[av.VideoFrame]:
        """Every frame that can be decoded. What went wrong on the way is added to `faults`."""
        before, patience = None, 0
        for packet in chain(self._packets(entry, faults), [None]):
            # The packets just before the join of two transport streams are called corrupt, though they are whole.
            if packet is not None and self._starts_again(before, packet):
                patience = 0
            elif patience == 1 or (patience and packet is None):
                faults.append("a frame is incomplete")
            before, patience = (
                packet,
                max(patience - 1, 0) or _JOIN_PACKETS * (packet is not None and packet.is_corrupt),
            )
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
