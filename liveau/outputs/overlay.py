"""Pictures with the measurements drawn in, as a video that plays in a browser, with the recording's sound."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import cv2  # before av, or a user's own OpenCV windows hang

# isort: split
import av
import numpy as np
from av.container import OutputContainer

from liveau.records import Frame, Image

_TICK = Fraction(1, 90_000)
_LONGEST_SIDE = 3840  # browsers refuse larger H.264
# Without B-frames, parts join at any frame rate. Any slower preset takes longer than measuring does,
# and a constant quantiser spares the encoder a trial of each frame.
_ENCODER = {"qp": "26", "preset": "ultrafast", "bf": "0", "x264-params": "deblock=0,0", "threads": "1"}
# The matrix is BT.601's, as OpenCV converts with it several times as fast as FFmpeg does with any.
_COLOURS = {"colorspace": "smpte170m", "color_primaries": "bt709", "color_trc": "bt709", "color_range": "tv"}
_BROWSER_SOUND = {"aac", "mp3"}  # copied as it is; anything else becomes AAC
_SOUND_RATE, _LOWEST_COPIED_RATE = 48_000, 16_000  # MP4 takes no slower MP3


class Sound(NamedTuple):
    """An overlay's sound: the file that may hold it, and that file's times at which the overlay begins and ends."""

    path: Path
    start: float
    end: float
    damaged: bool = False


class Part(NamedTuple):
    path: Path
    start: float  # its first frame's time in the recording


def write_picture(path: Path, image: Image) -> None:
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())  # imwrite cannot take every name on Windows


def write_part(path: Path, frames: Iterable[Frame], size: tuple[int, int], rate: float) -> Part:
    """H.264 in MP4, of about this width and height. Each frame keeps its time, counted from the first."""
    remaining = iter(frames)
    first = next(remaining)
    shrink = min(_LONGEST_SIDE / max(size), 1)
    width, height = (max(round(side * shrink / 2), 1) * 2 for side in size)  # H.264 needs even sides
    with av.open(str(path.absolute()), "w", "mp4") as output:
        video = output.add_stream("libx264", Fraction(rate).limit_denominator(1001), _ENCODER | _COLOURS)
        video.width, video.height, video.pix_fmt = width, height, "yuv420p"
        video.time_base = video.codec_context.time_base = _TICK

        def encoded() -> "Iterator[av.Packet[av.VideoStream]]":
            stamp = -1
            for frame in chain([first], remaining):
                image = frame.image
                if image.shape[:2] != (height, width):
                    image = np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
                planes = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), np.uint8)
                picture = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
                stamp = max(round((frame.time - first.time) / _TICK), stamp + 1)  # MP4 allows no repeated time
                picture.pts, picture.time_base = stamp, _TICK
                yield from video.encode(picture)
            yield from video.encode()

        for packet in encoded():
            packet.duration = round(1 / rate / packet.time_base)  # or players drop the last frame
            output.mux(packet)
    return Part(path, first.time)


def join_parts(path: Path, parts: Sequence[Part], sound: Sound | None) -> None:
    """One video, without encoding its pictures again."""
    with ExitStack() as stack:
        output = stack.enter_context(av.open(str(path.absolute()), "w", "mp4", {"movflags": "+faststart"}))
        with av.open(str(parts[0].path.absolute())) as first:
            video = output.add_stream_from_template(first.streams.video[0])
        video.time_base = _TICK
        sounds = _open_sound(sound, output, stack) if sound else iter(())
        waiting = next(sounds, None)
        for stamp, packet in _packets(parts):
            packet.stream, packet.pts, packet.dts = video, stamp, stamp
            output.mux(packet)
            while waiting is not None and (waiting.pts or 0) * waiting.time_base <= stamp * _TICK:
                output.mux(waiting)
                waiting = next(sounds, None)
        output.mux([] if waiting is None else [waiting, *sounds])


def _packets(parts: Sequence[Part]) -> "Iterator[tuple[int, av.Packet[av.VideoStream]]]":
    stamp = -1
    for part in parts:
        offset = round((part.start - parts[0].start) / _TICK)
        with av.open(str(part.path.absolute())) as container:
            for packet in container.demux(container.streams.video[0]):
                if packet.pts is not None:
                    stamp = max(offset + packet.pts, stamp + 1)
                    yield stamp, packet


def _open_sound(sound: Sound, output: OutputContainer, stack: ExitStack) -> "Iterator[av.Packet[av.AudioStream]]":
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
    """The sound between two times, with its times counted from the overlay's start."""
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
    """The decoded sound, in one format throughout, though a broadcast may change between stereo and surround."""
    resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}
    for packet in packets:
        with suppress(av.FFmpegError):
            for frame in packet.decode():
                kind = frame.format.name, frame.layout.name, frame.sample_rate
                if kind not in resamplers:
                    resamplers[kind] = av.AudioResampler("fltp", "stereo", _SOUND_RATE)
                yield from resamplers[kind].resample(frame)
