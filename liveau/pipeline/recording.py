"""A whole recording in two passes, so that its first frames gain from a neutral face learned on all of them."""

import pickle
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from liveau.engine.smoothing import smooth_both_ways
from liveau.errors import InputError, OutputError
from liveau.pipeline.neutrals import Neutrals
from liveau.pipeline.settings import Settings
from liveau.records import Face, Flags, Frame, Landmarks, Result, Singles
from liveau.vision.tracker import Tracker

# Frames are estimated in blocks, each smoothed together with its neighbours' nearest frames.
_BLOCK, _MARGIN = 512, 64


class Tracked(NamedTuple):
    frame: int
    time: float
    faces: list[Landmarks]


def track(frames: Iterable[Frame], tracker: Tracker) -> Iterator[Tracked]:
    for frame in frames:
        yield Tracked(frame.number, frame.time, tracker.update(frame.image, frame.time))


def estimate_recording(tracked: Iterable[Tracked], settings: Settings) -> Iterator[Result]:
    """A Result for every frame. If the input fails part-way, its good frames come first, then the error.

    Landmarks wait in an unnamed temporary file, so memory stays flat however long the recording is.
    """
    neutrals = Neutrals(settings.model.transform, settings.neutral)
    faults: list[InputError] = []
    readable, block_count = _until_fault(tracked, faults), 0
    with tempfile.TemporaryFile() as spool:
        while block := list(islice(readable, _BLOCK)):
            _learn_neutrals(block, neutrals, settings)
            block_count += 1
            try:
                pickle.dump(block, spool)
            except OSError as error:
                raise OutputError(f"cannot keep landmarks in {tempfile.gettempdir()}: {error.strerror}") from error
        spool.seek(0)
        blocks = (pickle.load(spool) for _ in range(block_count))
        before: list[Tracked] = []
        block = next(blocks, [])
        while block:
            after: list[Tracked] = next(blocks, [])
            results = _estimate([*before, *block, *after[:_MARGIN]], neutrals, settings)
            yield from results[len(before) : len(before) + len(block)]
            before, block = block[-_MARGIN:], after
    if faults:
        raise faults[0]


def _until_fault(tracked: Iterable[Tracked], faults: list[InputError]) -> Iterator[Tracked]:
    try:
        yield from tracked
    except InputError as error:
        faults.append(error)


def _by_track(frames: list[Tracked]) -> dict[int, list[tuple[int, Landmarks]]]:
    """Each track's faces, with their places in `frames`."""
    tracks = defaultdict(list)
    for place, frame in enumerate(frames):
        for face in frame.faces:
            tracks[face.track].append((place, face))
    return dict(sorted(tracks.items()))


def _stacked(placed: list[tuple[int, Landmarks]]) -> tuple[Singles, Flags]:
    return np.array([face.points for _, face in placed]), np.array([face.visible for _, face in placed])


def _learn_neutrals(frames: list[Tracked], neutrals: Neutrals, settings: Settings) -> None:
    for frame in frames:
        neutrals.seen_together([face.track for face in frame.faces])
    for number, placed in _by_track(frames).items():
        neutrals.learned(number).add(settings.model.transform.view(*_stacked(placed)))


def _estimate(frames: list[Tracked], neutrals: Neutrals, settings: Settings) -> list[Result]:
    model = settings.model
    results = [Result(frame.frame, frame.time, []) for frame in frames]
    for number, placed in _by_track(frames).items():
        evidence = model.transform.evidence(model.transform.view(*_stacked(placed)), neutrals.of(number))
        times = np.array([frames[place].time for place, _ in placed])
        smooth_both_ways(evidence, times, np.array([face.continuous for _, face in placed]))
        for (place, face), values in zip(placed, model.infer(evidence, settings.method), strict=True):
            results[place].faces.append(Face(model.units, values, face))
    return results
