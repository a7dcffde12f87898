"""The coded person's landmarks in every frame of a recording, from our tracker. They are cached on disk."""

import hashlib
import json
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from liveau.batch.tracking import fresh_tracker
from liveau.choices import MOST_FACES
from liveau.engine.texture import TEXTURE_SHAPE, Textures
from liveau.files import sha256_of, state_of, written_whole
from liveau.pipeline.prominence import Prominence
from liveau.pipeline.textures import add_textures
from liveau.records import POINT_COUNT, Flags, Floats, Floats32, Integers, Observation
from liveau.sources.footage import Footage, read_piece
from liveau.sources.video import Piece
from liveau.version import __version__
from liveau.vision.appearance import PRETRAINED_APPEARANCE
from liveau.vision.identity import SAME_PERSON


class Track(NamedTuple):
    """`times` is for every frame. The other arrays are for the N frames that show the person."""

    times: Floats
    frames: Integers  # (N,)
    numbers: Integers  # (N,) the tracker's; someone who was away for long comes back under another
    continuous: Flags  # (N,)
    points: Floats32  # (N, 478, 3), or a data set's own (N, P, 2)
    visible: Flags
    textures: Textures  # (N, 36, 59), or (N, 0, 0) if they were not asked for
    contested: bool = False  # someone else is nearly as prominent


def cache_file(folder: Path, footage: Footage) -> Path:
    """Its name changes when the recording or the tracker does."""
    states = [state_of(footage.path / name) for name in footage.pictures] or [state_of(footage.path)]
    facts = __version__, _appearance_digest(), str(footage.path.resolve()), footage.pictures, footage.rate, states
    return folder / f"{hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]}.npz"


def cached_track(file: Path, *, textured: bool) -> Track | None:
    """None if the file is absent or damaged, or lacks textures that are needed."""
    with (
        suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        file.open("rb") as opened,
        np.load(opened) as arrays,
    ):
        track = Track._make(arrays[name] for name in Track._fields)
        return track if track.textures.shape[1] or not textured else None
    return None


def track_into(file: Path, footage: Footage, *, textured: bool) -> None:
    """Track as batch mode does, and keep the result in `file`."""
    tracker = fresh_tracker(MOST_FACES)
    times, seen = list[float](), list[tuple[int, Observation]]()
    looks: dict[int, Floats32] = {}
    for picture, _, time in read_piece(footage, Piece()):
        faces = tracker.update(picture, time)
        if textured:
            add_textures(faces, picture)
        seen += [(len(times), face) for face in faces]
        looks |= {track.number: track.descriptor for track in tracker.followed}
        times.append(time)
    own, contested = coded_person(seen, looks)
    seen = [item for item in seen if item[1].track in own]
    faces = [face for _, face in seen]
    textures = np.array([face.texture for face in faces if textured], np.uint8)
    track = Track(
        np.array(times),
        np.array([frame for frame, _ in seen], np.int64),
        np.array([face.track for face in faces], np.int64),
        np.array([face.continuous for face in faces], bool),
        np.array([face.points for face in faces], np.float32).reshape(-1, POINT_COUNT, 3),
        np.array([face.visible for face in faces], bool).reshape(-1, POINT_COUNT),
        textures.reshape(len(seen), *(TEXTURE_SHAPE if textured else (0, 0))),
        contested,
    )
    with written_whole(file) as partial, partial.open("wb") as opened:
        np.savez(opened, **track._asdict())


def coded_person(faces: list[tuple[int, Observation]], looks: dict[int, Floats32]) -> tuple[set[int], bool]:
    """The person's tracks among these frames' faces, and whether someone else is nearly as prominent.

    They are the most prominent track, and those that look like it and never appear beside it.
    """
    prominence, frames = Prominence(), dict[int, set[int]]()
    for frame, face in faces:
        prominence.add(face)
        frames.setdefault(face.track, set()).add(frame)
    own, taken = set[int](), set[int]()
    for number in (ranked := prominence.ranked()):
        if taken.isdisjoint(frames[number]) and looks[number] @ looks[ranked[0]] >= SAME_PERSON:
            own.add(number)
            taken |= frames[number]
    return own, not prominence.stands_out(own)


@cache
def _appearance_digest() -> str:
    return sha256_of(PRETRAINED_APPEARANCE)
