"""What a model reads in one person's trials and real photos, through the pipeline that users run."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from liveau.choices import MOST_FACES, Method
from liveau.engine.model import Model
from liveau.pipeline.live import LiveEstimator
from liveau.pipeline.settings import Settings
from liveau.pipeline.spool import Tracked
from liveau.records import Face, Floats, Observation
from liveau.sources.files import read_raw_frames
from liveau.vision.tracker import Tracker
from tools.faces.portraits import Person
from tools.one_piece import estimate_recording, track
from tools.pretrain.mean_face import aligned_like

# By name, (frames, 4, units) as in Estimate.values. A frame without a face is all zeros.
Readings = dict[str, Floats]


def track_file(path: Path, appearance: Path) -> list[Tracked]:
    return list(track(read_raw_frames(path), Tracker(MOST_FACES, appearance)))


def track_trials(person: Person, folder: Path, appearance: Path) -> dict[str, list[Tracked]]:
    files = {path.stem: path for path in sorted(folder.iterdir()) if path.suffix in (".mp4", ".jpg")}
    files |= {"real_neutral": person.neutral} | ({"real_smile": person.smiling} if person.smiling else {})
    return {name: track_file(path, appearance) for name, path in files.items()}


def read_whole(tracked: list[Tracked], model: Model, method: Method = "fused") -> Floats:
    results = estimate_recording(tracked, Settings(model, method, None, MOST_FACES))
    return _first_faces((result.faces for result in results), model)


def read_live(tracked: list[Tracked], model: Model) -> Floats:
    estimator = LiveEstimator(Settings(model, "fused", None, MOST_FACES))
    return _first_faces((estimator.estimate(frame.faces, frame.time) for frame in tracked), model)


def read_trials(
    trials: dict[str, list[Tracked]], model: Model, rivals: dict[str, Model], mean_points: Floats
) -> Readings:
    """Every trial under the defaults, then the events in other ways. A rival is run with COR alone."""
    events = trials["events"]
    readings = {name: read_whole(tracked, model) for name, tracked in trials.items()}
    readings |= {method: read_whole(events, model, method) for method in ("cor", "lt")}
    readings |= {name: read_whole(events, rival, "cor") for name, rival in rivals.items()}
    readings["live"] = read_live(events, model)
    if "held_smile" in trials:
        readings["held_smile_live"] = read_live(trials["held_smile"], model)
    kept = mean_points[:, 0] < 0.2  # the picture's left, with the midline

    def half(face: Observation) -> Observation:
        return replace(face, visible=face.visible & kept)

    def filled(face: Observation) -> Observation:
        return replace(face, points=np.where(kept[:, None], face.points, aligned_like(face.points, kept, mean_points)))

    for name, change in ("one_side", half), ("one_side_filled", filled):
        readings[name] = read_whole([frame._replace(faces=list(map(change, frame.faces))) for frame in events], model)
    return readings


def _first_faces(frames: Iterable[list[Face]], model: Model) -> Floats:
    return np.array([faces[0].values if faces else np.zeros((4, len(model.units))) for faces in frames])
