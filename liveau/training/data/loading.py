"""From a data set on disk to its rows: find the landmarks, check them against the labels, and join the two."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np

from liveau.batch.measuring import crashed
from liveau.batch.workers import Steps, ThisProcess, WorkerDiedError, Workers, one, run_all
from liveau.engine.archive import LANDMARK_SCHEME
from liveau.engine.features import Evidence, FeatureTransform
from liveau.engine.paper_features import flat_points
from liveau.errors import InputError, OutputError
from liveau.files import appearance_digest, sha256_of, state_of, written_whole
from liveau.pipeline.estimation import track_evidence
from liveau.pipeline.tracking import Prominence, fresh_tracker, read_track, track_frames, write_track
from liveau.records import (
    NO_FACE,
    Track,
    frame_starts,
    join_tracks,
    likeness,
    rows_by_face,
    summed_descriptors,
    track_dtype,
    track_of_points,
)
from liveau.sources.footage import Footage, read_again, read_piece, survey
from liveau.sources.video import Piece
from liveau.training.data.dataset import DataSet, Recording, Rows
from liveau.training.reporting import Reporter
from liveau.version import __version__
from liveau.vision.convnet import GOOGLE_NETWORKS
from liveau.vision.identity import SAME_PERSON

_MOST_NAMED = 3
_OWN_RATE = 20.0  # only smoothing reads the times that go with a set's own points


@dataclass(frozen=True)
class Landmarking:
    """Where a data set's landmarks come from.

    `own` takes the points that come with the set. Otherwise the tracker runs on `workers`.

    Tracks are kept in `cache` for the next run. Without one, they leave the disk as soon as they have been read.
    """

    cache: Path | None = None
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
    """The coded frames of a data set.

    `transform` gives the rows' `evidence`. It sees each recording whole, as in `annotate`, and no label.
    """
    scheme = dataset.own_scheme if landmarking.own else LANDMARK_SCHEME
    subjects = sorted({recording.subject for recording in dataset.recordings})
    parts, faceless, contested = [], [], []
    with (
        _tracks(dataset, landmarking, reporter, textured) as tracks,
        reporter.stage("Reading landmarks", len(dataset.recordings)) as advance,
    ):
        for recording, whole in zip(dataset.recordings, tracks, strict=True):
            own_numbers, is_contested = ({0}, False) if landmarking.own else coded_person(whole)
            times, track = whole["time"][frame_starts(whole)], whole[np.isin(whole["track"], list(own_numbers))]
            labels = recording.coding.on_frames(times, recording.name, dataset.units, reporter.warn)
            coded = np.isfinite(labels).sum(1) > 0
            kept = coded[track["frame"]]
            if (lost := coded.sum() - kept.sum()) > 0:
                faceless.append(f"{recording.name} ({lost} of {coded.sum()})")
            contested += [recording.name] * is_contested
            if kept.any():
                people = np.full(len(kept), subjects.index(recording.subject))
                textures = track["texture"] if textured else np.empty((len(kept), 0, 0), np.uint8)
                arrays = people, labels[track["frame"]], *flat_points(track["points"], track["visible"]), textures
                evidence = track_evidence(transform, track) if transform else Evidence(*np.empty((3, len(track), 0)))
                parts.append(Rows(dataset.units, scheme, *arrays, evidence)[kept])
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


def coded_person(track: Track) -> tuple[set[int], bool]:
    """The numbers of the person whom the labels describe, and whether someone else is nearly as prominent.

    They are the most prominent face, and those that look like it and never appear beside it.
    """
    prominence, places = Prominence(), rows_by_face(track)
    prominence.add(track)
    looks = {number: summed_descriptors(track[own]) for number, own in places.items()}
    own, taken = set[int](), set[int]()
    for number in (ranked := prominence.ranked()):
        frames = track["frame"][places[number]].tolist()
        if taken.isdisjoint(frames) and likeness(looks[number], looks[ranked[0]]) >= SAME_PERSON:
            own.add(number)
            taken.update(frames)
    return own, not prominence.stands_out(own)


def _own_tracks(dataset: DataSet, textured: bool) -> Iterator[Track]:
    if not dataset.own_scheme:
        raise InputError(f"{dataset.path} has no landmarks of its own: use --landmarks tracker")
    if textured:
        raise InputError("LBP features follow the tracker's points: use --landmarks tracker")
    for recording in dataset.recordings:
        if recording.own_points is None:
            raise InputError(f"{dataset.path} lacks the landmarks of {recording.name}: use --landmarks tracker")
        points = recording.own_points()
        found = np.isfinite(points).all(axis=(1, 2)) & np.ptp(points, axis=1).all(1)
        track = track_of_points(points, np.ones(points.shape[:2], bool))
        track["time"], track["track"] = track["frame"] / _OWN_RATE, np.where(found, 0, NO_FACE)
        track["continuous"][1:] = found[:-1]
        yield track


@contextmanager
def _tracks(
    dataset: DataSet, landmarking: Landmarking, reporter: Reporter, textured: bool
) -> Iterator[Iterator[Track]]:
    """Each recording's track. All tracking comes first, side by side. They are then read one at a time, being large."""
    if landmarking.own:
        yield _own_tracks(dataset, textured)
        return
    footage = [_footage_of(dataset, recording) for recording in dataset.recordings]
    with ExitStack() as stack:
        folder = landmarking.cache or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="liveau-")))
        files = [_cache_file(folder, item) for item in footage]
        pending = [pair for pair in zip(files, footage, strict=True) if _cached_track(pair[0], textured) is None]
        with reporter.stage("Tracking faces", len(pending)) as advance:

            def steps(file: Path, footage: Footage) -> Steps[None]:
                try:
                    unread = yield from one(partial(_track_into, file, footage, textured))
                except WorkerDiedError as error:
                    raise InputError(crashed(footage.path)) from error
                for warning in unread:
                    reporter.warn(f"{footage.path}: {warning}")
                advance()

            run_all(landmarking.workers, (steps(*pair) for pair in pending))
        yield (_read_back(file, textured) for file in files)


def _cache_file(folder: Path, footage: Footage) -> Path:
    """Where a recording's track is kept. The name changes when the recording or the tracker does."""
    states = [state_of(footage.path / name) for name in footage.pictures] or [state_of(footage.path)]
    facts = __version__, _networks_digest(), str(footage.path.resolve()), footage.pictures, footage.rate, states
    return folder / f"{hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]}.track"


@cache
def _networks_digest() -> list[str]:
    """A digest of everything that finds and places a face: the detectors, the mesh, and liveau's own network."""
    return [appearance_digest(), *map(sha256_of, sorted(GOOGLE_NETWORKS.glob("*.npz")))]


def _cached_track(file: Path, textured: bool) -> Track | None:
    """The track in a file, or None if that is absent or damaged, or lacks textures that are needed."""
    with suppress(OSError, ValueError):
        blocks = list(read_track(file))
        if blocks and blocks[0].dtype in (track_dtype(textured=True), track_dtype(textured=textured)):
            return join_tracks(blocks)
    return None


def _track_into(file: Path, footage: Footage, textured: bool) -> tuple[str, ...]:
    """Track a recording into a file. Returns the warnings about its parts that are not read."""
    surveyed = survey(footage)
    with written_whole(file) as unfinished, unfinished.open("wb") as opened:
        rewind = partial(read_again, footage, surveyed.pieces[0])
        for block in track_frames(read_piece(footage, Piece()), fresh_tracker(), textured=textured, rewind=rewind):
            write_track(opened, block)
    return surveyed.warnings


def _read_back(file: Path, textured: bool) -> Track:
    if (track := _cached_track(file, textured)) is None:
        raise OutputError(f"cannot read {file} again: name a folder with room as --cache")
    return track


def _footage_of(dataset: DataSet, recording: Recording) -> Footage:
    if recording.footage is None:
        advice = ": pass --landmarks own to use the set's points" if recording.own_points else ""
        raise InputError(f"{dataset.path} lacks the video or pictures of {recording.name}{advice}")
    return recording.footage
