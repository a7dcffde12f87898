"""Inputs that the tests make."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

FAST = {
    "libx264": {"preset": "veryfast", "crf": "18"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8"},
    "libsvtav1": {"preset": "12"},
}
SOUND_RATE = 48_000


def write_video(path, images, *, rate=30, times=None, codec="libx264", pixels="yuv420p", beep=None, **settings):
    """`times` are in seconds. `beep` is a sound codec and the time at which silence gives way to a tone."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=settings.pop("muxer", {})) as container:
        options = {"g": "20", "b": "1000000"} | FAST.get(codec, {}) | settings.pop("options", {})
        stream = container.add_stream(codec, rate, options)
        (stream.height, stream.width), stream.pix_fmt = images[0].shape[:2], pixels
        for name, value in settings.items():
            setattr(stream.codec_context, name, value)
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if beep:
            _add_beep(container, *beep, len(images) / rate)
        for number, image in enumerate(images):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            frame.pts = number if times is None else round(1000 * times[number])
            frame.time_base = Fraction(1, rate if times is None else 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def _add_beep(container, codec, onset, seconds):
    stream = container.add_stream(codec, SOUND_RATE, layout="mono")
    times = np.arange(round(seconds * SOUND_RATE)) / SOUND_RATE
    samples = (0.5 * np.sin(2 * np.pi * 440 * times) * (times >= onset)).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    frame.sample_rate, frame.pts = SOUND_RATE, 0
    container.mux([*stream.encode(frame), *stream.encode()])


def beep_time(path):
    with av.open(str(path)) as container:
        for frame in container.decode(audio=0):
            if len(loud := np.flatnonzero(np.abs(frame.to_ndarray()[0]) > 0.1)):
                return frame.time + loud[0] / frame.sample_rate
    return None


def restamp(source, target, stamps):
    """The same packets with other times, in milliseconds."""
    with av.open(str(source)) as old, av.open(str(target), "w", options={"avoid_negative_ts": "disabled"}) as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet, stamp in zip(old.demux(video=0), stamps, strict=False):
            packet.stream, packet.time_base = stream, Fraction(1, 1000)
            packet.pts = packet.dts = stamp
            new.mux(packet)
    return target


def mark_rotated(path, clockwise):
    """Set an MP4 track's matrix as a phone does: the player must turn the picture this far."""
    content = bytearray(path.read_bytes())
    cos, sin = (round(f(np.radians(clockwise))) << 16 for f in (np.cos, np.sin))
    struct.pack_into(">5i", content, content.rindex(b"tkhd") + 44, cos, sin, 0, -sin, cos)
    path.write_bytes(content)
    return path


def write_photo(path, image, orientation=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = cv2.imencode(path.suffix, image)[1].tobytes()
    if orientation:
        exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, orientation, 0, 0)
        content = content[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + content[2:]
    path.write_bytes(content)
    return path


def cut_short(path, share=0.7):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * share) | 1])
    return path


def scene(size, *placed):
    """Pictures pasted on grey at (x, y), later ones in front."""
    canvas = np.full((size[1], size[0], 3), 128, np.uint8)
    for image, x, y in placed:
        canvas[y : y + image.shape[0], x : x + image.shape[1]] = image
    return canvas


def scaled(image, factor):
    return cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
