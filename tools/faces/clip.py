"""Rendered faces over time: events with onsets and offsets, a swaying head, and H.264 files."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np

from liveau.records import Image
from tools.faces.actor import Expression
from tools.faces.camera import Shot
from tools.faces.repertoire import pose_event

_RAMP = 0.25  # of an event, at each end


def play(events: Iterable[tuple[float, float, dict[int, float]]], rate: float) -> Iterator[Expression]:
    """Each event is seconds of rest, seconds of movement, and its peak levels."""
    for rest, duration, peaks in events:
        yield from (Expression() for _ in range(round(rest * rate)))
        count = round(duration * rate)
        for progress in (np.arange(count) + 0.5) / count:
            ramp = min(progress / _RAMP, (1 - progress) / _RAMP, 1)
            yield pose_event(peaks, float(ramp * ramp * (3 - 2 * ramp)))


def swayed(shot: Shot, time: float, phase: float = 0.0) -> Shot:
    """By 10 degrees of yaw and 5 of pitch."""
    return shot._replace(yaw=10 * float(np.sin(1.1 * time + phase)), pitch=5 * float(np.sin(0.7 * time + 2 * phase)))


def write_video(path: Path, images: Iterable[Image], rate: int, quality: int = 23, preset: str = "veryfast") -> None:
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate, {"crf": str(quality), "preset": preset, "threads": "1"})
        for number, image in enumerate(images):
            if not number:
                stream.height, stream.width = image.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="bgr24")))
        container.mux(stream.encode())
