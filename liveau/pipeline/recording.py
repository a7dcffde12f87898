"""A whole recording in two passes, so that its first frames gain from a neutral face learned on all of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from liveau.engine.features import Neutral
from liveau.engine.smoothing import smooth_both_ways
from liveau.engine.texture import Textures
from liveau.errors import InputError
from liveau.pipeline.neutrals import Neutrals
from liveau.pipeline.settings import Settings
from liveau.pipeline.spool import Tracked
from liveau.pipeline.textures import textures_of
from liveau.records import Face, Flags, Floats32, Observation, Result

# Frames are estimated in blocks, each smoothed together with this many of its neighbours' frames.
MARGIN = 64
_BLOCK_FRAMES, _BLOCK_FACES = 512, 2048

Item = TypeVar("Item")
NeutralOf = Callable[[int], Neutral]


def until_fault(items: Iterable[Item], faults: list[InputError]) -> Iterator[Item]:
    try:
        yield from items
    except InputError as error:
        faults.append(error)


def learning(frames: Iterable[Tracked], neutrals: Neutrals, settings: Settings) -> Iterator[Tracked]:
    """The first pass: the same frames, which on their way add to each track's neutral face."""
    for block in _blocks(frames):
        for frame in block:
            neutrals.seen_together([face.track for face in frame.faces])
        for number, placed in _by_track(block).items():
            neutrals.learned(number).add(settings.model.transform.view(*_stacked(placed)))
        yield from block


def estimate_frames(frames: Iterable[Tracked], neutral_of: NeutralOf, settings: Settings) -> Iterator[Result]:
    """The second pass."""
    blocks = _blocks(frames)
    before: list[Tracked] = []
    block = next(blocks, [])
    while block:
        after = next(blocks, [])
        results = _estimate([*before, *block, *after[:MARGIN]], neutral_of, settings)
        yield from results[len(before) : len(before) + len(block)]
        before, block = block[-MARGIN:], after


def _blocks(frames: Iterable[Tracked]) -> Iterator[list[Tracked]]:
    block, faces = [], 0
    for frame in frames:
        block.append(frame)
        faces += len(frame.faces)
        if len(block) == _BLOCK_FRAMES or (faces >= _BLOCK_FACES and len(block) >= MARGIN):
            yield block
            block, faces = [], 0
    if block:
        yield block


def _by_track(frames: list[Tracked]) -> dict[int, list[tuple[int, Observation]]]:
    """Each track's faces, with their places in `frames`."""
    tracks = defaultdict(list)
    for place, frame in enumerate(frames):
        for face in frame.faces:
            tracks[face.track].append((place, face))
    return dict(sorted(tracks.items()))


def _stacked(placed: list[tuple[int, Observation]]) -> tuple[Floats32, Flags, Textures | None]:
    faces = [face for _, face in placed]
    return np.array([face.points for face in faces]), np.array([face.visible for face in faces]), textures_of(faces)


def _estimate(frames: list[Tracked], neutral_of: NeutralOf, settings: Settings) -> list[Result]:
    model = settings.model
    results = [Result(frame.frame, frame.time, []) for frame in frames]
    for number, placed in _by_track(frames).items():
        evidence = model.transform.evidence(model.transform.view(*_stacked(placed)), neutral_of(number))
        times = np.array([frames[place].time for place, _ in placed])
        smooth_both_ways(evidence, times, np.array([face.continuous for _, face in placed]))
        for (place, face), values in zip(placed, model.infer(evidence, settings.method), strict=True):
            results[place].faces.append(Face(model.units, values, face))
    return results
