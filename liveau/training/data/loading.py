"""From a data set on disk to its rows: find the landmarks, check them against the labels, and join the two."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from liveau.batch.measuring import crashed
from liveau.batch.scheduler import Steps, one, run_all
from liveau.batch.workers import ThisProcess, WorkerDiedError, Workers
from liveau.engine.archive import LANDMARK_SCHEME
from liveau.engine.features import Evidence, FeatureTransform
from liveau.engine.paper_features import flat_points
from liveau.engine.smoothing import smooth_both_ways
from liveau.errors import InputError, OutputError
from liveau.sources.footage import Footage
from liveau.training.data.dataset import DataSet, Recording
from liveau.training.data.rows import Rows
from liveau.training.data.tracks import Track, cache_file, cached_track, track_into
from liveau.training.reporting import Reporter

_NOTEWORTHY_SHARE = 0.02  # of a recording's coded frames, without a face
_MOST_NAMED = 3
_OWN_RATE = 20.0  # only smoothing reads the times that go with a set's own points


@dataclass(frozen=True)
class Landmarking:
    """`own` takes the points that come with the set. Otherwise the tracker runs on `workers` and fills `cache`."""

    cache: Path
    own: bool = False
    workers: Workers = field(default_factory=ThisProcess)


def load_rows(
    dataset: DataSet,
    landmarking: Landmarking,
    reporter: Reporter,
    *,
    transform: FeatureTransform | None = None,
    textured: bool = False,
) -> Rows:
    """`transform` gives the rows' `evidence`. It sees each recording whole, as in `annotate`, and no label."""
    scheme = dataset.own_scheme if landmarking.own else LANDMARK_SCHEME
    subjects = sorted({recording.subject for recording in dataset.recordings})
    tracks = _own_tracks(dataset, textured) if landmarking.own else _tracks(dataset, landmarking, reporter, textured)
    parts, faceless, contested = [], [], []
    with reporter.stage("Reading landmarks", len(dataset.recordings)) as advance:
        for recording, track in zip(dataset.recordings, tracks, strict=True):
            labels = recording.coding.on_frames(track.times, recording.name, dataset.units, reporter.warn)
            coded = np.isfinite(labels).sum(1) > 0
            kept = coded[track.frames]
            if (lost := coded.sum() - kept.sum()) > _NOTEWORTHY_SHARE * coded.sum():
                faceless.append(f"{recording.name} ({lost} of {coded.sum()})")
            contested += [recording.name] * bool(track.contested)
            if kept.any():
                people = np.full(len(kept), subjects.index(recording.subject))
                textures = track.textures if textured else np.empty((len(kept), 0, 0), np.uint8)
                arrays = people, labels[track.frames], *flat_points(track.points, track.visible), textures
                parts.append(Rows(dataset.units, scheme, *arrays, _evidence(track, transform))[kept])
            advance()
    if not parts:
        raise InputError(f"no frame of {dataset.path} has both a label and a face")
    if faceless:
        reporter.warn(f"coded frames without a face are left out: {_some(faceless)}")
    if contested:
        reporter.warn(f"several people are in view, and the labels go to the largest face: {_some(contested)}")
    return Rows.joined(parts)


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)


def _evidence(track: Track, transform: FeatureTransform | None) -> Evidence:
    if transform is None:
        return Evidence(*np.empty((3, len(track.frames), 0)))
    evidence = np.empty((3, len(track.frames), transform.feature_count))
    for number in np.unique(track.numbers):
        own, neutral = track.numbers == number, transform.unknown_neutral()
        views = transform.view(track.points[own], track.visible[own], track.textures[own])
        neutral.add(views)
        found = transform.evidence(views, neutral)
        smooth_both_ways(found, track.times[track.frames[own]], track.continuous[own])
        evidence[:, own] = found
    return Evidence(*evidence)


def _own_tracks(dataset: DataSet, textured: bool) -> Iterator[Track]:
    if not dataset.own_scheme:
        raise InputError(f"{dataset.path} has no landmarks of its own: use --landmarks tracker")
    if textured:
        raise InputError("LBP features follow the tracker's points: use --landmarks tracker")
    for recording in dataset.recordings:
        if recording.own_points is None:
            raise InputError(f"{dataset.path} lacks the landmarks of {recording.name}: use --landmarks tracker")
        points = recording.own_points()
        frames = np.flatnonzero(np.isfinite(points).all(axis=(1, 2)) & np.ptp(points, axis=1).all(1))
        times, visible = np.arange(len(points)) / _OWN_RATE, np.ones((len(frames), points.shape[1]), bool)
        following, no_textures = np.diff(frames, prepend=-2) == 1, np.empty((len(frames), 0, 0), np.uint8)
        yield Track(times, frames, np.zeros_like(frames), following, points[frames], visible, no_textures)


def _tracks(dataset: DataSet, landmarking: Landmarking, reporter: Reporter, textured: bool) -> Iterator[Track]:
    """All tracking comes first, side by side. The tracks are then read one at a time, as they are large."""
    footage = [_footage_of(dataset, recording) for recording in dataset.recordings]
    files = [cache_file(landmarking.cache, item) for item in footage]
    pending = [pair for pair in zip(files, footage, strict=True) if not cached_track(pair[0], textured=textured)]
    with reporter.stage("Tracking faces", len(pending)) as advance:

        def steps(file: Path, footage: Footage) -> Steps[None]:
            try:
                yield from one(partial(track_into, file, footage, textured=textured))
            except WorkerDiedError as error:
                raise InputError(crashed(footage.path)) from error
            advance()

        run_all(landmarking.workers, (steps(*pair) for pair in pending))
    return (_read_back(file, textured) for file in files)


def _read_back(file: Path, textured: bool) -> Track:
    if (track := cached_track(file, textured=textured)) is None:
        raise OutputError(f"cannot read {file} again: choose another --cache")
    return track


def _footage_of(dataset: DataSet, recording: Recording) -> Footage:
    if recording.footage is None:
        advice = ": pass --landmarks own to use the set's points" if recording.own_points else ""
        raise InputError(f"{dataset.path} lacks the video or pictures of {recording.name}{advice}")
    return recording.footage
