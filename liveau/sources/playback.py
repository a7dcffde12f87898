"""A file played in real time, as if it were a camera."""

from collections.abc import Iterator
from pathlib import Path
from threading import Event

from liveau.records import Image
from liveau.sources.capture import Shot, paced
from liveau.sources.files import check_file, read_frames

_PHOTO_STEP = 1 / 30


class Playback:
    can_wait = True

    def __init__(self, path: Path, loop: bool) -> None:
        check_file(path)
        self.name, self._path, self._loop = str(path), path, loop

    def shots(self, stop: Event) -> Iterator[Shot]:
        return paced(self._pictures(), stop)

    def _pictures(self) -> Iterator[tuple[Image, float]]:
        """Time runs on from one round of a loop to the next."""
        start = 0.0
        while True:
            for frame in read_frames(self._path):
                yield frame.image, start + frame.time
            if not self._loop:
                return
            start += frame.time + (frame.time / frame.number if frame.time > 0 else _PHOTO_STEP)
            while not frame.number:  # a photo is decoded once
                yield frame.image, start
                start += _PHOTO_STEP
