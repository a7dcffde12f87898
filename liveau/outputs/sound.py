"""A recording's sound, carried over into its overlay."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import cv2  # noqa: F401 (before av, or a user's own OpenCV windows hang)

# isort: split
import av
from av.container import OutputContainer

_BROWSER_SOUND = {"aac", "mp3"}  # copied as it is; anything else becomes AAC
_SOUND_RATE, _LOWEST_COPIED_RATE = 48_000, 16_000  # MP4 takes no slower MP3


class Sound(NamedTuple):
    """The file that may hold it, and that file's times at which the overlay begins and ends."""

    path: Path
    start: float
    end: float
    damaged: bool = False


def open_sound(sound: Sound, output: OutputContainer, stack: ExitStack) -> "Iterator[av.Packet[av.AudioStream]]":
    """Add a stream to `output`, if there is any sound, and return its packets."""
    options = {"protocol_whitelist": "file"}
    source = stack.enter_context(av.open(str(sound.path.absolute()), options=options, metadata_errors="replace"))
    stream = source.streams.best("audio")
    if not isinstance(stream, av.AudioStream) or not stream.codec_context:
        return iter(())
    packets = _between(source.demux(stream), sound)
    # Transport streams frame their sound in a way that MP4 does not take.
    fits = stream.codec_context.codec.canonical_name in _BROWSER_SOUND and source.format.name not in ("mpegts", "avi")
    if fits and stream.codec_context.sample_rate >= _LOWEST_COPIED_RATE and not sound.damaged:
        return _copied(packets, output.add_stream_from_template(stream))
    return _encoded(packets, output.add_stream("aac", _SOUND_RATE, layout="stereo"))


def _between(packets: "Iterator[av.Packet[av.AudioStream]]", sound: Sound) -> "Iterator[av.Packet[av.AudioStream]]":
    """With their times counted from the overlay's start."""
    last = None
    with suppress(av.FFmpegError):  # damage to the file is reported with its table
        for packet in packets:
            if packet.pts is None or (last is not None and packet.pts <= last):
                continue
            if packet.pts * packet.time_base >= sound.end:
                return
            last = packet.pts
            packet.pts = packet.dts = last - round(sound.start / packet.time_base)
            if packet.pts + (packet.duration or 0) >= 0:
                yield packet


def _copied(
    packets: "Iterator[av.Packet[av.AudioStream]]", target: av.AudioStream
) -> "Iterator[av.Packet[av.AudioStream]]":
    for packet in packets:
        packet.stream = target
        yield packet


def _encoded(
    packets: "Iterator[av.Packet[av.AudioStream]]", target: av.AudioStream
) -> "Iterator[av.Packet[av.AudioStream]]":
    last = None
    for frame in chain(_decoded(packets), [None]):
        for packet in target.encode(frame):
            if last is None or (packet.dts or 0) > last:
                last = packet.dts
                yield packet


def _decoded(packets: "Iterator[av.Packet[av.AudioStream]]") -> Iterator[av.AudioFrame]:
    """In one format throughout, though a broadcast may change between stereo and surround."""
    resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}
    for packet in packets:
        with suppress(av.FFmpegError):
            for frame in packet.decode():
                kind = frame.format.name, frame.layout.name, frame.sample_rate
                if kind not in resamplers:
                    resamplers[kind] = av.AudioResampler("fltp", "stereo", _SOUND_RATE)
                yield from resamplers[kind].resample(frame)
