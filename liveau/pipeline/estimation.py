"""From a track to estimates: each person's neutral face, the evidence against it, and the model's answer."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np

from liveau.engine.features import Evidence, FeatureTransform, Neutral
from liveau.engine.region import View
from liveau.engine.smoothing import LiveSmoother, smooth_both_ways
from liveau.pictures import Picture
from liveau.pipeline.settings import Settings
from liveau.pipeline.tracking import SHORTEST_BLOCK, add_textures
from liveau.records import (
    NO_FACE,
    Face,
    Floats,
    Integers,
    Observation,
    Track,
    frame_starts,
    join_tracks,
    likeness,
    rows_by_face,
    summed_descriptors,
    track_of_frame,
)
from liveau.vision.identity import MEMORY, SAME_PERSON, STRANGER

MARGIN = SHORTEST_BLOCK  # a block is smoothed together with this many frames on either side
# For a given face without a descriptor: how far its shape may be from a person's. Nine in ten recordings are within the
# first of their person's photo, and beyond the second a face is clearly someone else's.
_SAME_SHAPE, _OTHER_SHAPE = 1.8, 3.0

Views = dict[int, tuple[Integers, View]]  # by number: the places of a person's rows, and what they show


class Neutrals:
    """Each person's neutral face: one that was `chosen` for them, the `given` one if it is theirs, or their own."""

    def __init__(self, transform: FeatureTransform, given: Neutral | None = None) -> None:
        self._transform, self._given = transform, given
        self.chosen: dict[int, Neutral] = {}
        self._learned: dict[int, Neutral] = {}
        self._companions: dict[int, set[int]] = {}
        # From the given face: up to 1 for surely the same person, and from 2 for a stranger.
        self._distances: dict[int, float] = {}

    def learn(self, track: Track) -> Views:
        """Add a track's rows to their people's neutral faces. Returns the views that this took."""
        views = _views(self._transform, track)
        for number, (places, view) in views.items():
            self._transform.learn(view, neutral := self.learned(number))
            if self._given:
                neutral.descriptors += summed_descriptors(_taken(track, places))
        if self._given and len(views) > 1:
            for numbers in seen_together(track):
                self.seen_together(numbers)
        return views

    def learned(self, number: int) -> Neutral:
        """The neutral face learned from this person's frames, which the caller may add to."""
        self._distances.pop(number, None)
        if number not in self._learned:
            self._learned[number] = self._transform.unknown_neutral()
        return self._learned[number]

    def seen_together(self, numbers: Collection[int]) -> None:
        """Note that these are different people, so that the given face is at most one of them."""
        if self._given and len(numbers) > 1:
            for number in numbers:
                self._companions.setdefault(number, set()).update(numbers)

    def of(self, number: int) -> Neutral:
        """The neutral face in force for this person.

        The given one goes to whomever it fits best, and to others who could be that person come back. It never goes to
        a clear stranger, on whom it would show the difference between two faces as an expression.
        """
        if number in self.chosen:
            return self.chosen[number]
        own = self._learned.get(number) or self.learned(number)
        if self._given is None:
            return own
        for other in self._learned.keys() - self._distances.keys():
            self._distances[other] = self._distance(self._given, self._learned[other])
        rivals = self._companions.get(number, {number}) if self._distances[number] <= 1 else self._distances
        best = min(rivals, key=lambda rival: (self._distances[rival], rival))
        return self._given if best == number and self._distances[number] < 2 else own

    def _distance(self, given: Neutral, learned: Neutral) -> float:
        """How unlike the given neutral face this person is.

        By descriptors where both have them, and else by shape. A face too hidden to tell is no clear stranger.
        """
        if not math.isnan(alike := likeness(given.descriptors, learned.descriptors)):
            return 1 + (SAME_PERSON - alike) / (SAME_PERSON - STRANGER)
        apart = self._transform.distance(given, learned)
        return 1 + (apart - _SAME_SHAPE) / (_OTHER_SHAPE - _SAME_SHAPE) if apart < math.inf else 1.99

    def forget(self, number: int) -> None:
        for known in self.chosen, self._learned, self._distances:
            known.pop(number, None)
        for companion in self._companions.pop(number, set()) - {number}:
            self._companions[companion].discard(number)


def seen_together(track: Track) -> set[tuple[int, ...]]:
    """The groups of people who share a frame."""
    frames = np.split(track["track"], frame_starts(track)[1:])
    return {tuple(numbers.tolist()) for numbers in frames if len(numbers) > 1}


def _views(transform: FeatureTransform, track: Track) -> Views:
    return {number: (places, transform.view(_taken(track, places))) for number, places in rows_by_face(track).items()}


def _taken(track: Track, places: Integers) -> Track:
    """These rows. If they follow each other, they are not copied."""
    first, last = places.item(0), places.item(-1)
    return track[first : last + 1] if last - first < len(places) else track.take(places)


def track_evidence(
    transform: FeatureTransform,
    track: Track,
    neutrals: Neutrals | Mapping[int, Neutral] | None = None,
    past: Mapping[int, LiveSmoother] | None = None,
) -> Evidence:
    """The smoothed evidence in each row of a track. It is NaN in a row without a face.

    Neutrals first learn from these rows, while a mapping holds faces that are final. By default they are learned from
    this track alone. Smoothing runs both ways in time, unless `past` is given: then the track is one frame, and each
    person's smoother looks back only.
    """
    neutrals = Neutrals(transform) if neutrals is None else neutrals
    views = neutrals.learn(track) if isinstance(neutrals, Neutrals) else _views(transform, track)
    times, continuous, parts = track["time"], track["continuous"], []
    for number, (places, view) in views.items():
        neutral = neutrals.of(number) if isinstance(neutrals, Neutrals) else neutrals[number]
        evidence = transform.evidence(view, neutral)
        if past is None:
            smooth_both_ways(evidence, times[places], continuous[places])
        else:
            past[number].smooth(evidence, times.item(0), continuous.item(places.item(0)))
        if len(places) == len(track):
            return evidence
        parts.append((places, evidence))
    joined = np.full((3, len(track), transform.feature_count), np.nan)
    for places, evidence in parts:
        joined[:, places] = evidence
    return Evidence(*joined)


def estimate_track(
    track: Track,
    settings: Settings,
    neutrals: Neutrals | Mapping[int, Neutral] | None = None,
    past: Mapping[int, LiveSmoother] | None = None,
) -> Floats:
    """Each row's (4, units) values, as in Estimate, and NaN without a face. The options are `track_evidence`'s."""
    transform = settings.model.transform
    neutrals = Neutrals(transform, settings.neutral) if neutrals is None else neutrals
    return _infer(track, track_evidence(transform, track, neutrals, past), settings)


def _infer(track: Track, evidence: Evidence, settings: Settings) -> Floats:
    model, numbers = settings.model, track["track"]
    if NO_FACE not in numbers.tolist():
        values = model.infer(evidence, settings.method)
    else:
        values = np.full((len(track), 4, len(model.units)), np.nan)
        if (found := numbers != NO_FACE).any():
            values[found] = model.infer(Evidence._make(array[found] for array in evidence), settings.method)
    return values.take(settings.mirrored_order, axis=2) if settings.mirrored else values


def estimate_blocks(
    blocks: Iterable[Track],
    settings: Settings,
    neutrals: Mapping[int, Neutral],
    before: Track | None = None,
    after: Track | None = None,
) -> Iterator[tuple[Track, Floats]]:
    """Each block of a long track with its values. `before` and `after` are the rows on either side of the track."""
    waiting = iter(blocks)
    block = next(waiting, None)
    while block is not None:
        following = next(waiting, None)
        beyond = after if following is None else following
        lead = block[:0] if before is None else _last_frames(before)
        around = join_tracks([lead, block, block[:0] if beyond is None else _first_frames(beyond)])
        evidence, own = (
            track_evidence(settings.model.transform, around, neutrals),
            slice(len(lead), len(lead) + len(block)),
        )
        yield block, _infer(block, Evidence._make(array[own] for array in evidence), settings)
        before, block = block, following


def _first_frames(track: Track) -> Track:
    starts = frame_starts(track)
    return track[: starts[MARGIN]] if len(starts) > MARGIN else track


def _last_frames(track: Track) -> Track:
    starts = frame_starts(track)
    return track[starts[-MARGIN] :] if len(starts) > MARGIN else track


class LiveEstimator:
    """Estimates frames as they arrive, from the past alone. `rows` are those of the latest frame."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.neutrals = Neutrals(settings.model.transform, settings.neutral)
        self._smoothers: dict[int, LiveSmoother] = {}
        self.rows = join_tracks([])

    def estimate(self, faces: Sequence[Observation], time: float, picture: Picture | None = None) -> list[Face]:
        """The faces of the next frame. Only a model that reads textures needs its `picture`."""
        model = self._settings.model
        if model.transform.reads_texture and picture is not None:
            add_textures(faces, picture)
        values = self.estimate_rows(track_of_frame(0, time, faces, textured=model.transform.reads_texture))
        return [Face(model.units, values[place], face) for place, face in enumerate(faces)]

    def estimate_rows(self, rows: Track) -> Floats:
        """The values of the next frame's rows."""
        self.rows = rows
        for number in rows["track"].tolist():
            if number != NO_FACE and number not in self._smoothers:
                self._add_person(number, rows["time"].item(0))
        return estimate_track(rows, self._settings, self.neutrals, self._smoothers)

    def _add_person(self, number: int, time: float) -> None:
        """Start following a new person.

        Each arrival clears out those whom the tracker has forgotten, so memory stays flat.
        """
        for gone in [known for known, smoother in self._smoothers.items() if abs(time - smoother.time) > MEMORY]:
            del self._smoothers[gone]
            self.neutrals.forget(gone)
        self._smoothers[number] = LiveSmoother(self._settings.model.transform.feature_count, time)


def estimate_causally(track: Track, settings: Settings) -> Floats:
    """The values that a live run would have given for a whole track."""
    estimator = LiveEstimator(settings)
    return np.concatenate([estimator.estimate_rows(rows) for rows in np.split(track, frame_starts(track)[1:])])
