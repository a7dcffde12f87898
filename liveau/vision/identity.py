"""Which known person each face in a frame is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from liveau.records import Flags, Floats32
from liveau.vision.mesh import MeshFit
from liveau.vision.window import Window

MEMORY = 60.0  # seconds for which someone who left keeps their number
_MOST_REMEMBERED = 256
# A match needs this much: the cosine between descriptors, plus what its place and time add.
SAME_PERSON = 0.72
_SAME_PLACE_BONUS, _SAME_PLACE_SECONDS = 0.25, 2.0
# A followed face gets a little, and more for what explains a change of look: covering, uncovering and moving.
_FOLLOWED_BONUS, _PER_COVERED, _PER_CHANGE_OF_COVER, _PER_MOVEMENT = 0.04, 0.5, 3.0, 2.0
_STAYING_LEAD = 0.3  # over other tracks that would match too
_LEARNING_FRAMES = 50
# Whoever comes out from behind a face is most likely the one who went behind it, though half hidden they look odd.
_BEHIND, _BESIDE, _BEHIND_BONUS, _BEHIND_SECONDS = 0.9, 1.3, 0.5, 3.0


@dataclass(slots=True, eq=False)
class Track:
    number: int
    last: "Sighting"
    time: float
    descriptor: Floats32  # a running mean
    experience: float = 0.0
    behind: "Track | None" = None  # the face at which it was lost

    def likeness(self, sighting: "Sighting") -> float:
        return float(sighting.descriptor @ self.descriptor)


@dataclass(slots=True, eq=False)
class Sighting:
    """A face in the current frame. `origin` is the track whose window led to it, if no cut lies between."""

    fit: MeshFit
    window: Window
    covered: Floats32
    descriptor: Floats32
    origin: Track | None
    uncovered: Flags | None = None


class Identities:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._count = 0
        self.present: list[Track] = []

    def assign(self, sightings: Sequence[Sighting], time: float, new_shot: bool) -> None:
        """Fill `present` with one track per sighting, best matches first. Whoever matches nobody gets a new number."""
        self.tracks = [track for track in self.tracks[-_MOST_REMEMBERED:] if abs(time - track.time) <= MEMORY]
        scored = [(_score(track, seen, time, new_shot), track, seen) for track in self.tracks for seen in sightings]
        matched: dict[Sighting, Track] = {}
        for score, track, sighting in sorted(scored, key=lambda entry: -entry[0]):
            if score >= SAME_PERSON and sighting not in matched and track not in matched.values():
                matched[sighting] = track
        for sighting in sorted(sightings, key=lambda new: new.fit.window.x):
            if sighting not in matched:
                matched[sighting] = Track(self._count, sighting, time, sighting.descriptor)
                self.tracks.append(matched[sighting])
                self._count += 1
        for lost in (track for track in self.present if track not in matched.values()):
            near = (track for seen, track in matched.items() if lost.last.fit.window.offset(seen.fit.window) < _BEHIND)
            lost.behind = None if new_shot else next((track for track in near if track in self.present), None)
        self.present = [matched[sighting] for sighting in sightings]


def remember(track: Track, sighting: Sighting, time: float) -> None:
    """A clear view counts for more than a covered one."""
    weight = (1 - float(sighting.covered.sum()) / len(sighting.covered)) ** 4 + 1e-3
    track.experience = min(track.experience + weight, _LEARNING_FRAMES)
    descriptor = track.descriptor + np.float32(weight / track.experience) * (sighting.descriptor - track.descriptor)
    track.descriptor = descriptor / np.float32(math.sqrt(descriptor @ descriptor) or 1)
    sighting.origin = None  # or every track would hold on to all that came before it
    track.last, track.time, track.behind = sighting, time, None


def _score(track: Track, sighting: Sighting, time: float, new_shot: bool) -> float:
    if sighting.origin is track:
        last = track.last
        score = max(track.likeness(sighting), float(sighting.descriptor @ last.descriptor)) + _FOLLOWED_BONUS
        if score < SAME_PERSON:
            score += _PER_COVERED * float(sighting.covered.mean())
            score += _PER_CHANGE_OF_COVER * float(np.abs(sighting.covered - last.covered).mean())
            score += _PER_MOVEMENT * last.fit.window.offset(sighting.fit.window)
        return score + _STAYING_LEAD * (score >= SAME_PERSON)
    if new_shot:  # a place in one shot says nothing about the next
        return track.likeness(sighting)
    absence, window = time - track.time, sighting.fit.window
    front = track.behind if sighting.origin is None and abs(absence) < _BEHIND_SECONDS else None
    emerges = front is not None and front.last.fit.window.offset(window) < _BESIDE
    return _return_score(track.likeness(sighting), absence, track.last.fit.window, window) + _BEHIND_BONUS * emerges


def _return_score(likeness: float, absence: float, left: Window, came: Window) -> float:
    return likeness + _SAME_PLACE_BONUS * math.exp(-abs(absence) / _SAME_PLACE_SECONDS - 2 * left.offset(came))


def return_margin(likeness: float, absence: float, left: Window, came: Window) -> float:
    """Zero or more if a face that comes is taken for the one that left `absence` seconds ago."""
    return _return_score(likeness, absence, left, came) - SAME_PERSON if abs(absence) <= MEMORY else -math.inf
