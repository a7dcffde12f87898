"""A neutral face that the user supplies: from a photo, a clip or a saved profile."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from liveau.choices import MOST_FACES
from liveau.engine.profile import Profile, load_profile
from liveau.errors import InputError
from liveau.pictures import RawFrame
from liveau.pipeline.prominence import Prominence
from liveau.records import Frame, Observation
from liveau.sources.files import check_file, read_raw_frames
from liveau.vision.tracker import Tracker

PROFILE_SUFFIX = ".neutral"
_MOST_FRAMES = 128
LEAST_VISIBLE = 0.6  # of the landmarks


def landmarker_of(task: Path | None) -> str:
    return "mediapipe" if task else "onnx"


def read_neutral(path: Path, task: Path | None = None) -> Profile:
    check_file(path)
    if path.suffix.lower() == PROFILE_SUFFIX or zipfile.is_zipfile(path):
        return load_profile(path, landmarker_of(task))
    return calibrate(read_raw_frames(path), str(path), task)


def calibrate(frames: Iterable[Frame | RawFrame], name: str, task: Path | None = None) -> Profile:
    """The subject's landmarks in evenly spread frames. `name` is the source, for messages."""
    tracker, prominence = Tracker(MOST_FACES, task=task), Prominence()
    kept: dict[int, list[Observation]] = {}
    counts: dict[int, int] = {}
    for picture, _, time in frames:
        for face in tracker.update(picture, time):
            prominence.add(face)
            if face.visible.mean() < LEAST_VISIBLE:
                continue
            faces, count = kept.setdefault(face.track, []), counts.get(face.track, 0)
            counts[face.track] = count + 1
            if count % (1 << (count // _MOST_FRAMES).bit_length()) == 0:  # the stride doubles as the clip grows
                if len(faces) == _MOST_FRAMES:
                    del faces[1::2]
                faces.append(face)
    if not (ranked := prominence.ranked()):
        raise InputError(f"{name} shows no face to take as neutral")
    subject = ranked[0]
    if not prominence.stands_out([subject]):
        raise InputError(f"{name} shows several people: a neutral face needs a photo or clip of one")
    if subject not in kept:
        raise InputError(f"the face in {name} is too covered or turned away to take as neutral")
    return Profile(np.array([f.points for f in kept[subject]]), np.array([f.visible for f in kept[subject]]))
