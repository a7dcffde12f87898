"""Footage of any size and length, made from a few clips of one face each."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from liveau.records import Image
from liveau.sources.files import read_frames
from liveau.vision.tracker import Tracker

RATE = 30
SIZES = {"480p": (640, 480), "1080p": (1920, 1080), "4K": (3840, 2160)}
_FACE_SHARE = 0.45  # of a cell's height, as at a desk


class Sitter:
    """A clip, played forwards and backwards without end."""

    def __init__(self, path: Path) -> None:
        images = [frame.image for frame in read_frames(path)]
        self._images, self._box = images + images[-2:0:-1], Tracker(1).update(images[0], 0.0)[0].box

    def picture(self, frame: int, width: int, height: int) -> Image:
        x, y, across, down = self._box
        zoom = _FACE_SHARE * height / down
        placing = np.array(
            [[zoom, 0, width / 2 - zoom * (x + across / 2)], [0, zoom, height / 2 - zoom * (y + down / 2)]]
        )
        image = self._images[frame % len(self._images)]
        return cv2.warpAffine(image, placing, (width, height), borderMode=cv2.BORDER_REPLICATE)


def scene(
    sitters: Sequence[Sitter], size: str, faces: int = 1, *, covered=False, cuts=False, busy=False
) -> Iterator[Image]:
    """With a sensor's noise, since clean pictures decode and compare unfairly fast."""
    (width, height), random = SIZES[size], np.random.default_rng(0)
    noise = [random.integers(0, 6, (height, width, 3), np.uint8) for _ in range(5)]
    room = cv2.resize(random.integers(40, 220, (9, 12, 3), np.uint8), (width, height), interpolation=cv2.INTER_CUBIC)
    rows = 1 if faces < 3 else 2
    columns = -(-faces // rows)
    for frame in range(10**9):
        shot, image = frame // RATE if cuts else 0, room.copy()
        for place in range(faces):
            down, across = height // rows, width // columns
            top, left = place // columns * down, place % columns * across
            sitter = sitters[(place + shot) % len(sitters)]
            image[top : top + down, left : left + across] = sitter.picture(frame + 17 * place, across, down)
        if covered:  # a card that sweeps over the mouth
            left = int(width / 2 + height * (0.12 * np.sin(frame / 9) - 0.16))
            image[int(0.55 * height) : int(0.8 * height), left : left + height // 3] = 60, 120, 200
        if busy:  # a board that crosses the room, so that every frame needs a look
            left = frame * width // 40 % width
            image[height // 4 :, left : left + width // 5] = 30
        yield cv2.add(cv2.convertScaleAbs(image, alpha=0.55) if shot % 2 else image, noise[frame % len(noise)])


def write_video(path: Path, images: Iterable[Image], seconds: int, megabits: float) -> Path:
    """H.264. Beyond ten seconds the packets repeat, which saves minutes of encoding."""
    short = path.with_stem(f"{path.stem}-short")
    with av.open(str(short), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "b": f"{megabits}M", "g": str(2 * RATE)})
        for image in islice(images, min(seconds, 10) * RATE):
            if not stream.codec_context.is_open:
                stream.height, stream.width = image.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
    repeat_clip(short, path, seconds / 60)
    return path


def repeat_clip(clip: Path, path: Path, minutes: float) -> int:
    """Returns the number of frames."""
    with av.open(str(clip)) as source, av.open(str(path), "w") as target:
        original = source.streams.video[0]
        stream, length = target.add_stream_from_template(original), original.duration
        packets = [packet for packet in source.demux(original) if packet.size]
        rounds = max(round(minutes * 60 / (length * original.time_base)), 1)
        for start in range(0, rounds * length, length):
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.pts, copy.dts, copy.duration = packet.pts + start, packet.dts + start, packet.duration
                copy.stream, copy.time_base, copy.is_keyframe = stream, original.time_base, packet.is_keyframe
                target.mux(copy)
    return rounds * len(packets)
