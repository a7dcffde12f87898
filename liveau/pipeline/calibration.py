"""A neutral face that the user supplies, from a photo, a clip or a saved profile.

A profile holds some rows of one person's track, and no model's reading of them, so it serves any model.
"""

import zipfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from liveau.choices import MOST_FACES
from liveau.engine.archive import check_array, check_replaceable, open_archive, write_archive
from liveau.errors import InputError, ModelError
from liveau.files import appearance_digest
from liveau.pictures import RawFrame
from liveau.pipeline.tracking import Prominence, track_frames
from liveau.records import POINT_COUNT, Frame, Track, join_tracks, rows_by_face, track_of_points
from liveau.sources.files import check_file, read_raw_frames
from liveau.vision.tracker import Tracker

PROFILE_SUFFIX = ".neutral"
_KIND, _VERSION = "profile", 2  # version 1 holds `points` and `visible` alone
_MOST_FRAMES = 128
_LEAST_VISIBLE = 0.6  # of the landmarks


def landmarker_of(task: Path | None) -> str:
    return "mediapipe" if task else "onnx"


def read_neutral(path: Path, task: Path | None = None) -> Track:
    """The rows of a person at rest, from a profile, a photo or a clip."""
    check_file(path)
    if path.suffix.lower() == PROFILE_SUFFIX or zipfile.is_zipfile(path):
        return load_profile(path, landmarker_of(task))
    return calibrate(read_raw_frames(path), str(path), task)


def clear_rows(track: Track) -> Track:
    """The rows that show enough of a face to take it as neutral."""
    return track.compress(track["visible"].mean(1) >= _LEAST_VISIBLE)


def calibrate(frames: Iterable[Frame | RawFrame], name: str, task: Path | None = None) -> Track:
    """The subject's rows in evenly spread frames. `name` is the source, for messages."""
    prominence = Prominence()
    kept: dict[int, list[Track]] = {}
    counts: dict[int, int] = {}
    for block in track_frames(frames, Tracker(MOST_FACES, task=task)):
        prominence.add(block)
        clear = clear_rows(block)
        for number, places in rows_by_face(clear).items():
            rows = kept.setdefault(number, [])
            for count, place in enumerate(places, counts.get(number, 0)):
                counts[number] = count + 1
                if count % (1 << (count // _MOST_FRAMES).bit_length()) == 0:  # the stride doubles as the clip grows
                    if len(rows) == _MOST_FRAMES:
                        del rows[1::2]
                    rows.append(clear.take([place]))
    if not (ranked := prominence.ranked()):
        raise InputError(f"{name} shows no face to take as neutral")
    subject = ranked[0]
    if not prominence.stands_out([subject]):
        raise InputError(f"{name} shows several people: a neutral face needs a photo or clip of one")
    if subject not in kept:
        raise InputError(f"the face in {name} is too covered or turned away to take as neutral")
    return join_tracks(kept[subject])


def check_profile_target(path: Path) -> None:
    """Raise OutputError if a profile cannot be saved there, or would replace something else."""
    check_replaceable(path, _KIND)


def save_profile(rows: Track, path: Path, landmarker: str = "onnx") -> None:
    header = {"landmarker": landmarker, "appearance_network": appearance_digest()}
    write_archive(
        path, _KIND, _VERSION, header, {name: rows[name] for name in rows.dtype.names or () if rows[name].size}
    )


def load_profile(path: Path, landmarker: str = "onnx") -> Track:
    """A profile's rows. One from another landmarker is refused: the difference would pass for an expression.

    Appearance and descriptors that another release's network made are left out.
    """
    with open_archive(path, _KIND, _VERSION) as (header, arrays):
        if (own := header["landmarker"]) != landmarker:
            raise ModelError(f"{path} was calibrated with the {own} landmarker: use that one, or calibrate again")
        points, visible = arrays["points"], arrays["visible"]
        check_array("points", points, np.float32, None, POINT_COUNT, 3)
        check_array("visible", visible, np.bool_, len(points), POINT_COUNT)
        if not visible.any():
            raise ValueError("it holds no face")
        rows = track_of_points(points, visible)
        names = ["frame", "time", "confidence", "box", "pose", "gaze"] if header["version"] > 1 else []
        if header.get("appearance_network") == appearance_digest():
            names += ["appearance", "descriptor"]
        for name in names:
            known = np.where(np.isnan(arrays[name]), 0, arrays[name])
            check_array(name, known, rows[name].dtype.type, *rows[name].shape)
            rows[name] = arrays[name]
    return rows
