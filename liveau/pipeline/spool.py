"""Landmarks on disk between the two passes over a recording, so that memory stays flat however long it is."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import IO, NamedTuple

import numpy as np

from liveau.engine.texture import TEXTURE_SHAPE, Textures
from liveau.records import POINT_COUNT, Box, Observation, Pose

_NO_FACE, _TEXTURE = -1, -2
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
# A face's texture, which few models need, takes a row of its own before its frame's rows.
_TEXTURE_ROW = np.dtype(
    {"names": ["whole", "texture"], "formats": [("<i8", 4), ("u1", TEXTURE_SHAPE)], "itemsize": _ROW.itemsize}
)


class Tracked(NamedTuple):
    frame: int
    time: float
    faces: list[Observation]


def write_spool(file: IO[bytes], frames: Iterable[Tracked]) -> None:
    for frame, time, faces in frames:
        if textures := [((frame, 1, _TEXTURE, 0), face.texture) for face in faces if face.texture is not None]:
            file.write(np.array(textures, _TEXTURE_ROW).tobytes())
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
    faces: list[Observation] = []
    textures, pending = deque[Textures](), 0
    while len(rows := np.frombuffer(file.read(_READ_ROWS * _ROW.itemsize), _ROW)):
        textures.extend(rows.view(_TEXTURE_ROW)["texture"][rows["whole"][:, 2] == _TEXTURE])
        columns = rows["whole"].tolist(), rows["real"].tolist(), rows["points"].copy(), rows["visible"].copy()
        for (frame, remaining, track, continuous), (time, confidence, *place), points, visible in zip(
            *columns, strict=True
        ):
            if track == _TEXTURE:
                pending += 1
            elif track != _NO_FACE:
                box, pose = Box(*place[:4]), Pose(*place[4:])
                faces.append(Observation(track, confidence, box, pose, points, visible, bool(continuous)))
                if pending:
                    faces[-1].texture, pending = textures.popleft(), pending - 1
            if not remaining:
                yield Tracked(frame, time, faces)
                faces = []
