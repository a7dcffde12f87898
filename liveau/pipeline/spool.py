"""Landmarks on disk between the two passes over a recording, so that memory stays flat however long it is."""

from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np

from liveau.records import POINT_COUNT, Box, Landmarks, Pose

_NO_FACE = -1
_READ_ROWS = 256
# One row per face per frame, like the table. `remaining` counts down to the frame's last row.
_ROW = np.dtype(
    [
        ("whole", "<i8", 4),  # frame, remaining, track, continuous
        ("real", "<f8", 9),  # time, confidence, box, pose
        ("points", "<f4", (POINT_COUNT, 3)),
        ("visible", "?", POINT_COUNT),
    ],
    align=True,
)


class Tracked(NamedTuple):
    frame: int
    time: float
    faces: list[Landmarks]


def write_spool(file: IO[bytes], frames: Iterable[Tracked]) -> None:
    for frame, time, faces in frames:
        rows: list[tuple[object, ...]] = [
            (
                (frame, len(faces) - count, face.track, face.continuous),
                (time, face.confidence, *face.box, *face.pose),
                face.points,
                face.visible,
            )
            for count, face in enumerate(faces, 1)
        ]
        file.write(np.array(rows or [((frame, 0, _NO_FACE, 0), time, 0, False)], _ROW).tobytes())


def read_spool(file: IO[bytes]) -> Iterator[Tracked]:
    """From the file's present place on."""
    faces: list[Landmarks] = []
    while len(rows := np.frombuffer(file.read(_READ_ROWS * _ROW.itemsize), _ROW)):
        columns = rows["whole"].tolist(), rows["real"].tolist(), rows["points"].copy(), rows["visible"].copy()
        for (frame, remaining, track, continuous), (time, confidence, *place), points, visible in zip(
            *columns, strict=True
        ):
            if track != _NO_FACE:
                box, pose = Box(*place[:4]), Pose(*place[4:])
                faces.append(Landmarks(track, confidence, box, pose, points, visible, bool(continuous)))
            if not remaining:
                yield Tracked(frame, time, faces)
                faces = []
